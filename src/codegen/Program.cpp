// Emits nicolo_model_main: see runtime/Abi.h for what it calls.
#include "codegen/Program.h"

#include "codegen/Arithmetic.h"
#include "codegen/Fingerprint.h"
#include "codegen/MemoryPlan.h"
#include "codegen/RecurrentKernel.h"
#include "core/Access.h"
#include "core/FewRows.h"
#include "core/Recurrence.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Offsets in the runtime's Value.
constexpr int64_t shapeField = 16, dataField = 24;

/// Only runtime kernels create strings, and they return them in tensors.
bool createsStrings(core::LoopOp loop) {
  auto holdsStrings = [](Type type) {
    auto box = dyn_cast<core::BoxType>(type);
    return box && cast<core::TensorType>(box.getContent()).getElement() == ElementType::String;
  };
  return loop
      .walk([&](core::CallOp call) {
        return llvm::any_of(call.getResultTypes(), holdsStrings) ? WalkResult::interrupt()
                                                                 : WalkResult::advance();
      })
      .wasInterrupted();
}

class MainEmitter : Emitter {
public:
  MainEmitter(Program &program, MLIRContext *mlir, std::vector<Site> *sites, bool guards)
      : Emitter(program.kernels.newModule(mlir, "nicolo_model_main"), "nicolo_model_main", "ppp",
                program.kernels.target),
        program(program), sites(sites), guards(guards), context(parameter(0)),
        weights(call("nicolo_rt_weights", context, pointerType())), buffer(stack(0)) {}

  void emit(Block &entry) {
    for (OpOperand &output : entry.getTerminator()->getOpOperands())
      if (auto box = output.get().getDefiningOp<core::BoxOp>())
        outputs.try_emplace(ownerOf(box.getInput()), output.getOperandNumber());
    for (BlockArgument argument : entry.getArguments())
      handles[argument] = read(pointerType(), advance(parameter(1), 8 * argument.getArgNumber()));
    for (auto [number, output] : llvm::enumerate(emitBlock(entry)))
      write(output, advance(parameter(2), 8 * number));
    auto allocation = buffer.getDefiningOp<LLVM::AllocaOp>();
    builder.setInsertionPoint(allocation);
    allocation.getArraySizeMutable().assign(value(8 * bufferWords));
  }

private:
  /// Returns a reference of its own to each value that the block yields.
  Values emitBlock(Block &block) {
    MemoryPlan plan(block);
    Value arena;
    Values yielded;
    for (Operation &op : block) {
      if (&op == plan.arenaStart)
        arena = allocateArena(plan);
      if (!op.hasTrait<OpTrait::IsTerminator>())
        emitOp(&op);
      else
        yielded = retained(op.getOperands());
      for (Value dead : plan.released.lookup(&op))
        call("nicolo_rt_release", {context, handles.at(dead)});
    }
    if (arena)
      call("nicolo_rt_pop", {context, arena});
    return yielded;
  }

