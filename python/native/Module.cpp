// The extension module nicolo._native. It only loads and runs libraries: it holds no compiler.
#define NICOLO_DEFINES_NUMPY_TABLE
#include "Dispatcher.h"

#include <sys/vfs.h>

namespace nicolo::python {
namespace {

/// The base of InferenceSession, so that `run` executes no Python code on its usual path.
struct Session {
  nb::object library = nb::none(); // None while the model waits for the ranks of its inputs
};

nb::object run(nb::pointer_and_handle<Session> self, nb::handle outputNames, nb::handle inputFeed,
               const RunOptions *options, nb::handle buffers) {
  nb::dict feed = PyDict_CheckExact(inputFeed.ptr())
                      ? nb::borrow<nb::dict>(inputFeed)
                      : nb::borrow<nb::dict>(callFunction("builtins", "dict", inputFeed));
  nb::object library = self.p->library;
  if (library.is_none() || nb::cast<Library &>(library).overridesFrozen(feed))
    library = callMethod(self.h, "_library_for", feed);
  return nb::cast<Library &>(library).run(library, outputNames, feed, options, buffers);
}

/// Dispatcher.call, in Python's own convention, which costs less than nanobind's.
PyObject *dispatch(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
  if (count != 4 || !nb::inst_ready(self) || !PyTuple_Check(arguments[0]) ||
      !PyTuple_Check(arguments[1]))
    return PyErr_Format(PyExc_TypeError, "expected inputs, attributes, out and a count");
  try {
    return nb::inst_ptr<Dispatcher>(self)
        ->call(self, nb::borrow<nb::tuple>(arguments[0]), nb::borrow<nb::tuple>(arguments[1]),
               arguments[2], arguments[3])
        .release()
        .ptr();
  } catch (nb::python_error &error) {
    error.restore();
    return nullptr;
  } catch (const std::bad_alloc &) {
    return PyErr_NoMemory();
  } catch (const std::exception &error) {
    return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

} // namespace
} // namespace nicolo::python

NB_MODULE(_native, module) {
  using namespace nicolo::python;
  using namespace nb::literals;
  if (_import_array() < 0)
    throw nb::python_error();
  // Arrays and sessions that outlive the interpreter's teardown are their owners' business.
  nb::set_leak_warnings(false);

  module.attr("__version__") = NICOLO_VERSION;
  module.def(
      "get_file_system_type",
      [](int descriptor) {
        struct statfs status{};
        return fstatfs(descriptor, &status) == 0 ? uint32_t(status.f_type) : 0;
      },
      "The `f_type` of fstatfs, or 0 if that fails.");

  nb::class_<Library>(module, "Library", nb::is_weak_referenceable())
      .def(nb::init<const nb::bytes &, int32_t, nb::object>())
      .def("map_segment", &Library::mapSegment)
      .def("set_weights", &Library::setWeights, nb::arg(), nb::arg().none())
      .def("create_context", &Library::createContext)
      .def("trim_idle_contexts",
           [](Library &self) { return self.trimIdleContexts(TrimTrigger::Timer); })
      .def_rw("is_trim_scheduled", &Library::isTrimScheduled)
      .def_ro("signature", &Library::signature)
      .def("run_if_fits",
           [](nb::pointer_and_handle<Library> self, bool returnsTuple, const nb::tuple &arguments) {
             return self.p->runIfFits(self.h, arguments, returnsTuple);
           })
      .def("run", [](nb::pointer_and_handle<Library> self, const nb::dict &feed) {
        return self.p->run(self.h, nb::none(), feed, nullptr);
      });

  nb::class_<RunOptions>(module, "RunOptions", "Options of a run.")
      .def(nb::init<>())
      .def_rw("_trims_context", &RunOptions::trimsContext)
      .def_prop_rw(
          "terminate", [](const RunOptions &options) { return options.terminate != 0; },
          [](RunOptions &options, bool terminate) { options.terminate = terminate; },
          "Set from any thread, this ends the runs that were given these options.");

  static PyMethodDef methods[] = {
      {"call", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(dispatch)), METH_FASTCALL,
       nullptr},
      {}};
  const PyType_Slot slots[] = {{Py_tp_methods, methods}, {}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots))
      .def(nb::init<uint64_t, bool, bool>());

  nb::class_<Session>(module, "Session")
      .def(nb::init<>())
      .def_rw("_library", &Session::library)
      .def("_run_into", &run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def(
          "run",
          [](nb::pointer_and_handle<Session> self, nb::handle names, nb::handle feed,
             const RunOptions *options) { return run(self, names, feed, options, {}); },
          "output_names"_a.none(), "input_feed"_a, "run_options"_a.none() = nb::none(),
          "Runs the model on a mapping of input names to values. Returns a list of the named "
          "outputs, or of all outputs if `output_names` is None or empty.");
}
