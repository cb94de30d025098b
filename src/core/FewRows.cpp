// The conditions under which a product skips packing.
#include "core/FewRows.h"

using namespace mlir;

namespace nicolo {

Dim hasFewRows(core::ProductOp last) {
  ArrayRef<Dim> rows = shapeOf(last).drop_front(last.getBatchRank()).drop_back();
  // Heads that share their keys are rows too, and one pass over the keys serves several of them.
  int64_t heads = product(rows.drop_back()).constant().value_or(1);
  return lessEqual(product(rows), 2 * std::clamp<int64_t>(heads, 2, 8));
}

Dim readsInPlace(core::GroupOp group) {
  if (yieldedBy(group).size() == 1)
    return 0;
  return hasFewRows(llvm::to_vector(group.getBody().getOps<core::ProductOp>()).back());
}

Dim isNeeded(core::GroupOp group) {
  if (!group->hasAttr(packsAttribute))
    return 1;
  return 1 - readsInPlace(cast<core::GroupOp>(*group->user_begin()));
}

} // namespace nicolo
