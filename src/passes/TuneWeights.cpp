// Choices that depend on the values of packed weights, and so follow their folding.
#include "codegen/Target.h"
#include "core/Access.h"
#include "core/Pairing.h"
#include "passes/Fusion.h"
#include "passes/Panels.h"
#include "passes/Passes.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;

namespace nicolo {
namespace {

/// The product whose right operand `use` is, if it is the only tuned op of its group.
core::ProductOp productFor(OpOperand &use) {
  auto group = dyn_cast<core::GroupOp>(use.getOwner());
  if (!group || group->hasAttr(constantAttribute) ||
      llvm::count_if(llvm::make_pointer_range(group.getBody().front()), isTuned) != 1)
    return {};
  Value argument = group.getBody().getArgument(use.getOperandNumber());
  auto product = argument.hasOneUse() ? dyn_cast<core::ProductOp>(*argument.user_begin()) : nullptr;
  return product && product.getRhs() == argument ? product : nullptr;
}

bool gainsByPairing(core::ProductOp product, const Target &target) {
  ArrayRef<Dim> shape = shapeOf(product), packed = shapeOf(product.getRhs());
  return nominal(shape.take_front(product.getBatchRank())) == 1 &&
         packed.back() == 2 * target.lanes() &&
         pairingPays(nominal(shape.drop_back()),
                     nominal(packed.drop_back().take_back(summedRank(product))),
                     nominal(shape.back()), target);
}

/// With many rows, widening the weights again and again costs more than reading them does.
bool mayHaveFewRows(core::ProductOp op) {
  return product(llvm::filter_to_vector(shapeOf(op).drop_back(), std::mem_fn(&Dim::isConstant)))
             .constantTerm() < 64;
}

/// Many models were trained in bf16 or f16 and exported as f32. If no value changes, this returns
/// the narrow type and leaves its elements at the front of `values`.
std::optional<ElementType> narrow(MutableArrayRef<float> values) {
  auto bitsOf = [](float value) { return std::bit_cast<uint32_t>(value); };
  auto pack = [&](auto convert) {
    auto *halves = reinterpret_cast<char *>(values.data());
    for (auto [number, value] : llvm::enumerate(values))
      llvm::support::endian::write16le(halves + 2 * number, convert(value));
  };
  if (llvm::all_of(values, [&](float value) { return (bitsOf(value) & 0xffff) == 0; })) {
    pack([&](float value) { return bitsOf(value) >> 16; });
    return ElementType::BF16;
  }
  // Scaled so, an f16's exponent and fraction lie in an f32's bits as they are, subnormal or not.
  auto aligned = [&](float value) { return bitsOf(std::abs(value) * 0x1p-112F); };
  auto fits = [&](float value) {
    return std::abs(value) <= 65504 && (aligned(value) & 0x1fff) == 0 &&
           std::bit_cast<float>(aligned(value)) * 0x1p112F == std::abs(value);
  };
  if (!llvm::all_of(values, fits))
    return std::nullopt;
  pack([&](float value) { return (bitsOf(value) >> 31 << 15) | (aligned(value) >> 13); });
  return ElementType::F16;
}

struct Weights {
  core::ConstantOp constant;
  SmallVector<core::ProductOp> products;
  bool pairs = false;
  std::optional<std::vector<float>> balance{};
  std::optional<ElementType> narrowType{};
  BlobRef narrowed{};

  void tune() {
    // Folding made these bytes, for this constant alone.
    ArrayRef<char> bytes = constant.getValue().getBytes();
    MutableArrayRef values(reinterpret_cast<float *>(const_cast<char *>(bytes.data())),
                           bytes.size() / 4);
    auto width = int64_t(nominal(shapeOf(constant).back()));
    if (pairs)
      balance = balanceWeights(
          values,
          int64_t(nominal(shapeOf(constant).drop_back().take_back(summedRank(products[0])))),
          width);
    if (llvm::any_of(products, mayHaveFewRows))
      narrowType = narrow(values);
    if (narrowType) {
      narrowed = Blob::copy(bytes.take_front(bytes.size() / 2));
      constant.getValue().getBlob()->release();
    }
  }

