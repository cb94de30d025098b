// The code for one element of each kind of op.
#include "codegen/Elements.h"

#include "codegen/Accumulator.h"
#include "codegen/Arithmetic.h"
#include "core/Evaluate.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "core/Windows.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {

KernelEmitter::KernelEmitter(ModuleOp module, core::GroupOp group, KernelSet &kernels,
                             Launch &launch)
    : Emitter(module, launch.name, "piip", kernels.target), group(group),
      root(yieldedBy(group)[0].getDefiningOp()), kernels(kernels), launch(launch) {
  int64_t slot = 0;
  auto next = [&](Type type) { return read(type, advance(parameter(0), 8 * slot++)); };
  context = next(pointerType());
  result = next(pointerType());
  while (inputs.size() < group.getNumOperands())
    inputs.push_back(next(pointerType()));
  walkDims(group, [&](const Dim &dim) {
    dim.walk([&](const Dim &part) {
      AtomKind kind = part.atom()->kind;
      if ((kind == AtomKind::Size || kind == AtomKind::Value) &&
          !llvm::is_contained(launch.symbols, part))
        bind(launch.symbols.emplace_back(part), next(builder.getI64Type()));
    });
  });
  firstTask = name(parameter(1));
  endTask = name(parameter(2));

  int64_t widest = 1;
  bool hasPolynomial = false, moves = false;
  group.getBody().walk([&](Operation *op) {
    auto dependsOnProduct = [&](Value operand) { return epilogue.contains(operand); };
    if (isTuned(op) || llvm::any_of(op->getOperands(), dependsOnProduct))
      epilogue.insert_range(op->getResults());
    for (Value value : op->getOperands())
      widest = std::max(widest, byteWidth(elementOf(value)));
    // Gathers and tile transposes gain nothing from more lanes than f32 has.
    if (isa<core::LoadOp, core::TransposeOp>(op))
      widest = std::max<int64_t>(widest, 4);
    auto map = dyn_cast<core::MapOp>(op);
    hasPolynomial |= map && map.getFn() >= Fn::Exp;
    moves |= isa<core::TransposeOp>(op) && group.getBody().getOps<core::ProductOp>().empty();
  });
  fullLanes = widest > 8 ? 1 : target.vectorBytes / std::min<int64_t>(widest, 4);
  // A polynomial is one long chain of steps, and two vectors at a time fill its gaps.
  if (hasPolynomial && !moves && widest == 4 && target.registers >= 32)
    fullLanes *= 2;
}

int64_t KernelEmitter::lanesFor(const Dim &extent) const {
  int64_t most = std::clamp<int64_t>(extent.range().high, 1, fullLanes);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(most));
}

Value KernelEmitter::memoryOf(Value input) const {
  return inputs[cast<BlockArgument>(input).getArgNumber()];
}

Value KernelEmitter::scratch(const Dim &bytes) {
  launch.scratchBytes = max(launch.scratchBytes, 64); // the runtime sets the first two words
  Value start = advance(parameter(3), launch.scratchBytes);
  launch.scratchBytes += ceilDiv(bytes, 64) * 64;
  return start;
}

void KernelEmitter::shareUnits(const Dim &units, const Dim &parts,
                               llvm::function_ref<void(const Dim &, const Share &)> body) {
  launch.tasks = units * parts;
  Dim threads = name(read(builder.getI64Type(), advance(parameter(3), 8)));
  auto rounded = [&](const Dim &task) {
    return name(task - mod(task, parts) * lessEqual(threads, units));
  };
  Dim begin = rounded(firstTask), end = rounded(endTask);
  loop(floorDiv(begin, parts), ceilDiv(end, parts), [&](const Dim &unit) {
    body(unit, {name(max(begin - unit * parts, 0)), name(min(end - unit * parts, parts))});
  });
}

void KernelEmitter::unlessPrepared(const Dim &key, llvm::function_ref<void()> body) {
  Value mark = value(key + 1), last = read(mark.getType(), parameter(3));
  when(make<arith::CmpIOp>(arith::CmpIPredicate::ne, mark, last), [&] {
    write(mark, parameter(3));
    body();
  });
}

bool KernelEmitter::anyVaries(ArrayRef<Dim> index) const {
  return llvm::any_of(index, [&](const Dim &dim) { return varies(dim); });
}

