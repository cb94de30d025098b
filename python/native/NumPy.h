// NumPy's C interface, which unlike DLPack and the buffer protocol carries ml_dtypes' types.
#pragma once

#include "ThreadExit.h"

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL nicoloNumPy
#ifndef NICOLO_DEFINES_NUMPY_TABLE
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace nicolo::python {

namespace nb = nanobind;

inline PyArrayObject *asArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject *>(array.ptr());
}

inline PyArray_Descr *asDtype(nb::handle dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.ptr());
}

/// Calls `function` of the Python module `module`.
template <typename... Arguments>
nb::object callFunction(const char *module, const char *function, const Arguments &...arguments) {
  return blockOnThreadExit(
      [&] { return nb::module_::import_(module).attr(function)(arguments...); });
}

template <typename... Arguments>
nb::object callMethod(nb::handle self, const char *method, const Arguments &...arguments) {
  return blockOnThreadExit([&] { return self.attr(method)(arguments...); });
}

/// Takes a new reference that Python's C interface returned, or throws its error.
inline nb::object checked(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

} // namespace nicolo::python
