// What the predictors of ai.onnx.ml share: rows of features in, and scores and labels out.
#pragma once

#include "ops/Tables.h"

namespace nicolo {

/// The names of post_transform, by TreeEnsemble's numbers.
inline constexpr llvm::StringLiteral postTransforms[] = {"NONE", "SOFTMAX", "LOGISTIC",
                                                         "SOFTMAX_ZERO", "PROBIT"};

/// The input as [rows, features]. A vector is one row.
Tensor featureRows(const Tensor &x);

Tensor postTransform(Builder &b, const Tensor &scores, llvm::StringRef name);

/// The scores of two classes from that of the second, which is a probability or else a margin.
Tensor scoresOfBoth(const Tensor &second, bool isProbability);

List classLabels(Builder &b, mlir::Operation *op);
/// The label of each row's first greatest score.
Tensor bestLabels(Builder &b, List labels, const Tensor &scores);

} // namespace nicolo
