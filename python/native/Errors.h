// Raises the exceptions of nicolo.errors.
#pragma once

#include "NumPy.h"
#include "include/nicolo.h"

namespace nicolo::python {

[[noreturn]] inline void fail(const char *exception, nb::handle message) {
  nb::object error = callFunction("nicolo.errors", exception, message);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

inline const char *exceptionFor(nicolo_status status) {
  switch (status) {
  case NICOLO_INVALID_ARGUMENT: return "InvalidArgument";
  case NICOLO_CHECK_FAILED: return "CheckFailed";
  case NICOLO_OUT_OF_MEMORY: return "OutOfMemory";
  default: return "Fail";
  }
}

} // namespace nicolo::python
