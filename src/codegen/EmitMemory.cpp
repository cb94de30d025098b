// The emitter's loads and stores, which pick their vector form from how the offset varies.
#include "codegen/Emitter.h"

using namespace mlir;

namespace nicolo {

/// Weights are used where they lie in the model's file, which may be at any address.
constexpr unsigned anyAlignment = 1;

Value Emitter::advance(Value pointer, const Dim &bytes) {
  if (bytes == 0)
    return pointer;
  return make<LLVM::GEPOp>(pointerType(), builder.getI8Type(), pointer, ValueRange(value(bytes)));
}

Value Emitter::read(Type type, Value pointer) {
  return make<LLVM::LoadOp>(type, pointer, anyAlignment);
}

void Emitter::write(Value value, Value pointer) {
  make<LLVM::StoreOp>(value, pointer, anyAlignment);
}

Value Emitter::stack(int64_t bytes) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.front());
  return make<LLVM::AllocaOp>(pointerType(), builder.getI8Type(), value(bytes), /*alignment=*/64);
}

std::optional<Dim> Emitter::laneStride(const Dim &offset) const {
  std::optional<Dim> stride = offset.coefficient(lanes().variable);
  if (!stride || varies(*stride) || varies(offset - *stride * lanes().variable))
    return std::nullopt;
  return stride;
}

Value Emitter::firstAddress(Value base, Type type, const Dim &offset, const Dim &stride) {
  Dim first = offset + stride * (lanes().first - lanes().variable);
  return make<LLVM::GEPOp>(pointerType(), type, base, ValueRange(value(first)));
}

Value Emitter::laneAddresses(Value base, Type type, const Dim &offset) {
  Type pointers = VectorType::get(lanes().count, pointerType());
  // A gather takes twice as many 32-bit offsets as 64-bit ones.
  std::optional<Dim> stride = laneStride(offset);
  if (stride && stride->isConstant() && llvm::isInt<24>(stride->constantTerm()))
    return make<LLVM::GEPOp>(
        pointers, type, firstAddress(base, type, offset, *stride),
        ValueRange(steps(builder.getI32Type(), lanes().count, stride->constantTerm())));
  return make<LLVM::GEPOp>(pointers, type, base, ValueRange(splat(value(offset), lanes().count)));
}

/// Loads the lanes with what lies between them, which the mask keeps from being read.
Value Emitter::loadSpaced(Value address, Type type, int64_t stride) {
  int64_t count = lanes().count, span = int64_t(llvm::PowerOf2Ceil(count * stride));
  auto spaced = llvm::map_to_vector(
      llvm::seq(span), [&](int64_t n) { return std::min(n % stride ? count : n / stride, count); });
  Value active = activeLanes(), mask;
  {
    // Beside the lanes' mask, where the rows of a window can share it.
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(active);
    mask = make<vector::ShuffleOp>(active, constant(active.getType(), 0), spaced);
  }
  Type wide = VectorType::get(span, type);
  Value all = make<LLVM::MaskedLoadOp>(wide, address, mask, constant(wide, 0), anyAlignment);
  return make<vector::ShuffleOp>(
      all, all, llvm::map_to_vector(llvm::seq(count), [&](int64_t n) { return n * stride; }));
}

Value Emitter::loadLanes(Value base, Type type, const Dim &offset) {
  auto vector = VectorType::get(lanes().count, type);
  std::optional<Dim> stride = laneStride(offset);
  if (int64_t apart = stride ? stride->constant().value_or(0) : 0;
      apart > 1 && apart <= mostSpacing)
    return loadSpaced(firstAddress(base, type, offset, apart), type, apart);
  if (stride == -1) {
    auto reversed = [&](Value x) {
      return make<vector::ShuffleOp>(x, x,
                                     llvm::to_vector(llvm::reverse(llvm::seq(lanes().count))));
    };
    return reversed(
        make<LLVM::MaskedLoadOp>(vector, firstAddress(base, type, offset - (lanes().count - 1), -1),
                                 reversed(activeLanes()), constant(vector, 0), anyAlignment));
  }
  if (!stride || stride->range().low < 0 || stride->range().high > 1)
    return make<LLVM::masked_gather>(vector, laneAddresses(base, type, offset), activeLanes(),
                                     constant(vector, 0), anyAlignment);
  Value address = firstAddress(base, type, offset, *stride);
  auto adjacent = [&]() -> Values {
    if (!lanes().mask)
      return {read(vector, address)};
    return {
        make<LLVM::MaskedLoadOp>(vector, address, lanes().mask, constant(vector, 0), anyAlignment)};
  };
  if (*stride == 1)
    return adjacent()[0];
  // An operand that may turn out to be broadcast.
  return branch(condition(*stride), vector, adjacent,
                [&] { return Values{splat(loadShared(address, type), lanes().count)}; })[0];
}

Value Emitter::loadShared(Value address, Type type) {
  auto plainly = [&] { return Values{read(type, address)}; };
  if (!lanes().any)
    return plainly()[0];
  return branch(lanes().any, type, plainly, [&] { return Values{constant(type, 0)}; })[0];
}

Value Emitter::load(Value base, ElementType type, const Dim &offset) {
  Type stored = typeOf(type == ElementType::Bool ? ElementType::U8 : type);
  Value loaded = varies(offset) ? loadLanes(base, stored, offset)
                                : loadShared(firstAddress(base, stored, offset, 0), stored);
  if (type != ElementType::Bool)
    return loaded;
  return make<arith::CmpIOp>(arith::CmpIPredicate::ne, loaded, constant(loaded.getType(), 0));
}

void Emitter::store(Value value, Value base, ElementType type, const Dim &offset) {
  if (type == ElementType::Bool)
    value = make<arith::ExtUIOp>(shapedLike(builder.getI8Type(), value), value);
  Type stored = getElementTypeOrSelf(value);
  if (!varies(offset))
    return write(value, firstAddress(base, stored, offset, 0));
  value = splat(value, lanes().count);
  if (laneStride(offset) != 1)
    make<LLVM::masked_scatter>(value, laneAddresses(base, stored, offset), activeLanes(),
                               anyAlignment);
  else if (lanes().mask)
    make<LLVM::MaskedStoreOp>(value, firstAddress(base, stored, offset, 1), lanes().mask,
                              anyAlignment);
  else
    write(value, firstAddress(base, stored, offset, 1));
}

} // namespace nicolo
