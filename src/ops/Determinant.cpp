// Determinants.
#include "ops/Builder.h"

namespace nicolo::ops {

Results det(Builder &b, onnx::DetOp op) {
  Tensor x = b[op.getX()];
  b.require(x.rank() >= 2 ? equal(x.dim(-1), x.dim(-2)) : 0, "Det takes square matrices, not ", x);
  Tensors result = b.call("determinant", {cast(x, ElementType::F64)},
                          b.tensorType(ElementType::F64, x.shape().drop_back(2)));
  return cast(result[0], arithmeticType(x.type()));
}

} // namespace nicolo::ops