size_t KernelEmitter::homeOf(ArrayRef<Dim> index) const {
  size_t home = guardDepth();
  for (const Dim &dim : index)
    home = std::max(home, depthOf(dim));
  return home;
}

Value KernelEmitter::element(Value value, ArrayRef<Dim> index) {
  Value made = recall(value, index);
  if (made)
    return made;
  hoisted(std::max(homeOf(index), epilogue.contains(value) ? provided.depth : 0), [&] {
    Operation *op = value.getDefiningOp();
    if (value == provided.value)
      made = load(provided.sums, elementOf(value), index.back() - provided.first);
    else if (!op)
      made = load(memoryOf(value), elementOf(value), linearize(index, shapeOf(value)));
    else
      made = rowRank(op) ? fromRow(op, index, *rowRank(op)) : compute(op, index);
    if (value == provided.value && provided.correction)
      made = provided.correction(made, index.back());
    remember(value, index, made);
  });
  return made;
}

Value KernelEmitter::operand(Operation *op, Value value, ArrayRef<Dim> index) {
  return element(value, operandIndex(op, value, index));
}

Dim KernelEmitter::position(Value value, ArrayRef<Dim> index) {
  if (auto dims = value.getDefiningOp<core::DimsOp>())
    return instantiate(dims.getValues()[0], index);
  ArrayRef<Dim> own = isBodyLocal(value) ? index : ArrayRef<Dim>();
  Value number = element(value, own);
  // Bind the symbol where the number is computed, so that what depends on it alone is hoisted.
  Dim symbol;
  hoisted(homeOf(own), [&] { symbol = name(number, {INT64_MIN, INT64_MAX}); });
  return symbol;
}

Value KernelEmitter::immediate(ElementType type, const Known &known) {
  if (type == ElementType::F32 || type == ElementType::F64)
    return real(typeOf(type), known.real);
  return constant(typeOf(type), known.integer.constantTerm());
}

Value KernelEmitter::compute(Operation *op, ArrayRef<Dim> index) {
  ElementType type = elementOf(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](core::ConstantOp constant) {
        core::WeightAttr weight = constant.getValue();
        return immediate(type, {weight.getInteger(0), isReal(type) ? weight.getFloat(0) : 0});
      })
      .Case([&](core::DimsOp dims) {
        Value number = value(instantiate(dims.getValues()[0], index));
        return emitCast(*this, number, ElementType::I64, type);
      })
      .Case([&](core::MapOp map) { return this->map(map, index); })
      .Case([&](core::ReduceOp reduce) { return this->reduce(reduce, index); })
      .Case([&](core::ComputeOp) { return operand(op, yieldedBy(op)[0], index); })
      .Case([&](core::PadOp pad) {
        Dims inner = operandIndex(pad, pad.getInput(), index);
        return guarded(inner, shapeOf(pad.getInput()), element(pad.getFill(), {}),
                       [&] { return element(pad.getInput(), inner); });
      })
      .Case([&](core::LoadOp load) {
        Dims inner = loadIndex(load, index, llvm::map_to_vector(load.getPositions(), [&](Value v) {
                                 return position(v, index);
                               }));
        auto get = [&] { return element(load.getInput(), inner); };
        return load.getFill() ? guarded(inner, shapeOf(load.getInput()),
                                        operand(op, load.getFill(), index), get)
                              : get();
      })
      .Default([&](Operation *) { return operand(op, op->getOperand(0), index); });
}

Value KernelEmitter::guarded(ArrayRef<Dim> index, ArrayRef<Dim> shape, Value fill,
                             llvm::function_ref<Value()> body) {
  Value uniform, varying;
  for (const Dim &test : rangeConditions(index, shape)) {
    Value &all = varies(test) ? varying : uniform;
    all = all ? make<arith::AndIOp>(all, condition(test)) : condition(test);
  }
  int64_t count = anyVaries(index) || (fill && isa<VectorType>(fill.getType())) ? lanes().count : 1;
  Values fallback = fill ? Values{splat(fill, count)} : Values();
  Values made;
  auto inside = [&]() -> Values {
    Value inner = body();
    return fill ? Values{splat(inner, count)} : Values();
  };
  auto run = [&] {
    made = uniform
               ? branch(uniform, ValueRange(fallback).getTypes(), inside, [&] { return fallback; })
               : inside();
  };
  varying ? masked(varying, run) : run();
  if (fill && varying)
    return make<arith::SelectOp>(varying, made[0], fallback[0]);
  return fill ? made[0] : Value();
}

