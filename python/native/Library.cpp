// A loaded model library that any number of Python's threads may run at once.
#include "Library.h"

#include "Allocator.h"
#include "Errors.h"
#include "Pool.h"
#include "Signature.h"

#include <algorithm>
#include <link.h>
#include <numeric>
#include <utility>

namespace nicolo::python {

/// The idle contexts are checked for excess memory after every so many runs.
constexpr uint64_t trimIntervalRuns = 64;

/// The runtime's default allocator, which also increments the atomic counter `self`.
static void *allocateCounted(void *self, size_t bytes, size_t alignment) {
  static_cast<std::atomic<uint64_t> *>(self)->fetch_add(1, std::memory_order_relaxed);
  return rt::systemAllocator().allocate(nullptr, bytes, alignment);
}

static void check(nicolo_status status, const nicolo_error &error) {
  if (status != NICOLO_OK)
    fail(exceptionFor(status), decode(error.message));
}

Library::Library(const nb::bytes &path, int32_t threads, nb::object randomCounter)
    : handle(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose), threads(threads),
      randomCounter(std::move(randomCounter)) {
  if (!handle)
    fail("InvalidLibrary", decode(dlerror()));
  model = static_cast<const nicolo_model *>(dlsym(handle.get(), NICOLO_MODEL_SYMBOL));
  if (!model)
    fail("InvalidLibrary", nb::str("this library was not compiled by this version of Nicolo"));

  signature = blockOnThreadExit([&] { return readSignature(*model); });
  for (size_t i = 0; i < model->input_count; ++i) {
    const nicolo_type &type = *model->inputs[i].type;
    nicolo_type item = type.kind == NICOLO_SEQUENCE && type.inner ? *type.inner : nicolo_type{};
    auto numeric = [&](const nicolo_type &each) {
      return each.kind == NICOLO_TENSOR && each.element_type && each.element_type != NICOLO_STRING
                 ? callFunction("nicolo.types", "dtype_of", each.element_type)
                 : nb::object();
    };
    inputPorts.push_back({decode(model->inputs[i].name), signature.attr("inputs")[i], numeric(type),
                          type.kind == NICOLO_TENSOR ? type.element_type : 0, numeric(item),
                          item.element_type});
  }
  for (size_t i = 0; i < model->output_count; ++i)
    outputPositions[decode(model->outputs[i].name)] = i;
  for (size_t i = 0; i < model->frozen_count; ++i)
    frozenNames.add(decode(model->frozen[i].name));
}

void Library::mapSegment(const nb::object &file, uintptr_t address, size_t offset, size_t size) {
  link_map *loaded = nullptr;
  dlinfo(handle.get(), RTLD_DI_LINKMAP, static_cast<void *>(&loaded));
  mappedFile.emplace(file).mapAt(loaded->l_addr + address, offset, size);
}

void Library::setWeights(nb::object contents, const nb::object &file) {
  weights = std::move(contents);
  if (!file.is_none())
    mappedFile.emplace(file);
}

bool Library::overridesFrozen(const nb::dict &feed) const {
  if (model->frozen_count)
    for (auto [name, value] : feed)
      if (frozenNames.contains(name))
        return true;
  return false;
}

nb::object Library::run(nb::handle self, nb::handle outputNames, const nb::dict &feed,
                        const RunOptions *options, nb::handle buffers) {
  Lease slot = lease();
  chooseOutputs(*slot, outputNames);
  bindInputs(*slot, feed);
  for (size_t i = 0; buffers && i < slot->wanted.size(); ++i)
    bindBuffer(*slot, slot->wanted[i], buffers[i]);
  execute(*slot, self, options, /*releasesGil=*/true);
  return collectOutputs(*slot, self);
}

nb::object Library::tryRun(nb::handle self, std::span<PyObject *const> operands, bool returnsTuple,
                           bool mayGrow, nb::handle out) {
  Lease slot = lease();
  // The product, because broadcasts and contractions multiply their operands' sizes.
  double largest = 0, work = 1;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!bindOperand(*slot, i, operands[i]))
      return {};
    const nicolo_value &value = slot->inputs.values().back();
    double size = std::reduce(value.shape, value.shape + value.rank, 1.0, std::multiplies());
    largest = std::max(largest, size);
    work *= size;
  }
  if (PyArray_Check(out.ptr()) && PyArray_DESCR(asArray(out)) == asDtype(resultDtype))
    bindBuffer(*slot, 0, out);
  execute(*slot, self, nullptr, mayGrow || largest > 1024 || work > 65536);
  if (!returnsTuple) {
    const nicolo_value &value = *slot->outputs[0];
    if (!slot->buffers.empty() &&
        std::ranges::equal(std::span(value.shape, value.rank),
                           std::span(PyArray_DIMS(asArray(out)), PyArray_NDIM(asArray(out)))))
      return nb::borrow(out);
    nb::object result = takeOutput(*slot, 0, self);
    if (!resultDtype && PyArray_Check(result.ptr()))
      resultDtype = result.attr("dtype");
    return result;
  }
  nb::list outputs;
  for (size_t i = 0; i < model->output_count; ++i)
    outputs.append(takeOutput(*slot, i, self));
  return nb::tuple(outputs);
}

