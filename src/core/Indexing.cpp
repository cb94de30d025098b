// Index arithmetic of the core ops.
#include "core/Indexing.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace nicolo {
namespace {

Dims broadcastIndex(ArrayRef<Dim> index, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  Dims result;
  for (auto [position, own, full] : llvm::zip(index, from, to))
    result.push_back(own == full ? position : position * (1 - equal(own, 1)));
  return result;
}

/// Reshapes each run of axes that holds the same number of elements on both sides by itself, so
/// that axes which a reshape leaves alone keep their index.
Dims reshapeIndex(ArrayRef<Dim> index, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  for (size_t a = 1; a < from.size(); ++a)
    for (size_t b = 1; b < to.size(); ++b)
      if (product(from.take_back(a)) == product(to.take_back(b))) {
        Dims result = reshapeIndex(index.drop_back(a), from.drop_back(a), to.drop_back(b));
        result.append(
            delinearize(linearize(index.take_back(a), from.take_back(a)), to.take_back(b)));
        return result;
      }
  return delinearize(linearize(index, from), to);
}

} // namespace

bool isAlias(Operation *op) { return isa_and_nonnull<core::ReshapeOp, core::AssumeOp>(op); }

bool isView(Operation *op) {
  return isAlias(op) || isa_and_nonnull<core::TransposeOp, core::SliceOp, core::ExpandOp>(op);
}

Value stripAliases(Value value) {
  while (isAlias(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

Dims operandIndex(Operation *op, Value operand, ArrayRef<Dim> index) {
  if (isBodyLocal(operand))
    return Dims(index);
  ArrayRef<Dim> own = shapeOf(operand), full = shapeOf(op->getResult(0));
  if (own.empty())
    return {};
  return llvm::TypeSwitch<Operation *, Dims>(op)
      .Case<core::MapOp, core::ExpandOp>([&](auto) { return broadcastIndex(index, own, full); })
      .Case([&](core::AssumeOp) { return Dims(index); })
      .Case([&](core::ReshapeOp) { return reshapeIndex(index, full, own); })
      .Case([&](core::TransposeOp view) { return permute(index, invert(view.getOrder())); })
      .Case([&](core::SliceOp view) {
        Dims result;
        for (auto [position, start, step] : llvm::zip(index, view.getStarts(), view.getSteps()))
          result.push_back(start + position * step);
        return result;
      })
      .Case([&](core::PadOp pad) {
        Dims result;
        for (auto [position, before] : llvm::zip(index, pad.getBefore()))
          result.push_back(position - before);
        return result;
      })
      .DefaultUnreachable("the op has no index map");
}

Dims resultIndex(Operation *op, Value operand, ArrayRef<Dim> index) {
  if (auto view = dyn_cast<core::TransposeOp>(op))
    return permute(index, view.getOrder());
  if (isa<core::ReshapeOp>(op))
    return reshapeIndex(index, shapeOf(operand), shapeOf(op->getResult(0)));
  return Dims(index);
}

Dim instantiate(const Dim &dim, ArrayRef<Dim> index, ArrayRef<Dim> positions) {
  return dim.substitute([&](const Dim &part) -> std::optional<Dim> {
    const Atom &atom = *part.atom();
    if (atom.kind == AtomKind::Axis && size_t(atom.id) < index.size())
      return index[atom.id];
    if (atom.kind == AtomKind::Operand && size_t(atom.id) < positions.size())
      return positions[atom.id];
    return std::nullopt;
  });
}

Dims loadIndex(core::LoadOp op, ArrayRef<Dim> index, ArrayRef<Dim> positions) {
  return llvm::map_to_vector<4>(op.getIndex(),
                                [&](const Dim &dim) { return instantiate(dim, index, positions); });
}

Dims rangeConditions(ArrayRef<Dim> index, ArrayRef<Dim> shape) {
  Dims conditions;
  for (auto [position, extent] : llvm::zip_equal(index, shape))
    for (const Dim &condition : {less(-1, position), less(position, extent)})
      if (condition != 1)
        conditions.push_back(condition);
  return conditions;
}

bool isTangled(ArrayRef<Dim> index) {
  constexpr int64_t mostAtoms = 256;
  return llvm::sum_of(llvm::map_range(index, std::mem_fn(&Dim::complexity)), int64_t(0)) >
         mostAtoms;
}

Dims permute(ArrayRef<Dim> dims, ArrayRef<int64_t> order) {
  return llvm::map_to_vector<4>(order, [&](int64_t axis) { return dims[axis]; });
}

SmallVector<int64_t> invert(ArrayRef<int64_t> order) {
  SmallVector<int64_t> inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

} // namespace nicolo