/// Keeps LLVM from turning a load and a select into a masked load. One with no active lane takes
/// hundreds of cycles on a page that nothing has touched yet, and leaves that page untouched.
static Value keptApart(Emitter &e, Value x) {
  auto vector = dyn_cast<VectorType>(x.getType());
  int64_t bits = vector ? vector.getNumElements() * vector.getElementTypeBitWidth() : 0;
  if (!e.target.hasCheapMasks || bits < 128 || !x.getDefiningOp<LLVM::LoadOp>())
    return x;
  Type floats = VectorType::get(bits / 32, e.builder.getF32Type());
  auto fence =
      e.make<LLVM::CallIntrinsicOp>(floats, e.builder.getStringAttr("llvm.arithmetic.fence"),
                                    ValueRange{e.make<LLVM::BitcastOp>(floats, x)});
  return e.make<LLVM::BitcastOp>(vector, fence.getResults());
}

Value KernelEmitter::map(core::MapOp op, ArrayRef<Dim> index) {
  if (Value wide = undoneNarrowing(op))
    return operand(op, wide, index);
  Values operands =
      llvm::map_to_vector(op.getInputs(), [&](Value v) { return operand(op, v, index); });
  if (llvm::any_of(operands, [](Value v) { return isa<VectorType>(v.getType()); }))
    for (Value &each : operands)
      each = splat(each, lanes().count);
  ElementType from = elementOf(op.getInputs()[0]);
  switch (op.getFn()) {
  case Fn::Cast: return emitCast(*this, operands[0], from, elementOf(op));
  case Fn::Bitcast: return emitBitcast(*this, operands[0], elementOf(op));
  case Fn::Select:
    return make<arith::SelectOp>(operands[0], keptApart(*this, operands[1]),
                                 keptApart(*this, operands[2]));
  case Fn::Index: return checkIndex(op, operands[0], operands[1]);
  default: return emitFunction(*this, op.getFn(), from, operands);
  }
}

/// A bad index is reported, and 0 is read in its place: other threads are still at work, so the
/// run can only end after the kernel.
Value KernelEmitter::checkIndex(core::MapOp op, Value position, Value extent) {
  bool isVector = isa<VectorType>(position.getType());
  auto isOutside = [&](Value x) -> Value {
    return make<arith::CmpIOp>(arith::CmpIPredicate::uge, x, extent);
  };
  auto rarely = [&]() -> Values {
    Value zero = constant(position.getType(), 0);
    Value isNegative = make<arith::CmpIOp>(arith::CmpIPredicate::slt, position, zero);
    Value counted =
        make<arith::SelectOp>(isNegative, make<arith::AddIOp>(position, extent), position);
    Value isBad = isOutside(counted);
    Value active = isVector ? lanes().mask : lanes().any;
    Value reported = active ? make<arith::AndIOp>(isBad, active) : isBad;
    when(anyLane(*this, reported), [&] {
      Value culprit = position, size = extent;
      if (isVector) {
        Value least = constant(position.getType(), INT64_MIN);
        culprit = reduceLanes(*this, Fn::Max, ElementType::I64,
                              make<arith::SelectOp>(reported, position, least));
        size = make<vector::ExtractOp>(extent, 0);
      }
      call("nicolo_rt_report",
           {context, text(describeNode(op.getLoc())),
            text("index {} is out of range for an axis of size {}"), culprit, size});
    });
    return {make<arith::SelectOp>(isBad, zero, counted)};
  };
  return branch(anyLane(*this, isOutside(position)), position.getType(), rarely,
                [&] { return Values{position}; })[0];
}

/// The op that is computed a row at a time, if `op` reduces just its rows, as they are or
/// converted.
static Operation *getReducedRows(core::ReduceOp op) {
  Operation *source = op.getInput().getDefiningOp();
  if (auto map = dyn_cast_or_null<core::MapOp>(source);
      map && map.getFn() == Fn::Cast && !rowRank(map))
    source = map.getInputs()[0].getDefiningOp();
  std::optional<int64_t> rank = source ? rowRank(source) : std::nullopt;
  return rank && op.getAxes().front() >= *rank && product(shapeOf(op).drop_front(*rank)) == 1
             ? source
             : nullptr;
}