nb::object Library::runIfFits(nb::handle self, const nb::tuple &arguments, bool returnsTuple) {
  std::span<PyObject *const> operands(PySequence_Fast_ITEMS(arguments.ptr()), arguments.size());
  auto fits = [](PyObject *operand, const InputPort &port) {
    return port.dtype && PyArray_CheckExact(operand) &&
           PyArray_DESCR(asArray(operand))->typeobj == asDtype(port.dtype)->typeobj;
  };
  nb::object result;
  if (std::ranges::equal(operands, inputPorts, fits))
    result = tryRun(self, operands, returnsTuple, /*mayGrow=*/true, nb::none());
  return result ? result : nb::none();
}

bool Library::bindOperand(Slot &slot, size_t position, nb::handle operand) const {
  const InputPort &port = inputPorts[position];
  if (!port.dtype)
    return false;
  if (!slot.inputs.addDirectly(operand, port.dtype, port.elementType)) {
    PyObject *array = blockOnThreadExit([&] {
      return PyArray_FromAny(operand.ptr(), asDtype(port.dtype.inc_ref()), 0, 0,
                             NPY_ARRAY_CARRAY_RO, nullptr);
    });
    if (!array) {
      PyErr_Clear();
      return false;
    }
    slot.inputs.addArray(nb::steal(array), port.elementType);
  }
  const nicolo_type &type = *model->inputs[position].type;
  const nicolo_value &value = slot.inputs.values().back();
  return std::ranges::equal(
      std::span(type.dims, type.rank), std::span(value.shape, value.rank),
      [](nicolo_dim dim, int64_t size) { return dim.size < 0 || dim.size == size; });
}

void Library::bindBuffer(Slot &slot, size_t position, nb::handle array) const {
  if (!PyArray_Check(array.ptr()) || !PyArray_ISCARRAY(asArray(array)) ||
      PyDataType_REFCHK(PyArray_DESCR(asArray(array))))
    return;
  slot.buffers.resize(model->output_count);
  slot.buffers[position] = {PyArray_DATA(asArray(array)), size_t(PyArray_NBYTES(asArray(array)))};
}

void Library::execute(Slot &slot, nb::handle self, const RunOptions *options, bool releasesGil) {
  nicolo_run_options settings{sizeof(settings), options ? &options->terminate : nullptr,
                              slot.buffers.empty() ? nullptr : slot.buffers.data()};
  nicolo_error error;
  PyThreadState *thread = releasesGil ? PyEval_SaveThread() : nullptr;
  nicolo_status status =
      model->run(slot.context.get(), slot.inputs.values().data(), model->input_count,
                 slot.outputs.data(), model->output_count, &settings, &error);
  if (thread)
    blockOnThreadExit([&] { PyEval_RestoreThread(thread); });
  if (mappedFile) // The file may have been overwritten during the run.
    mappedFile->checkUnmodified();
  if (options && options->trimsContext) {
    trimContext(slot);
    slot.memoryUse = {};
  } else {
    recordMemoryUse(slot, self);
  }
  check(status, error);
}

void Library::recordMemoryUse(Slot &slot, nb::handle self) {
  // A small context stays small until it allocates, which spares a small run the call below.
  uint64_t count = allocationCount.load(std::memory_order_relaxed);
  if (std::exchange(slot.seenAllocationCount, count) == count && !slot.memoryUse.exceedsAllowance())
    return;
  // A library that cannot report its peak counts as large, so its unused contexts are trimmed.
  slot.memoryUse.recordRun(model->size > offsetof(nicolo_model, peak_bytes)
                               ? model->peak_bytes(slot.context.get())
                               : MemoryUse::allowanceBytes + 1);
  if (slot.memoryUse.exceedsAllowance() && !isTrimScheduled)
    callFunction("nicolo.trimming", "schedule_trim", self);
}

