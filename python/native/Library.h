// A loaded model library that any number of Python's threads may run at once.
#pragma once

#include "MappedFile.h"
#include "MemoryUse.h"
#include "Values.h"

#include <atomic>
#include <dlfcn.h>
#include <memory>
#include <optional>
#include <span>

namespace nicolo::python {

struct RunOptions {
  volatile int32_t terminate = 0;
  bool trimsContext = false; // after the run
};

class Library {
public:
  /// `randomCounter` is an array of one uint64, which the libraries of a session share.
  Library(const nb::bytes &path, int32_t threads, nb::object randomCounter);

  /// Maps `size` bytes of `file` from `offset` over the library's own, at its virtual `address`.
  void mapSegment(const nb::object &file, uintptr_t address, size_t offset, size_t size);
  /// `contents` is an array of the weight file's bytes, which maps `file` unless that is None.
  void setWeights(nb::object contents, const nb::object &file);
  /// Creates the first context, so that an unsuitable CPU is reported before the first run.
  void createContext() { lease(); }

  /// Trims the idle contexts that are oversized. Returns whether any may still become so.
  bool trimIdleContexts(TrimTrigger trigger);

  /// Whether `feed` names an initialiser that this library holds as a constant.
  bool overridesFrozen(const nb::dict &feed) const;

  /// `self` is this library's Python object, which each output keeps alive. `buffers` lists, for
  /// each of `outputNames`, an array whose memory the output is to have if it can, or None.
  nb::object run(nb::handle self, nb::handle outputNames, const nb::dict &feed,
                 const RunOptions *options, nb::handle buffers = {});

  /// Runs on one numeric operand for each input, converted to its type. Returns the one output, or
  /// a tuple of all, or null if an operand does not fit. A small run keeps the GIL unless
  /// `mayGrow`. One output may be written straight to `out`, which is then returned.
  nb::object tryRun(nb::handle self, std::span<PyObject *const> operands, bool returnsTuple,
                    bool mayGrow, nb::handle out);

  /// `tryRun`, but None unless `arguments` are plain arrays of just the inputs' element types.
  nb::object runIfFits(nb::handle self, const nb::tuple &arguments, bool returnsTuple);

  nb::object signature;         // a nicolo.types.Signature
  bool isTrimScheduled = false; // whether the timer of nicolo.trimming has this library

private:
  struct InputPort {
    nb::object name;
    nb::object argument; // a nicolo.types.NodeArg
    nb::object dtype;    // null unless the input is a numeric tensor
    int32_t elementType;
    nb::object itemDtype; // null unless it is a sequence of those
    int32_t itemType;
  };

  /// All that one run needs for itself. It is kept for the next, so a warm run allocates none of
  /// it.
  struct Slot {
    std::unique_ptr<nicolo_context, void (*)(nicolo_context *)> context;
    Inputs inputs;
    std::vector<nicolo_value *> outputs;
    std::vector<nicolo_buffer> buffers; // empty, or one for each output
    std::vector<size_t> wanted;
    std::vector<nb::object> results;
    MemoryUse memoryUse;
    uint64_t seenAllocationCount = 0;
  };
  struct ReturnSlot {
    Library *library;
    void operator()(Slot *slot) const;
  };
  using Lease = std::unique_ptr<Slot, ReturnSlot>;

  Lease lease();
  void chooseOutputs(Slot &slot, nb::handle names) const;
  void bindInputs(Slot &slot, const nb::dict &feed) const;
  bool bindOperand(Slot &slot, size_t position, nb::handle operand) const;
  void bindBuffer(Slot &slot, size_t position, nb::handle array) const;
  void execute(Slot &slot, nb::handle self, const RunOptions *options, bool releasesGil);
  void recordMemoryUse(Slot &slot, nb::handle self);
  void trimContext(Slot &slot) const;
  nb::object takeOutput(Slot &slot, size_t position, nb::handle self);
  nb::object collectOutputs(Slot &slot, nb::handle self);
  static void releaseOutput(PyObject *capsule);

  std::unique_ptr<void, int (*)(void *)> handle;
  const nicolo_model *model = nullptr;
  int32_t threads;
  nb::object randomCounter;
  nb::object weights; // null unless they are in a file of their own
  std::optional<MappedFile> mappedFile;
  uint64_t runCount = 0;
  std::atomic<uint64_t> allocationCount = 0; // by all contexts
  std::vector<InputPort> inputPorts;
  nb::dict outputPositions;
  nb::set frozenNames;
  OutputConverter converter;
  nb::object resultDtype; // of the one output of `tryRun`, once it has returned an array
  std::vector<std::unique_ptr<Slot>> idle; // guarded by the GIL
};

} // namespace nicolo::python
