// Keeps a daemon thread from aborting the process when the interpreter exits.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

namespace nicolo::python {

/// Calls `action`, which may acquire the GIL, as all Python code and many of NumPy's functions do.
///
/// During finalization, Python before 3.14 ends such a thread with pthread_exit. Its unwinding
/// would run our destructors without the GIL, and abort at the first `noexcept` frame. The thread
/// blocks here until the process ends instead, as it does in Python 3.14.
template <typename Action> decltype(auto) blockOnThreadExit(Action action) {
  try {
    return action();
  } catch (const abi::__forced_unwind &) {
    while (true)
      pause();
  }
}

} // namespace nicolo::python