  void rewrite() {
    constant->removeAttr(foldedAttribute);
    if (narrowType) {
      core::TensorType type = constant.getType().withElement(*narrowType);
      constant.setValueAttr(core::WeightAttr::get(type, narrowed));
      constant.getResult().setType(type);
      for (core::ProductOp product : products)
        product.getRhs().setType(type);
    }
    if (!balance)
      return;
    for (core::ProductOp product : products)
      product.getBalanceMutable().assign(
          addConstantInput(product->getParentOfType<core::GroupOp>(), *balance));
  }
};

/// Whether kernels only look elements up in the constant, as in a table of embeddings.
bool isTable(core::ConstantOp constant) {
  return llvm::all_of(constant->getUses(), [](OpOperand &use) {
    auto group = dyn_cast<core::GroupOp>(use.getOwner());
    return group && llvm::all_of(group.getBody().getArgument(use.getOperandNumber()).getUsers(),
                                 [](Operation *user) {
                                   auto load = dyn_cast<core::LoadOp>(user);
                                   return load && !load.getPositions().empty();
                                 });
  });
}

/// Stores a large table narrow if no value changes, and widens each element that is read.
void narrowTable(core::ConstantOp constant) {
  constexpr size_t sampleBytes = 1 << 16;
  BlobRef blob = constant.getValue().getBlob();
  ArrayRef<char> bytes = blob->bytes();
  if (bytes.size() <= sampleBytes || !isTable(constant))
    return;
  // The sample saves copying most of the tables that do not narrow.
  std::vector<float> values;
  std::optional<ElementType> narrowType;
  for (size_t size : {sampleBytes, bytes.size()}) {
    values.resize(size / 4);
    std::memcpy(values.data(), bytes.data(), size);
    // Another constant may share the blob, so only a second handle lets go of the file's pages.
    Blob::mapped(bytes, nullptr, blob->file(), blob->offset())->release();
    if (narrowType = narrow(values); !narrowType)
      return;
  }
  core::TensorType wide = constant.getType(), type = wide.withElement(*narrowType);
  constant.setValueAttr(core::WeightAttr::get(
      type, Blob::copy({reinterpret_cast<char *>(values.data()), bytes.size() / 2})));
  constant.getResult().setType(type);
  for (OpOperand &use : constant->getUses()) {
    BlockArgument table = use.getOwner()->getRegion(0).getArgument(use.getOperandNumber());
    table.setType(type);
    OpBuilder builder = OpBuilder::atBlockBegin(table.getOwner());
    auto widened = core::MapOp::create(builder, constant.getLoc(), wide, Fn::Cast, table);
    table.replaceAllUsesExcept(widened, widened);
  }
}

} // namespace

void tuneWeights(ModuleOp module, const Target &target) {
  std::vector<Weights> all;
  module.walk([&](core::ConstantOp constant) {
    BlobRef blob = constant.getValue().getBlob();
    auto products = llvm::map_to_vector(constant->getUses(), productFor);
    if (constant->hasAttr(foldedAttribute) && !blob->isSmall() &&
        elementOf(constant) == ElementType::F32 && !products.empty() &&
        !llvm::is_contained(products, nullptr))
      all.push_back({constant, products,
                     llvm::all_of(products, [&](auto op) { return gainsByPairing(op, target); })});
  });
  llvm::parallelForEach(all, std::mem_fn(&Weights::tune));
  llvm::for_each(all, std::mem_fn(&Weights::rewrite));
}

void narrowTables(ModuleOp module) {
  module.walk([](core::ConstantOp constant) {
    if (elementOf(constant) == ElementType::F32)
      narrowTable(constant);
  });
}

} // namespace nicolo
