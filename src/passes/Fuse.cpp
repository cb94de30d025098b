// Decides which values are stored. Every other value is computed where it is read.
#include "core/Access.h"
#include "core/Indexing.h"
#include "passes/Constants.h"
#include "passes/Fusion.h"
#include "passes/Inlining.h"
#include "passes/Masks.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Bounds on one kernel, which keep compile time linear and recursion shallow.
constexpr int mostOps = 400, mostDepth = 100;
constexpr size_t mostReads = 32;
/// Work on fewer elements than this is not worth sharing among threads.
constexpr double smallWork = 16384;

/// The op that holds `user`, if that is a scalar op in a body.
Operation *tensorUser(Operation *user) {
  return isa<core::ComputeOp, core::ScatterOp>(user->getParentOp()) ? user->getParentOp() : user;
}

class Planner {
public:
  /// Keeps constant work out of the kernels that run with the model.
  void storeConstants(ModuleOp module) {
    Constants constants;
    for (Operation *op : tensorOpsBackwards(module)) {
      Value value = op->getResult(0);
      bool isExposed = llvm::any_of(value.getUsers(), [&](Operation *user) {
        user = tensorUser(user);
        return user->getNumResults() != 1 || !constants.contains(user->getResult(0)) ||
               leftAsViews.contains(user);
      });
      if (!isExposed || !constants.contains(value))
        continue;
      if (isa<core::ExpandOp>(op) || isAlias(op) || (isFree(op) && !isView(op)))
        leftAsViews.insert(op);
      else
        stored.insert(value);
    }
  }

  void replace(Value old, Value replacement) {
    if (stored.erase(old))
      stored.insert(replacement);
  }

  const llvm::DenseSet<Value> &plan(ModuleOp module) {
    SmallVector<Operation *> ops = tensorOps(module);
    for (Operation *op : ops)
      if (auto product = dyn_cast<core::ProductOp>(op); product && !hasWeights(product))
        if (core::ProductOp first = findScores(product);
            first && !hasWeights(first) && !isInAttention(first)) {
          attention[product] = first;
          scores.insert(first);
          weightedRows.insert(stripAliases(product.getLhs()));
        }
    for (Operation *op : llvm::make_filter_range(ops, isTuned))
      planTuned(op);
    for (Operation *op : llvm::reverse(ops))
      visit(op);
    for (auto [second, first] : attention)
      joinAttention(first, second);
    // Until now these were kernels of their own, so that no other kernel took their ops.
    for (Value expanded : expansions)
      stored.erase(stripAliases(expanded));
    return stored;
  }

private:
  struct Read {
    Value kernel;
    Access access;
    int depth;
  };
  struct Kernel {
    int ops = 0;
    bool hasProduct = false;
    Dims loops; ///< over its result
  };

  /// Before any kernel is planned, only constants are stored.
  bool hasWeights(core::ProductOp product) {
    return stored.contains(stripAliases(product.getRhs()));
  }
  bool isInAttention(core::ProductOp product) {
    return scores.contains(product) || attention.contains(product);
  }

  void planTuned(Operation *op) {
    auto product = dyn_cast<core::ProductOp>(op);
    Value end = scores.contains(op) ? op->getResult(0) : findEpilogueEnd(op, epilogues);
    store(end);
    kernels[end].hasProduct = true;
    store(product ? leftSource(product) : op->getOperand(0));
    for (Value weights : op->getOperands().drop_front())
      store(weights);
    if (!product || isInAttention(product))
      return;
    while (end.hasOneUse() && isAlias(*end.user_begin()))
      end = end.user_begin()->getResult(0);
    if (expandsForDepthwise(product, end))
      expansions.push_back(end);
  }

  /// The two are one kernel if what lies between them has become one, and nothing else reads it.
  void joinAttention(core::ProductOp first, core::ProductOp second) {
    // The weights are expanded where the values' batch has a symbol of its own.
    Value weighted = second.getLhs();
    for (;; weighted = weighted.getDefiningOp()->getOperand(0)) {
      Operation *op = weighted.getDefiningOp();
      if (!weighted.hasOneUse())
        return;
      if (!isAlias(op) && (!isa<core::ExpandOp>(op) || stored.contains(weighted)))
        break;
    }
    SmallVector<Value> pending{first};
    llvm::DenseSet<Value> seen{weighted};
    while (!pending.empty() && weighted != first)
      for (Operation *user : pending.pop_back_val().getUsers()) {
        user = tensorUser(user);
        if (!canInline(user) ||
            (stored.contains(user->getResult(0)) && user->getResult(0) != weighted))
          return;
        if (seen.insert(user->getResult(0)).second)
          pending.push_back(user->getResult(0));
      }
    if (epilogues.contains(weighted.getDefiningOp()))
      return;
    stored.erase(weighted);
    stored.erase(first);
  }

  void store(Value value) { stored.insert(stripAliases(value)); }

