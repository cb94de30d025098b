// The plain kernel for decision forests: each row walks down each tree.
#include "Call.h"
#include "ForestTables.h"

#include <algorithm>
#include <cmath>

namespace nicolo::rt {
namespace {

bool passes(const Branch &branch, double value, const double *members) {
  if (std::isnan(value))
    return branch.missingPasses;
  if (branch.test != Branch::Member)
    return branch.test == Branch::AtMost ? value <= branch.threshold : value < branch.threshold;
  members += branch.firstMember;
  return std::binary_search(members, members + branch.memberCount, value);
}

} // namespace

/// (float64[rows, features], roots, Branches, members, each leaf's first Vote and an end, Votes,
/// targets, Aggregate) -> float64[rows, targets]. An average is left as a sum.
NICOLO_KERNEL(forest) {
  const Value &x = *call.inputs[0];
  const auto *branches = static_cast<const Branch *>(call.inputs[2]->data);
  const auto *members = static_cast<const double *>(call.inputs[3]->data);
  const auto *firstVotes = static_cast<const int32_t *>(call.inputs[4]->data);
  const auto *votes = static_cast<const Vote *>(call.inputs[5]->data);
  auto aggregate = static_cast<Aggregate>(call.integer(7));
  const int64_t shape[] = {x.shape[0], call.integer(6)};
  call.outputs[0] = newTensor(call.context, NICOLO_FLOAT64, shape);
  std::ranges::fill(call.outputs[0]->elements<double>(), 0);
  std::span hasVote = call.push<bool>(shape[1]);

  for (int64_t row = 0; row < shape[0]; ++row) {
    nicolo_rt_poll(&call.context);
    const double *values = x.elements<double>().data() + row * x.shape[1];
    double *scores = call.outputs[0]->elements<double>().data() + row * shape[1];
    std::ranges::fill(hasVote, false);
    for (int32_t node : call.inputs[1]->elements<int32_t>()) {
      while (node >= 0) {
        const Branch &branch = branches[node];
        node = branch.children[passes(branch, values[branch.feature], members)];
      }
      for (auto [weight, target] :
           std::span(votes + firstVotes[~node], votes + firstVotes[~node + 1])) {
        double &score = scores[target];
        score = !hasVote[target]              ? weight
                : aggregate == Aggregate::Min ? std::min(score, weight)
                : aggregate == Aggregate::Max ? std::max(score, weight)
                                              : score + weight;
        hasVote[target] = true;
      }
    }
  }
  nicolo_rt_pop(&call.context, hasVote.data());
}

} // namespace nicolo::rt
