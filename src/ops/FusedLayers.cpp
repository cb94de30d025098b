// The operators into which ONNX Runtime's optimiser fuses standard ones. Here they come apart
// again, and our own fusion takes over.
#include "ops/NamedActivation.h"
#include "ops/NodeOptions.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// `x` plus a vector along its last axis, if there is one.
Tensor biased(const Tensor &x, const Tensor &bias) {
  if (!bias)
    return widen(x);
  x.graph().requireShape(bias, x.dim(-1), "the bias");
  return x + bias;
}

/// The output, the mean and the inverse deviation, along the last axis.
Tensors normalized(Builder &b, const Tensor &x, const Tensor &gamma, const Tensor &beta,
                   float epsilon) {
  b.requireShape(gamma, x.dim(-1), "gamma");
  Tensors results = b.apply<onnx::LayerNormalizationOp>(
      {x, widen(gamma)},
      NamedAttribute("epsilon", mlir::Builder(b.context()).getF32FloatAttr(epsilon)));
  results[0] = biased(results[0], beta);
  return results;
}

Tensor inverseRootMeanSquare(const Tensor &x, int64_t firstAxis, float epsilon) {
  Axes axes = llvm::to_vector(llvm::seq(x.axis(firstAxis), x.rank()));
  return 1 / sqrt(mean(x * x, axes) + epsilon);
}

template <typename Op> Tensor residualSum(Builder &b, Op op) {
  Tensor x = b[op.getInput()];
  return biased(x + expand(b[op.getSkip()], x.shape()), b[op.getBias()]);
}

} // namespace

Results microsoftGelu(Builder &b, onnx::MicrosoftGeluOp op) {
  return b.apply<onnx::GeluOp>(b[op.getX()]);
}

Results biasGelu(Builder &b, onnx::MicrosoftBiasGeluOp op) {
  return b.apply<onnx::GeluOp>(biased(b[op.getA()], b[op.getB()]));
}

Results fastGelu(Builder &b, onnx::MicrosoftFastGeluOp op) {
  return b.apply<onnx::GeluOp>(biased(b[op.getX()], b[op.getBias()]),
                               NamedAttribute("approximate", StringAttr::get(b.context(), "tanh")));
}

Results quickGelu(Builder &b, onnx::MicrosoftQuickGeluOp op) {
  Tensor x = b[op.getX()];
  return x * sigmoid(x * op.getAlpha());
}

Results fusedMatMul(Builder &b, onnx::MicrosoftFusedMatMulOp op) {
  auto arranged = [](Tensor x, bool rowsLead, bool isTransposed) {
    if (rowsLead)
      x = moveAxis(x, 0, -2);
    return isTransposed && x.rank() > 1 ? moveAxis(x, -1, -2) : x;
  };
  Tensor result = b.matmul(arranged(b[op.getA()], op.getTransBatchA(), op.getTransA()),
                           arranged(b[op.getB()], op.getTransBatchB(), op.getTransB()));
  return op.getAlpha() == 1 ? result : result * op.getAlpha();
}

Results fusedGemm(Builder &b, onnx::MicrosoftFusedGemmOp op) {
  Tensor result = b.apply<onnx::GemmOp>({b[op.getA()], b[op.getB()], b[op.getC()]},
                                        attributesOf(op, {"alpha", "beta", "transA", "transB"}))[0];
  StringRef name = op.getActivation().value_or("");
  if (name.empty())
    return result;
  std::optional<float> first = op.getActivationAlpha(),
                       second = name == "Selu" ? op.getActivationGamma() : op.getActivationBeta();
  ArrayRef<float> alphas = first ? ArrayRef(*first) : ArrayRef<float>();
  ArrayRef<float> betas = second ? ArrayRef(*second) : ArrayRef<float>();
  return NamedActivation(name, alphas, betas)(b, result);
}

Results fusedConv(Builder &b, onnx::MicrosoftFusedConvOp op) {
  Tensor result = b.apply<onnx::ConvOp>({b[op.getX()], b[op.getW()], b[op.getB()]},
                                        convolutionAttributes(op))[0];
  if (Tensor residual = b[op.getZ()]) {
    b.requireShape(residual, result.shape(), "Z");
    result = result + residual;
  }
  StringRef name = op.getActivation().value_or("");
  if (name.empty())
    return result;
  ArrayRef<float> parameters = op.getActivationParams().value_or(ArrayRef<float>());
  return NamedActivation(name, parameters, parameters)(b, result);
}

Results simplifiedLayerNormalization(Builder &b, onnx::SimplifiedLayerNormalizationOp op) {
  Tensor x = widen(b[op.getX()]), scale = b[op.getScale()];
  Tensor inverse = inverseRootMeanSquare(x, op.getAxis(), op.getEpsilon());
  return {cast(x * inverse, arithmeticType(scale.type())) * expand(scale, x.shape()),
          cast(inverse, elementTypeFromOnnx(op.getStashType()))};
}

Results skipLayerNormalization(Builder &b, onnx::MicrosoftSkipLayerNormalizationOp op) {
  Tensor x = residualSum(b, op);
  Results results = normalized(b, x, b[op.getGamma()], b[op.getBeta()], op.getEpsilon());
  results.add(x);
  return results;
}

Results skipSimplifiedLayerNormalization(Builder &b,
                                         onnx::MicrosoftSkipSimplifiedLayerNormalizationOp op) {
  Tensor x = residualSum(b, op), gamma = b[op.getGamma()];
  b.requireShape(gamma, x.dim(-1), "gamma");
  Tensor inverse = inverseRootMeanSquare(x, -1, op.getEpsilon());
  // No mean is subtracted, so the one that is reported is 0.
  return {x * inverse * gamma, b.full(inverse.shape(), 0, ElementType::F32), inverse, x};
}

Results embedLayerNormalization(Builder &b, onnx::MicrosoftEmbedLayerNormalizationOp op) {
  Tensor ids = b[op.getInputIds()], words = b[op.getWordEmbedding()], mask = b[op.getMask()];
  Tensor positions = b[op.getPositionIds()], segments = b[op.getSegmentIds()];
  b.require(ids.rank() == 2, "input_ids must have two axes, not ", ids);
  requireSupported(bool(segments) == bool(op.getSegmentEmbedding()),
                   "segment_ids and segment_embedding go together");
  requireSupported(op.getMaskIndexType() == 0 || op.getMaskIndexType() == 1,
                   "there is no mask_index_type ", op.getMaskIndexType());
  auto embedded = [&](const Tensor &table, const Tensor &rows) {
    b.requireShape(table, {table.dim(0), words.dim(-1)}, "an embedding");
    return take(table, expand(rows, ids.shape()), 0);
  };
  Tensor x = embedded(words, ids) +
             embedded(b[op.getPositionEmbedding()], positions ? positions : b.iota(ids.dim(1)));
  if (segments)
    x = x + embedded(b[op.getSegmentEmbedding()], segments);

  Tensor counts = b.full(ids.dim(0), 0, ElementType::I32);
  if (mask) {
    b.requireShape(mask, ids.shape(), "the mask");
    counts = squeeze(sum(cast(equal(mask, 1), ElementType::I32), 1), 1);
  }
  return {normalized(b, x, b[op.getGamma()], b[op.getBeta()], op.getEpsilon())[0], counts, x};
}

} // namespace nicolo::ops