/// Lanes that already differ each reduce their own elements. Otherwise they share the last axis.
Value KernelEmitter::reduce(core::ReduceOp op, ArrayRef<Dim> index) {
  if (Operation *source = getReducedRows(op)) {
    rowOf(source, index.take_front(*rowRank(source)));
    if (Value along = recall(op, index))
      return along;
  }
  Dims extents = permute(shapeOf(op.getInput()), op.getAxes()), inner(index);
  bool sharesLanes = !anyVaries(index);
  // The last axes of a stored tensor are one run, which fills the lanes better than its rows do.
  Dims rows = extents;
  if (sharesLanes && isa<BlockArgument>(stripAliases(op.getInput())) &&
      product(shapeOf(op.getInput()).drop_front(op.getAxes().front())) == product(extents))
    extents = {product(extents)};
  int64_t shared = sharesLanes ? lanesFor(extents.back()) : 1;
  Accumulator total(*this, op, sharesLanes ? shared : lanes().count, sharesLanes);
  auto add = [&](ValueRange state, ArrayRef<Dim> positions) {
    Dims places = extents.size() == rows.size() ? Dims(positions) : delinearize(positions[0], rows);
    for (auto [axis, position] : llvm::zip(op.getAxes(), places))
      inner[axis] = position;
    return total.add(state, element(op.getInput(), inner));
  };
  // A small window is unrolled, which shares the range tests of its rows and columns.
  if (int64_t count = product(extents).constant().value_or(INT64_MAX);
      !sharesLanes && count <= unrollable) {
    llvm::SaveAndRestore once(unrollable, unrollable / std::max<int64_t>(count, 1));
    Values state = total.start();
    for (int64_t step : llvm::seq(count))
      state = add(state, delinearize(step, extents));
    return total.finish(state);
  }
  Dims variables = tracer.newIndex(extents);
  return total.run(variables, shared, [&](ValueRange state) { return add(state, variables); });
}

/// Computes the row into scratch memory, and on the way its sum or maximum if the kernel has one.
Value KernelEmitter::rowOf(Operation *op, ArrayRef<Dim> outer) {
  Value tensor = op->getResult(0), row = recall(tensor, outer);
  if (row)
    return row;
  hoisted(std::max(homeOf(outer), epilogue.contains(tensor) ? provided.depth : 0), [&] {
    ElementType type = elementOf(tensor);
    ArrayRef<Dim> shape = shapeOf(tensor).drop_front(outer.size());
    row = scratch(product(shape) * byteWidth(type));
    Dims inner = tracer.newIndex(shape);
    int64_t count =
        lanesFor(*llvm::find_if(llvm::reverse(shape), [](const Dim &d) { return d != 1; }));
    auto reductions = op->getBlock()->getOps<core::ReduceOp>();
    auto found = llvm::find_if(reductions, [&](auto each) { return getReducedRows(each) == op; });
    core::ReduceOp user = found == reductions.end() ? nullptr : *found;
    std::optional<Accumulator> total;
    if (user)
      total.emplace(*this, user, count, true);
    auto step = [&](ValueRange before) {
      Value made = compute(op, join(outer, inner));
      store(made, row, type, linearize(inner, shape));
      return total ? total->add(before, emitCast(*this, made, type, elementOf(user))) : Values();
    };
    if (total)
      remember(user, join(outer, Dims(shape.size(), 0)), total->run(inner, count, step));
    else
      loops(inner, count, {}, step);
    remember(tensor, outer, row);
  });
  return row;
}

Value KernelEmitter::fromRow(Operation *op, ArrayRef<Dim> index, int64_t rank) {
  Value tensor = op->getResult(0);
  return load(rowOf(op, index.take_front(rank)), elementOf(tensor),
              linearize(index.drop_front(rank), shapeOf(tensor).drop_front(rank)));
}

Value KernelEmitter::storedValue() const {
  return isa<core::InsertOp>(root) ? root->getOperand(0) : root->getResult(0);
}

Dim KernelEmitter::resultOffset(ArrayRef<Dim> index) const {
  Dims position(index);
  if (auto insert = dyn_cast<core::InsertOp>(root))
    for (auto [at, start] : llvm::zip(position, insert.getStarts()))
      at += start;
  return linearize(position, shapeOf(root->getResult(0)));
}

void KernelEmitter::storeResult(ArrayRef<Dim> index) {
  store(element(storedValue(), index), result, elementOf(storedValue()), resultOffset(index));
}

} // namespace nicolo
