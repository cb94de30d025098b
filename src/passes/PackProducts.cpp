// Rewrites matmuls and convolutions as tuned ops on packed panels.
#include "core/Access.h"
#include "core/Quantized.h"
#include "core/Windows.h"
#include "passes/Constants.h"
#include "passes/IntegerProducts.h"
#include "passes/Panels.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace nicolo {

bool pairingPays(double rows, double steps, double columns, const Target &target) {
  // In cycles for each row.
  double vectors = columns / double(target.lanes()), saved = steps * vectors / 6;
  return target.hasAdders && rows >= 8 &&
         saved > 1.5 * (40 + 4 * steps / double(target.lanes()) + 2 * vectors);
}

/// The panel width that wastes the least on padding, where wider tiles run a little faster.
static int64_t panelWidth(const Dim &columns, int64_t lanes, const Target &target, bool mayPair) {
  if (mayPair || !columns.isConstant())
    return (mayPair ? 2 : target.tileVectors()) * lanes;
  auto cost = [&](int64_t vectors) {
    int64_t width = vectors * lanes, rows = target.tileRows(vectors);
    double loadsPerSum = double(vectors + rows) / double(vectors * rows);
    return double(llvm::alignTo(columns.constantTerm(), width)) * (1 + loadsPerSum / 2);
  };
  auto choices = llvm::to_vector(llvm::seq_inclusive<int64_t>(1, target.tileVectors()));
  return lanes * *llvm::min_element(choices, [&](auto a, auto b) { return cost(a) < cost(b); });
}

Tensor packPanels(const Tensor &x, int64_t batchRank, const Target &target, bool mayPair) {
  int64_t lanes = target.vectorBytes / byteWidth(arithmeticType(x.type()));
  Dim columns = x.dim(-1), width = panelWidth(columns, lanes, target, mayPair),
      panels = ceilDiv(columns, width);
  ArrayRef<Dim> leading = x.shape().drop_back();
  Dims shape = join(leading.take_front(batchRank), panels, leading.drop_front(batchRank), width);
  return x.graph().compute(shape, [&](Dims index) {
    index.back() += index[batchRank] * width;
    index.erase(index.begin() + batchRank);
    return panels * width == columns ? x.at(index) : x.atOr(index, 0);
  });
}

Tensor packedProduct(const Tensor &lhs, const Tensor &rhs, int64_t batchRank, const Target &target,
                     bool hasWeights) {
  ArrayRef<Dim> rows = lhs.shape().drop_back(rhs.rank() - batchRank - 1);
  Dims shape = join(rows, rhs.dim(-1));
  bool mayPair = hasWeights && rhs.type() == ElementType::F32 &&
                 product(rows.take_front(batchRank)) == 1 &&
                 pairingPays(nominal(rows), nominal(lhs.shape().drop_front(rows.size())),
                             nominal(rhs.dim(-1)), target);
  return lhs.graph().emit<core::ProductOp>(lhs.type(), shape, lhs.value(),
                                           packPanels(rhs, batchRank, target, mayPair).value(),
                                           batchRank);
}

static Tensor packMatMul(Graph &graph, core::MatMulOp op, Constants &constants,
                         const Target &target) {
  Tensor lhs = graph(op.getLhs()), rhs = graph(op.getRhs());
  int64_t batchRank = rhs.rank() - 2;
  auto apply = [&](const Tensor &a, const Tensor &b, const Tensor &, Combine combine) {
    return combine(a, b, batchRank);
  };
  if (Tensor exact = multiplyIntegers({lhs, rhs, batchRank, {}, apply}, constants, target))
    return exact;
  // For one row, packing an operand that is no weight would cost more than the product, and only
  // products in f32 can do without.
  bool isOneRow = product(lhs.shape().drop_front(batchRank).drop_back()) == 1 && batchRank == 0;
  if (lhs.type() == ElementType::I32 ||
      (isOneRow && lhs.type() == ElementType::F64 && !constants.contains(op.getRhs())))
    return contract(lhs, unsqueeze(rhs, llvm::to_vector(llvm::seq(batchRank, lhs.rank() - 2))));
  Tensor result = packedProduct(lhs, rhs, batchRank, target, constants.contains(op.getRhs()));
  if (std::optional<BlockLayout> blocks = BlockLayout::of(op))
    blocks->attachTo(result.value().getDefiningOp());
  return result;
}

void packProducts(ModuleOp module, const Target &target) {
  Constants constants;
  rewriteOps(module, [&](Graph &graph, Operation *op) {
    if (auto matmul = dyn_cast<core::MatMulOp>(op))
      return packMatMul(graph, matmul, constants, target);
    if (auto conv = dyn_cast<core::ConvOp>(op))
      return packConv(graph, conv, constants, target);
    return Tensor();
  });
}

} // namespace nicolo
