// Identifies the groups that can run the same kernel.
#include "codegen/Fingerprint.h"

#include "codegen/Kernels.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace nicolo {
namespace {

constexpr llvm::StringLiteral startsAttribute = "starts";
/// For each of a group's offsets: a constant that divides it in all the groups that share the
/// kernel, or 0 if it is the same in all.
constexpr llvm::StringLiteral offsetFactorsAttribute = "offset_factors";
/// Fewer variants keep their constant offsets.
constexpr size_t minVariantCount = 3;
/// No symbol of a model has an ID from here on.
constexpr int64_t firstOffsetSymbol = int64_t(1) << 40;

/// Whether the starts of `op` only add to an address, so that no index simplifies by their values.
bool hasMemoryOffsets(Operation *op) {
  if (!isa<core::SliceOp>(op))
    return isa<core::InsertOp>(op);
  while (isa_and_nonnull<core::SliceOp, core::TransposeOp, core::AssumeOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return !op;
}

auto getOpsWithOffsets(core::GroupOp group) {
  return llvm::make_filter_range(llvm::make_pointer_range(group.getBody().front()),
                                 hasMemoryOffsets);
}

Dims getStarts(Operation *op) {
  return Dims(op->getAttrOfType<core::DimsAttr>(startsAttribute).getValue());
}

Dims getOffsets(core::GroupOp group) {
  Dims offsets;
  for (Operation *op : getOpsWithOffsets(group))
    offsets.append(getStarts(op));
  return offsets;
}

/// Types and attributes are unique in their context, so their addresses identify a group. Symbols
/// count only by their place in `symbols`, since each layer of a decoder has its own for its cache.
Fingerprint computeFingerprint(core::GroupOp group, Dims &symbols, bool ignoresOffsets) {
  auto number = [&](const Dim &atom) -> std::optional<Dim> {
    if (!isArgument(atom))
      return std::nullopt;
    if (!llvm::is_contained(symbols, atom))
      symbols.push_back(atom);
    return Dim::symbol(atom.atom()->kind, llvm::find(symbols, atom) - symbols.begin());
  };
  auto numbered = [&](ArrayRef<Dim> dims) {
    return llvm::map_to_vector<4>(dims, [&](const Dim &dim) { return dim.substitute(number); });
  };
  Fingerprint key;
  llvm::DenseMap<Value, size_t> numbers;
  auto define = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    key.push_back(typeOf(value).withShape(numbered(shapeOf(value))).getAsOpaquePointer());
  };
  llvm::for_each(group.getBody().getArguments(), define);
  group.getBody().walk([&](Operation *op) {
    key.push_back(op->getName().getAsOpaquePointer());
    for (NamedAttribute attribute : op->getAttrDictionary()) {
      if (ignoresOffsets && attribute.getName() == startsAttribute && hasMemoryOffsets(op))
        continue;
      Attribute value = attribute.getValue();
      if (auto dims = dyn_cast<core::DimsAttr>(value))
        value = core::DimsAttr::get(op->getContext(), numbered(dims.getValue()));
      key.insert(key.end(), {attribute.getName().getAsOpaquePointer(), value.getAsOpaquePointer()});
    }
    for (Value operand : op->getOperands())
      key.push_back(IntegerAttr::get(IndexType::get(op->getContext()), int64_t(numbers.at(operand)))
                        .getAsOpaquePointer());
    if (auto map = dyn_cast<core::MapOp>(op); map && map.getFn() == Fn::Index)
      key.push_back(op->getLoc().getAsOpaquePointer()); // its message names the node
    llvm::for_each(op->getResults(), define);
  });
  return key;
}

SmallVector<int64_t> findOffsetFactors(ArrayRef<core::GroupOp> groups) {
  Dims firstOffsets = getOffsets(groups.front());
  SmallVector<int64_t> factors(firstOffsets.size(), 0);
  SmallVector<bool> varies(firstOffsets.size(), false);
  for (core::GroupOp group : groups)
    for (auto [index, offset] : llvm::enumerate(getOffsets(group))) {
      varies[index] |= offset != firstOffsets[index];
      factors[index] = std::gcd(factors[index], offset.constant().value_or(1));
    }
  for (auto [factor, isVariable] : llvm::zip(factors, varies))
    factor = isVariable ? factor : 0;
  return factors;
}

} // namespace

Fingerprint computeFingerprint(core::GroupOp group, Dims &symbols) {
  return computeFingerprint(group, symbols, /*ignoresOffsets=*/false);
}

void markSharedOffsets(ModuleOp module) {
  std::map<Fingerprint, SmallVector<core::GroupOp>> families;
  module.walk([&](core::GroupOp group) {
    if (Dims symbols; !getOpsWithOffsets(group).empty())
      families[computeFingerprint(group, symbols, /*ignoresOffsets=*/true)].push_back(group);
  });
  for (ArrayRef<core::GroupOp> groups : llvm::make_second_range(families)) {
    std::set<Fingerprint> variants;
    for (core::GroupOp group : groups)
      if (Dims symbols; variants.size() < minVariantCount)
        variants.insert(computeFingerprint(group, symbols));
    if (variants.size() < minVariantCount)
      continue;
    auto factors = DenseI64ArrayAttr::get(module.getContext(), findOffsetFactors(groups));
    for (core::GroupOp group : groups)
      group->setAttr(offsetFactorsAttribute, factors);
  }
}

std::optional<GeneralizedGroup> generalizeOffsets(core::GroupOp group) {
  auto factors = group->getAttrOfType<DenseI64ArrayAttr>(offsetFactorsAttribute);
  if (!factors)
    return std::nullopt;
  GeneralizedGroup general{group.clone(), {}, {}};
  general.group.get()->removeAttr(offsetFactorsAttribute);
  const int64_t *nextFactor = factors.asArrayRef().begin();
  for (Operation *op : getOpsWithOffsets(*general.group)) {
    Dims starts = getStarts(op);
    for (Dim &start : starts)
      if (int64_t factor = *nextFactor++; factor != 0) {
        general.offsets.push_back(floorDiv(start, factor));
        general.symbols.push_back(
            Dim::symbol(AtomKind::Size, firstOffsetSymbol + std::ssize(general.symbols)));
        start = general.symbols.back() * factor;
      }
    op->setAttr(startsAttribute, core::DimsAttr::get(op->getContext(), starts));
  }
  return general;
}

} // namespace nicolo