void Library::trimContext(Slot &slot) const {
  if (model->size > offsetof(nicolo_model, trim))
    model->trim(slot.context.get());
}

bool Library::trimIdleContexts(TrimTrigger trigger) {
  bool hasLargeContext = false;
  for (const std::unique_ptr<Slot> &slot : idle) {
    if (slot->memoryUse.endInterval(trigger, slot == idle.back()))
      trimContext(*slot);
    hasLargeContext |= slot->memoryUse.exceedsAllowance();
  }
  return hasLargeContext;
}

Library::Lease Library::lease() {
  if (mappedFile)
    mappedFile->checkUnmodified();
  if (idle.empty()) {
    nicolo_context_options options{
        .size = sizeof(options),
        .threads = threads,
        .allocator = {&allocationCount, allocateCounted, rt::systemAllocator().deallocate},
        .pool = rt::sharedPool(),
        .weights = weights ? PyArray_DATA(asArray(weights)) : nullptr,
        .weights_size = weights ? size_t(PyArray_NBYTES(asArray(weights))) : 0,
        .random_counter = static_cast<uint64_t *>(PyArray_DATA(asArray(randomCounter)))};
    nicolo_context *context = nullptr;
    nicolo_error error;
    check(model->create(&options, &context, &error), error);
    Slot &slot = *idle.emplace_back(new Slot{.context = {context, model->destroy}});
    slot.outputs.resize(model->output_count);
    slot.results.resize(model->output_count);
  }
  Lease slot(idle.back().release(), {this});
  idle.pop_back();
  return slot;
}

void Library::ReturnSlot::operator()(Slot *slot) const {
  slot->inputs.clear();
  slot->wanted.clear();
  slot->buffers.clear();
  for (nicolo_value *&output : slot->outputs)
    library->model->release(std::exchange(output, nullptr));
  for (nb::object &result : slot->results)
    result.reset();
  library->idle.emplace_back(slot);
  if (++library->runCount % trimIntervalRuns == 0)
    library->trimIdleContexts(TrimTrigger::RunCount);
}

void Library::chooseOutputs(Slot &slot, nb::handle names) const {
  if (!names.is_none())
    for (nb::handle name : names) {
      nb::handle position = PyDict_GetItem(outputPositions.ptr(), name.ptr());
      if (!position)
        fail("InvalidArgument", nb::str("the model has no output {!r}; its outputs are {}")
                                    .format(name, outputPositions.keys()));
      slot.wanted.push_back(nb::cast<size_t>(position));
    }
  if (slot.wanted.empty())
    for (size_t i = 0; i < model->output_count; ++i)
      slot.wanted.push_back(i);
}

void Library::bindInputs(Slot &slot, const nb::dict &feed) const {
  size_t found = 0;
  for (const InputPort &port : inputPorts) {
    nb::object value = nb::borrow(PyDict_GetItem(feed.ptr(), port.name.ptr()));
    found += value.is_valid();
    if (!slot.inputs.addDirectly(value, port.dtype, port.elementType) &&
        !slot.inputs.addSequence(value, port.itemDtype, port.itemType) &&
        !(port.elementType == NICOLO_STRING && slot.inputs.addText(value)))
      slot.inputs.addCanonical(
          callFunction("nicolo.values", "canonical", port.argument, value ? value : nb::none()));
  }
  if (found != feed.size())
    callFunction("nicolo.values", "refuse_unknown_inputs", signature, feed);
}

nb::object Library::collectOutputs(Slot &slot, nb::handle self) {
  nb::list list;
  for (size_t position : slot.wanted) {
    nb::object &result = slot.results[position];
    if (!result)
      result = takeOutput(slot, position, self);
    list.append(result);
  }
  return list;
}

nb::object Library::takeOutput(Slot &slot, size_t position, nb::handle self) {
  nb::object owner = checked(PyCapsule_New(slot.outputs[position], nullptr, releaseOutput));
  PyCapsule_SetContext(owner.ptr(), self.inc_ref().ptr());
  return converter.convert(*std::exchange(slot.outputs[position], nullptr), owner);
}

void Library::releaseOutput(PyObject *capsule) {
  nb::object library = nb::steal(static_cast<PyObject *>(PyCapsule_GetContext(capsule)));
  auto *output = static_cast<nicolo_value *>(PyCapsule_GetPointer(capsule, nullptr));
  nb::inst_ptr<Library>(library)->model->release(output);
}

} // namespace nicolo::python
