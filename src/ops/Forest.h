// The one description of a decision forest, into which all three tree operators are read.
#pragma once

#include "../runtime/kernels/ForestTables.h"
#include "ops/Builder.h"

namespace nicolo {

/// Equal subtrees and leaves are stored once, children come before their parents, and each chain of
/// tests for equality is one test of membership. Every position in it has been checked.
struct Forest {
  std::vector<int32_t> roots;
  std::vector<rt::Branch> branches;
  std::vector<double> members;
  std::vector<int32_t> firstVotes{0}; ///< of each leaf, and then the end
  std::vector<rt::Vote> votes;
  int64_t features = 0, targets = 0;
  rt::Aggregate aggregate = rt::Aggregate::Sum;

  int32_t leafCount() const { return static_cast<int32_t>(firstVotes.size() - 1); }
  llvm::ArrayRef<rt::Vote> votesOf(int32_t leaf) const {
    return llvm::ArrayRef(votes).slice(firstVotes[leaf], firstVotes[leaf + 1] - firstVotes[leaf]);
  }
  llvm::ArrayRef<double> membersOf(const rt::Branch &branch) const {
    return llvm::ArrayRef(members).slice(branch.firstMember, branch.memberCount);
  }
};

Forest readForest(onnx::TreeEnsembleOp op);
/// Reads the older operators, whose votes are in attributes that start with `prefix`.
Forest readForest(mlir::Operation *op, llvm::StringRef prefix, int64_t targets,
                  rt::Aggregate aggregate);

/// Both give the aggregate of each row of `x`, which is f32 or f64 and has enough features, as
/// f64[rows, targets]. They leave an average as a sum.
Tensor plainForestScores(const Forest &forest, const Tensor &x);
Tensor tunedForestScores(const Forest &forest, const Tensor &x);

} // namespace nicolo
