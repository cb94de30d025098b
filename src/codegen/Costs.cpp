// Sums the launches of each block, and follows its memory plan.
#include "codegen/Costs.h"

#include "codegen/MemoryPlan.h"
#include "codegen/Program.h"

using namespace mlir;

namespace nicolo {
namespace {

using Operations = std::map<std::string, double>;

double total(const Operations &operations) {
  return llvm::sum_of(llvm::make_second_range(operations), 0.0);
}

class Counter {
public:
  Counter(KernelSet &kernels, bool &isLowerBound) : kernels(kernels), isLowerBound(isLowerBound) {}

  Operations operationsOf(Block &block) {
    Operations sum;
    for (Operation &op : block) {
      if (auto group = dyn_cast<core::GroupOp>(op)) {
        const Launch &launch = kernels.add(group);
        sum[launch.kind.str()] += known(launch.operations);
        continue;
      }
      Operations dearest;
      for (Region &region : op.getRegions())
        dearest = std::ranges::max(dearest, operationsOf(region.front()), {}, total);
      for (const auto &[kind, count] : dearest)
        sum[kind] += count * tripsOf(op);
    }
    return sum;
  }

  double bytesOf(Block &block) {
    MemoryPlan plan(block);
    double live = 0;
    llvm::DenseSet<Value> onHeap;
    for (ArrayRef<Value> tenants : plan.slots)
      live += std::ranges::max(llvm::map_to_vector(tenants, [&](Value v) { return bytesOf(v); }));
    for (const auto &released : llvm::make_second_range(plan.released))
      onHeap.insert_range(released);
    double peak = live;
    for (Operation &op : block) {
      for (Value result : op.getResults())
        live += onHeap.contains(result) ? bytesOf(result) : 0;
      peak = std::max(peak, live);
      if (!isa<core::GroupOp>(op))
        for (Region &region : op.getRegions())
          peak = std::max(peak, live + bytesOf(region.front()));
      // A box keeps its tensor alive, and is itself released no earlier.
      for (Value dead : plan.released.lookup(&op))
        live -= llvm::any_of(dead.getUsers(), llvm::IsaPred<core::BoxOp>) ? 0 : bytesOf(dead);
    }
    return peak;
  }

private:
  double known(const Dim &dim) {
    isLowerBound |= !dim.isConstant();
    Dim least = dim.substitute([](const Dim &part) {
      return part.atom()->isSymbol() ? std::optional<Dim>(1) : std::nullopt;
    });
    return double(std::max<int64_t>(least.constant().value_or(0), 0));
  }

  double tripsOf(Operation &op) {
    auto loop = dyn_cast<core::LoopOp>(op);
    if (!loop)
      return 1;
    auto yield = cast<core::YieldOp>(loop.getBody().front().getTerminator());
    bool mayStop = yield.getProceed() && yield.getProceed()->front() != 1;
    isLowerBound |= mayStop;
    return mayStop ? 1 : known(loop.getCount()[0]);
  }

  double bytesOf(Value value) {
    if (!isa<core::TensorType>(value.getType()))
      return 0;
    double bytes = double(byteWidth(elementOf(value)));
    for (const Dim &extent : shapeOf(value))
      bytes *= known(extent);
    return bytes;
  }

  KernelSet &kernels;
  bool &isLowerBound;
};

} // namespace

Costs::Costs(Block &main, Program &program) : weightBytes(program.weights.bytes) {
  Counter counter(program.kernels, isLowerBound);
  operations = counter.operationsOf(main);
  memoryBytes = counter.bytesOf(main);
}

} // namespace nicolo