  Values retained(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value held) {
      call("nicolo_rt_retain", {context, handles.at(held)});
      return handles.at(held);
    });
  }

  Dim bytesOf(Value tensor) { return bytesOf(nicolo::typeOf(tensor)); }

  /// A size that overflows becomes one that the allocator refuses.
  Dim bytesOf(core::TensorType type) {
    ArrayRef<Dim> shape = type.getShape();
    if (std::optional<int64_t> size = type.getStaticSize())
      return std::min(*size, maxExtent) * byteWidth(type.getElement());
    Dim &bytes = sizes[type];
    if (bytes != 0 && depthOf(bytes) == 0)
      return bytes;
    Type f64 = builder.getF64Type();
    Value estimate = real(f64, 1);
    for (const Dim &extent : shape)
      estimate = make<arith::MulFOp>(estimate, make<arith::SIToFPOp>(f64, value(extent)));
    Value fits = make<arith::CmpFOp>(arith::CmpFPredicate::OLT, estimate, real(f64, maxExtent));
    Value size = make<arith::SelectOp>(fits, value(max(product(shape), 0)), value(maxExtent));
    return bytes = name(size) * byteWidth(type.getElement());
  }

  Value allocateArena(const MemoryPlan &plan) {
    Dims offsets{0};
    for (ArrayRef<Value> tenants : plan.slots) {
      Dim bytes = 0;
      llvm::DenseSet<Type> seen;
      for (Value tenant : tenants)
        if (seen.insert(tenant.getType()).second)
          bytes = simple(max(bytes, bytesOf(tenant)));
      offsets.push_back(simple(offsets.back() + ceilDiv(bytes, 64) * 64));
    }
    Value arena = call("nicolo_rt_push", {context, value(offsets.back())}, pointerType());
    for (auto [tenants, offset] : llvm::zip(plan.slots, offsets))
      for (Value address = advance(arena, offset); Value tenant : tenants)
        data[tenant] = address;
    return arena;
  }

  Dim simple(const Dim &dim) {
    return dim.isConstant() ? dim : name(value(dim), {0, INT64_MAX / 4});
  }

  /// Writes 8-byte words to the memory that all calls take their arrays from.
  Value words(ValueRange values) {
    bufferWords = std::max<int64_t>(bufferWords, int64_t(values.size()));
    for (auto [number, word] : llvm::enumerate(values))
      write(word, advance(buffer, 8 * number));
    return buffer;
  }

  Values numbers(ArrayRef<Dim> dims) {
    return llvm::map_to_vector(dims, [&](const Dim &dim) { return value(dim); });
  }

  /// Appends the element type, rank and shape of a tensor, as the runtime takes them.
  Values described(Values arguments, Type type) {
    auto tensor = cast<core::TensorType>(type);
    arguments.append({value(int(tensor.getElement())), value(tensor.getRank()),
                      words(numbers(tensor.getShape()))});
    return arguments;
  }

  Value field(Value handle, int64_t offset) { return read(pointerType(), advance(handle, offset)); }

  /// As ownerOf, in constant time along the chain of in-place updates of a long concat.
  Value findOwner(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    Value owner = op ? owners.lookup(destinationOf(op)) : Value();
    return owners[tensor] = owner ? owner : ownerOf(tensor);
  }

  Value memoryOf(Value tensor) {
    Value owner = findOwner(tensor);
    if (auto constant = owner.getDefiningOp<core::ConstantOp>())
      return advance(weights, program.weights.offsetOf(constant.getValue().getBlob()));
    return handles.contains(owner) ? field(handles.at(owner), dataField) : data.at(owner);
  }

  void allocateOnHeap(Value tensor) {
    bool isOutput = outputs.contains(tensor);
    Values arguments{context};
    if (isOutput)
      arguments.push_back(value(outputs.at(tensor)));
    if (auto empty = tensor.getDefiningOp<core::EmptyOp>();
        Value input = empty && isOutput ? extendedInput(empty) : Value())
      alreadyDone[*empty->user_begin()] =
          name(call("nicolo_rt_extend",
                    {context, arguments[1], handles.at(input), words(numbers(shapeOf(tensor)))},
                    builder.getI64Type()),
               {0, 1});
    handles[tensor] = call(isOutput ? "nicolo_rt_output" : "nicolo_rt_tensor",
                           described(arguments, tensor.getType()), pointerType());
  }

  void emitOp(Operation *op) {
    if (allocates(op) && !data.contains(op->getResult(0)))
      allocateOnHeap(op->getResult(0));
    llvm::TypeSwitch<Operation *>(op)
        .Case<core::GroupOp, core::DimsOp, core::SymbolsOp, core::CheckOp, core::BoxOp,
              core::UnboxOp, core::CallOp, core::IfOp, core::LoopOp>(
            [&](auto typed) { emit(typed); });
  }

  void emit(core::GroupOp op) {
    if (Dim needed = isNeeded(op) - alreadyDone.lookup(op); needed == 1)
      emitLaunch(op);
    else if (needed != 0)
      when(condition(needed), [&] { emitLaunch(op); });
  }

  void emitLaunch(core::GroupOp op) {
    const Launch &launch = program.kernels.add(op);
    Values arguments{context, memoryOf(op)};
    for (Value input : op.getInputs())
      arguments.push_back(memoryOf(input));
    arguments.append(numbers(launch.symbols));
    // Rows in scratch belong to tensors that are never allocated, and whose size may overflow.
    Dim scratchBytes = launch.scratchBytes;
    for (Operation &inner : op.getBody().front())
      if (rowRank(&inner))
        scratchBytes = select(less(bytesOf(inner.getResult(0)), maxExtent),
                              name(scratchBytes, {-1, INT64_MAX}), -1);
    if (guards) {
      Values tensors{op};
      llvm::append_range(tensors, op.getInputs());
      auto *updated = llvm::find(tensors, destinationOf(op));
      rehearse(op, launch, arguments, scratchBytes, llvm::to_vector(ValueRange(tensors).getTypes()),
               updated == tensors.end() ? 0 : updated - tensors.begin());
    }
    run(launch, arguments, scratchBytes);
    if (sites)
      endLaunch(op, launch, op.getInputs(), op->getResults());
  }

  void run(const Launch &launch, ValueRange arguments, const Dim &scratchBytes) {
    Values operands{context,
                    functionAddress(launch.name),
                    words(arguments),
                    value(launch.tasks),
                    value(launch.nanoseconds),
                    value(scratchBytes)};
    beginStep();
    call("nicolo_rt_launch", operands);
  }

  /// `tensors` are the types of the op's results, and then of the launch's inputs.
  void rehearse(Operation *op, const Launch &launch, Values arguments, const Dim &scratchBytes,
                ArrayRef<Type> tensors, size_t destination = 0) {
    size_t count = arguments.size();
    for (Type type : tensors)
      arguments.push_back(value(bytesOf(cast<core::TensorType>(type))));
    call("nicolo_rt_rehearse",
         {context, functionAddress(launch.name), words(arguments), value(launch.tasks),
          value(scratchBytes), value(count), value(tensors.size()), value(op->getNumResults()),
          value(destination), text(describeNode(op->getLoc()))});
  }

  void beginStep() {
    if (sites)
      call("nicolo_rt_begin_step", context);
  }

  void endStep(Operation *op, Site site, Value report) {
    llvm::SetVector<StringAttr> names;
    op->getLoc()->walk([&](Location location) {
      auto name = dyn_cast<NameLoc>(location);
      if (name)
        names.insert(name.getName());
      return name ? WalkResult::skip() : WalkResult::advance();
    });
    for (StringAttr name : names)
      site.nodes.push_back(name.str());
    call("nicolo_rt_end_step", {context, value(sites->size()), report});
    sites->push_back(std::move(site));
  }

  void endLaunch(Operation *op, const Launch &launch, ValueRange inputs, ValueRange results) {
    Site site{.kind = launch.kind.str(),
              .symbol = launch.name,
              .inputCount = inputs.size(),
              .resultCount = results.size()};
    Values report = numbers({launch.operations, launch.tasks});
    for (Value tensor : llvm::concat<Value>(inputs, results)) {
      site.operands.push_back({elementOf(tensor), shapeOf(tensor).size(),
                               isa_and_present<core::ConstantOp>(ownerOf(tensor).getDefiningOp())});
      report.push_back(memoryOf(tensor));
      // Panels that were not packed are not read either.
      auto source = tensor.getDefiningOp<core::GroupOp>();
      for (const Dim &extent : shapeOf(tensor))
        report.push_back(value(source && source != op ? extent * isNeeded(source) : extent));
    }
    endStep(op, std::move(site), words(report));
  }

  void emit(core::DimsOp op) {
    for (auto [number, dim] : llvm::enumerate(op.getValues()))
      store(emitCast(*this, value(dim), ElementType::I64, elementOf(op)), memoryOf(op),
            elementOf(op), number);
  }

  void emit(core::SymbolsOp op) {
    for (auto [number, symbol] : llvm::enumerate(op.getSymbols()))
      bind(symbol, load(memoryOf(op.getInput()), ElementType::I64, number));
  }

  void emit(core::CheckOp op) {
    when(condition(equal(op.getCondition()[0], 0)), [&] {
      call("nicolo_rt_fail", {context, text(describeNode(op.getLoc())), text(op.getMessage()),
                              words(numbers(op.getValues()))});
    });
  }

  void emit(core::BoxOp op) {
    Value tensor = op.getInput(), owner = ownerOf(tensor);
    if (owner.getType() == tensor.getType() && handles.contains(owner)) {
      handles[op] = retained(owner)[0];
      return;
    }
    Values arguments{
        context, handles.contains(owner) ? handles.at(owner) : make<LLVM::ZeroOp>(pointerType()),
        memoryOf(tensor)};
    handles[op] = call("nicolo_rt_view", described(arguments, tensor.getType()), pointerType());
  }

  void emit(core::UnboxOp op) {
    for (const Dim &symbol : op.getDefines())
      bind(symbol, load(field(handles.at(op.getInput()), shapeField), ElementType::I64,
                        llvm::find(shapeOf(op), symbol) - shapeOf(op).begin()));
  }

  void emit(core::CallOp op) {
    Values inputs =
        llvm::map_to_vector(op.getInputs(), [&](Value input) { return handles.at(input); });
    Value results = advance(words(inputs), 8 * inputs.size());
    bufferWords = std::max<int64_t>(bufferWords, op->getNumOperands() + op->getNumResults());
    std::string symbol = "nicolo_kernel_" + op.getKernel().str();
    Values arguments{context, text(describeNode(op.getLoc())), buffer, value(inputs.size()),
                     results};
    // The kernel "custom" passes the call on to this function of the user's.
    if (auto function = op->getAttrOfType<StringAttr>("function"))
      arguments.push_back(functionAddress(function));
    beginStep();
    call(symbol, arguments);
    if (sites)
      endStep(op,
              {.kind = op.getKernel().str(),
               .symbol = symbol,
               .isCall = true,
               .inputCount = inputs.size(),
               .resultCount = op.getNumResults()},
              buffer);
    for (OpResult result : op.getResults())
      handles[result] = read(pointerType(), advance(results, 8 * result.getResultNumber()));
  }

  void define(ValueRange values, ValueRange made) {
    for (auto [held, handle] : llvm::zip_equal(values, made))
      handles[held] = handle;
  }

  void emit(core::IfOp op) {
    auto side = [&](Region &region) { return [&] { return emitBlock(region.front()); }; };
    define(op.getResults(), branch(condition(op.getCondition()[0]),
                                   SmallVector<Type>(op.getNumResults(), pointerType()),
                                   side(op.getThenRegion()), side(op.getElseRegion())));
  }

  void emitRecurrence(core::LoopOp op) {
    RecurrentKernel kernel(op, program.kernels);
    for (Value result : op.getResults())
      handles[result] = call(
          "nicolo_rt_tensor",
          described({context}, cast<core::BoxType>(result.getType()).getContent()), pointerType());
    Values arguments{context};
    for (Value box : llvm::concat<Value>(op.getResults(), op.getInits()))
      arguments.push_back(field(handles.at(box), dataField));
    for (Value input : kernel.inputs)
      arguments.push_back(memoryOf(input));
    arguments.append(numbers(kernel.launch.symbols));
    if (guards) {
      SmallVector<Type> tensors;
      for (Value box : op.getResults())
        tensors.push_back(cast<core::BoxType>(box.getType()).getContent());
      for (size_t state = 0; state < op.getInits().size(); ++state)
        tensors.push_back(Type(tensors[state]));
      llvm::append_range(tensors, ValueRange(kernel.inputs).getTypes());
      rehearse(op, kernel.launch, arguments, kernel.launch.scratchBytes, tensors);
    }
    run(kernel.launch, arguments, kernel.launch.scratchBytes);
    if (sites)
      endLaunch(op, kernel.launch, kernel.inputs, {});
  }

  /// The loop carries its counter, its limit and the values. To stop, it lowers the limit to 0.
  void emit(core::LoopOp op) {
    if (op->hasAttr(byRowsAttribute))
      return emitRecurrence(op);
    Value stringScope =
        createsStrings(op) ? call("nicolo_rt_push_string_scope", context, pointerType()) : Value();
    Values start{value(0), value(op.getCount()[0])};
    start.append(retained(op.getInits()));
    SmallVector<Type> types = llvm::to_vector(ValueRange(start).getTypes());
    SmallVector<Location> locations(types.size(), builder.getUnknownLoc());
    auto loop = make<scf::WhileOp>(types, start);
    Block *test = &loop.getBefore().emplaceBlock(), *body = &loop.getAfter().emplaceBlock();
    for (Block *block : {test, body})
      block->addArguments(types, locations);
    within(loop, test, [&] {
      make<scf::ConditionOp>(make<arith::CmpIOp>(arith::CmpIPredicate::slt, test->getArgument(0),
                                                 test->getArgument(1)),
                             test->getArguments());
    });
    within(loop, body, [&] {
      Block &source = op.getBody().front();
      Dim counter = op.getCounter()[0];
      bind(counter, body->getArgument(0));
      define(source.getArguments(), body->getArguments().drop_front(2));
      call("nicolo_rt_poll", context);
      Values yielded = emitBlock(source);
      auto yield = cast<core::YieldOp>(source.getTerminator());
      if (stringScope)
        call("nicolo_rt_collect_strings",
             {context, stringScope, words(yielded), value(yielded.size())});
      Dim proceeds = yield.getProceed() ? yield.getProceed()->front() : 1;
      Values next{value(counter + 1),
                  make<arith::SelectOp>(condition(proceeds), body->getArgument(1), value(0))};
      next.append(yielded);
      make<scf::YieldOp>(next);
    });
    if (stringScope)
      call("nicolo_rt_pop", {context, stringScope});
    define(op.getResults(), loop.getResults().drop_front(2));
  }

  Program &program;
  std::vector<Site> *sites;
  bool guards;
  Value context, weights, buffer;
  int64_t bufferWords = 0;
  llvm::DenseMap<Value, Value> handles;         ///< the runtime's Value for what is on the heap
  llvm::DenseMap<Value, Value> data;            ///< the memory of what is in the arena
  llvm::DenseMap<Value, unsigned> outputs;      ///< the tensors whose memory is an output's
  llvm::DenseMap<Operation *, Dim> alreadyDone; ///< whether a copy has been made in place
  llvm::DenseMap<Value, Value> owners;
  llvm::DenseMap<Type, Dim> sizes;
};

} // namespace

Program::Program(ModuleOp fused, const Target &target, WeightLayout &weights,
                 std::vector<Site> *sites, bool guards)
    : kernels(target), weights(weights) {
  weights.beginProgram();
  markSharedOffsets(fused);
  MainEmitter(*this, fused.getContext(), sites, guards)
      .emit(fused.getBody()->front().getRegion(0).front());
}

} // namespace nicolo