  /// Memory is needed by an op that is no kernel, and by one in a region, which may repeat.
  static bool needsMemory(Value value) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return isa<core::BoxOp, core::SymbolsOp>(user) ||
             (tensorUser(user)->getBlock() != value.getParentBlock() &&
              !isFree(value.getDefiningOp()));
    });
  }

  void visit(Operation *op) {
    Value value = op->getResult(0);
    SmallVector<Read, 1> own = std::move(reads[value]);
    reads.erase(value);
    if (needsMemory(value))
      store(value);
    bool isInEpilogue = epilogues.contains(op) && !stored.contains(value);
    if (!isInEpilogue && !stored.contains(value) && !(canInline(op) && inlines(op, own)))
      store(value);
    if (stored.contains(value)) {
      if (!canInline(op) && !isa<core::InsertOp, core::ScatterOp, core::ScanOp>(op))
        return;
      own = {{value, tracer.start(op), 0}};
      kernels[value].loops = own[0].access.loops;
    }
    for (const Read &read : own) {
      ++kernels[read.kernel].ops;
      auto pass = [&](Value input, const Access &access) {
        SmallVector<Read, 1> &list = reads[input];
        if (llvm::none_of(list, [&](const Read &other) {
              return other.kernel == read.kernel && other.access.index == access.index &&
                     other.access.guarded == access.guarded;
            }))
          list.push_back({read.kernel, access, read.depth + 1});
      };
      tracer.trace(op, read.access, pass, [](const Dim &) {});
    }
  }

  /// Whether `op` is better computed within its readers. May join their reads into one of a row.
  bool inlines(Operation *op, SmallVectorImpl<Read> &own) {
    auto isForAttention = [&](const Read &read) { return weightedRows.contains(read.kernel); };
    if (own.empty() || (llvm::all_of(own, isForAttention) && isMask(op->getResult(0))))
      return true;
    // Attention would gather each element of a bias that is stored the other way round.
    if (op->hasAttr(storedAttribute) || (movesLastAxis(op) && llvm::any_of(own, isForAttention)))
      return false;
    if (own.size() > mostReads || llvm::any_of(own, [&](const Read &read) {
          return read.depth > mostDepth || kernels[read.kernel].ops > mostOps ||
                 isTangled(read.access.index) || dividesLanes(op, read.access);
        }))
      return false;
    if (isFree(op) || isSlidingView(op))
      return true;
    double size = nominal(shapeOf(op->getResult(0))), count = 0;
    for (const Read &read : own)
      count += read.access.count();
    Value kernel = own[0].kernel;
    if (llvm::any_of(own, [&](const Read &read) { return read.kernel != kernel; }))
      return centresColumns(op) ? count <= 2.5 * size : isa<core::MapOp>(op) && 4 * count <= size;
    if (auto reduce = dyn_cast<core::ReduceOp>(op))
      return own.size() == 1 && count <= size && canHoldLoop(own[0], own[0].access) &&
             !splitsColumns(reduce, own[0].access);
    return count <= 1.25 * size || joinRows(op, own);
  }

  /// A loop for `access` confines the kernel's threads to the loops outside it.
  bool canHoldLoop(const Read &read, const Access &access) {
    Operation *root = read.kernel.getDefiningOp();
    if (kernels[read.kernel].hasProduct || access.guarded ||
        isa<core::ScanOp, core::ScatterOp>(root))
      return false;
    return access.count() >= 8 || nominal(domainOf(root)) <= std::max(smallWork, access.count());
  }

  /// Softmax and the norms read each row several times, and it is computed once into scratch.
  bool joinRows(Operation *op, SmallVectorImpl<Read> &own) {
    ArrayRef<Dim> shape = shapeOf(op->getResult(0));
    size_t rank = shape.size();
    for (const Read &read : own)
      rank = std::min<size_t>(rank, llvm::mismatch(read.access.index, own[0].access.index).first -
                                        read.access.index.begin());
    Access row = own[0].access;
    row.index.truncate(rank);
    // The loop of a reduction or of another row spreads over the lanes, which must share this row.
    for (const Dim &loop : row.loops)
      if (!llvm::is_contained(kernels[own[0].kernel].loops, loop) &&
          llvm::any_of(row.index, [&](const Dim &at) { return at.contains(loop); }))
        return false;
    if (product(shape.drop_front(rank)) == 1 || row.count() > nominal(shape.take_front(rank)) ||
        nominal(shape.drop_front(rank)) > smallWork || !canHoldLoop(own[0], row) ||
        llvm::any_of(own, [](const Read &read) { return read.access.guarded; }))
      return false;
    op->setAttr(rowAttribute, mlir::Builder(op).getI64IntegerAttr(int64_t(rank)));
    own[0].access =
        tracer.sweep(own[0].access, llvm::to_vector(llvm::seq<int64_t>(rank, shape.size())), shape);
    own.truncate(1);
    return true;
  }

  AccessTracer tracer;
  llvm::DenseSet<Value> stored;
  llvm::DenseSet<Operation *> epilogues, leftAsViews, scores;
  llvm::MapVector<core::ProductOp, core::ProductOp> attention; ///< the first product of each second
  SmallVector<Value> expansions;
  llvm::DenseSet<Value> weightedRows; ///< the left operands of the second products
  llvm::DenseMap<Value, SmallVector<Read, 1>> reads;
  llvm::DenseMap<Value, Kernel> kernels;
};

/// The updates of one tensor in place are folded all together or not at all.
void markConstantGroups(ModuleOp module) {
  Constants constants;
  for (Operation *op : tensorOpsBackwards(module)) {
    if (!isa<core::GroupOp>(op) || !constants.contains(op->getResult(0)))
      continue;
    if (llvm::all_of(op->getUsers(), [&](Operation *user) {
          return destinationOf(user) != op->getResult(0) || user->hasAttr(constantAttribute);
        }))
      op->setAttr(constantAttribute, UnitAttr::get(op->getContext()));
  }
}

} // namespace

void fuse(ModuleOp module) {
  extendConcats(module);
  Planner planner;
  planner.storeConstants(module);
  rewriteOps(module, [&](Graph &graph, Operation *op) {
    Tensor replacement = makeInPlace(graph, op);
    if (replacement)
      planner.replace(op->getResult(0), replacement.value());
    return replacement;
  });
  outlineGroups(module, planner.plan(module));
  markConstantGroups(module);
}

} // namespace nicolo
