// If, Loop and Scan.
#include "ops/Regions.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// Returns the one element of a condition or trip count, which may have any rank.
Dim readScalar(Builder &b, Value value) {
  if (!isa<core::TensorType>(value.getType()))
    value = b.regions->forEachRank(value, [](const Tensor &x) { return reshape(x, {}); })[0];
  return b.dim(b(value));
}

/// The scalar in the rank that the subgraph declares for it.
Value asDeclared(const Tensor &scalar, BlockArgument parameter) {
  auto declared = dyn_cast<core::TensorType>(parameter.getType());
  return withRank(scalar, declared ? declared.getRank() : 0).value();
}

int64_t entryOr(std::optional<ArrayRef<int64_t>> list, size_t number) {
  return list && number < list->size() ? (*list)[number] : 0;
}

Tensor reversed(const Tensor &x) { return slice(x, 0, x.dim(0) - 1, x.dim(0), -1); }

} // namespace

Results if_(Builder &b, onnx::IfOp op) {
  return b.branch(
      readScalar(b, b.lowered(op.getCond())), [&] { return b.inlineGraph(op.getThenBranch(), {}); },
      [&] { return b.inlineGraph(op.getElseBranch(), {}); });
}

Results loop(Builder &b, onnx::LoopOp op) {
  Region &body = op.getBody();
  size_t carried = op.getVInitial().size();
  b.require(body.getNumArguments() == carried + 2 &&
                yieldedBy(op).size() == op.getNumResults() + 1 && op.getNumResults() >= carried,
            "the body's inputs and outputs do not match the node's");
  Dim count = op.getM() ? readScalar(b, b.lowered(op.getM())) : INT64_MAX;
  if (op.getCond())
    count = count * readScalar(b, b.lowered(op.getCond()));
  Results initial =
      ValueRange(llvm::map_to_vector(op.getVInitial(), [&](Value v) { return b.lowered(v); }));
  return b.loop(count, initial, [&](const Dim &iteration, const Results &values) {
    SmallVector<Value> arguments{asDeclared(b.scalar(iteration), body.getArgument(0)),
                                 asDeclared(b.scalar(1, ElementType::Bool), body.getArgument(1))};
    arguments.append(values);
    Results outputs = b.inlineGraph(body, arguments);
    return Builder::Step{ValueRange(outputs).slice(1, carried),
                         ValueRange(outputs).drop_front(1 + carried), readScalar(b, outputs[0])};
  });
}

Results scan(Builder &b, onnx::ScanOp op) {
  Tensors all = b[op.getInitialStateAndScanInputs()];
  int64_t scanned = op.getNumScanInputs();
  b.require(scanned > 0 && scanned <= int64_t(all.size()) &&
                all.size() - scanned <= op.getNumResults() &&
                yieldedBy(op).size() == op.getNumResults(),
            "num_scan_inputs and the body's outputs do not match the node's inputs and outputs");
  size_t states = all.size() - scanned;
  Tensors inputs;
  for (auto [number, x] : llvm::enumerate(ArrayRef(all).drop_front(states))) {
    Tensor front = moveAxis(x, entryOr(op.getScanInputAxes(), number), 0);
    inputs.push_back(entryOr(op.getScanInputDirections(), number) ? reversed(front) : front);
    b.require(equal(front.dim(0), inputs[0].dim(0)),
              "the scanned inputs differ in length: ", inputs[0].dim(0), " and ", front.dim(0));
  }
  Results results = b.loop(inputs[0].dim(0), Results(ArrayRef(all).take_front(states)),
                           [&](const Dim &iteration, const Results &values) {
                             Results arguments = values;
                             for (const Tensor &x : inputs)
                               arguments.add(squeeze(slice(x, 0, iteration, 1), 0));
                             Results outputs = b.inlineGraph(op.getBody(), arguments);
                             return Builder::Step{ValueRange(outputs).take_front(states),
                                                  ValueRange(outputs).drop_front(states)};
                           });
  for (auto [number, result] :
       llvm::enumerate(MutableArrayRef<Value>(results).drop_front(states))) {
    bool isReversed = entryOr(op.getScanOutputDirections(), number) != 0;
    int64_t axis = entryOr(op.getScanOutputAxes(), number);
    if (isReversed || axis != 0)
      result = b.regions->forEachRank(result, [&](const Tensor &stacked) {
        return moveAxis(isReversed ? reversed(stacked) : stacked, 0, axis);
      })[0];
  }
  return results;
}

} // namespace nicolo::ops
