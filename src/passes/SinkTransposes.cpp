// Rewrites op(transpose(x)) as transpose(op(x)).
#include "core/Access.h"
#include "core/Indexing.h"
#include "passes/Ancestors.h"
#include "passes/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Whether `order` only brings the last axis forward to second place, as after a convolution.
bool leavesChannelsLast(ArrayRef<int64_t> order) {
  return order.size() >= 3 && order[0] == 0 && order[1] == int64_t(order.size()) - 1 &&
         llvm::is_sorted(order.drop_front(2));
}

class Sinker {
public:
  Sinker(Graph &graph, Constants &constants, Operation *op)
      : graph(graph), constants(constants), op(op), result(op->getResult(0)) {}

  Tensor run() {
    if (auto compute = dyn_cast<core::ComputeOp>(op))
      return sinkThroughCompute(compute);
    if (auto map = dyn_cast<core::MapOp>(op))
      if (Tensor sunk = sinkReshape(map))
        return sunk;
    if (!chooseOrder())
      return {};
    return llvm::TypeSwitch<Operation *, Tensor>(op)
        .Case<core::MapOp, core::ExpandOp, core::AssumeOp, core::SliceOp, core::PadOp>(
            [&](auto) { return rebuild([](Operation *) {}); })
        .Case([&](core::ConcatOp concat) {
          return rebuild([&](Operation *copy) {
            cast<core::ConcatOp>(copy).setAxis(order[concat.getAxis()]);
          });
        })
        .Case([&](core::ReduceOp reduce) {
          Axes axes = llvm::map_to_vector(reduce.getAxes(), [&](int64_t a) { return order[a]; });
          llvm::sort(axes);
          return rebuild([&](Operation *copy) { cast<core::ReduceOp>(copy).setAxes(axes); });
        })
        .Case([&](core::TransposeOp view) {
          return transpose(graph(view.getInput()), view.getOrder());
        })
        .Case([&](core::ReshapeOp view) { return sinkThroughReshape(view); })
        .Default(Tensor());
  }

private:
  /// Takes the order of the largest transposed operand, unless others would pay more for it.
  /// After a convolution they do pay, since another is likely to follow.
  bool chooseOrder() {
    double largest = 0;
    for (Value operand : op->getOperands())
      if (auto view = operand.getDefiningOp<core::TransposeOp>();
          view && !constants.contains(operand) && nominal(shapeOf(operand)) > largest) {
        largest = nominal(shapeOf(operand));
        order = Axes(view.getOrder());
      }
    if (order.empty() || (isa<core::MapOp>(op) && largest < nominal(shapeOf(result))))
      return false;
    auto hasOrder = [&](Value operand) {
      auto view = operand.getDefiningOp<core::TransposeOp>();
      return view && view.getOrder() == ArrayRef(order);
    };
    auto isFree = [&](Value operand) {
      return hasOrder(operand) || constants.contains(operand) ||
             nominal(shapeOf(operand)) < largest;
    };
    auto isConvolved = [&](Value operand) {
      return hasOrder(operand) && descendsFrom(operand, llvm::IsaPred<core::ConvOp>);
    };
    return llvm::all_of(op->getOperands(), isFree) ||
           (leavesChannelsLast(order) && llvm::any_of(op->getOperands(), isConvolved));
  }

  /// A copy of the op that works on the untransposed operands. `adjust` renumbers its axes.
  Tensor rebuild(llvm::function_ref<void(Operation *)> adjust) {
    Axes inverse = invert(order);
    IRMapping operands;
    for (Value operand : op->getOperands())
      if (typeOf(operand).getRank() > 0)
        operands.map(operand, transpose(graph(operand), inverse).value());
    Operation *copy = OpBuilder(op).clone(*op, operands);
    copy->getResult(0).setType(typeOf(result).withShape(permute(shapeOf(result), inverse)));
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (auto dims = dyn_cast<core::DimsAttr>(attribute.getValue());
          dims && !isa<core::ConcatOp>(op)) // whose offsets are per input, and not per axis
        copy->setAttr(attribute.getName(), graph.attribute(permute(dims.getValue(), inverse)));
    adjust(copy);
    return transpose(graph(copy->getResult(0)), order);
  }

  /// Works where each run of axes that the reshape merges is also a run before the transpose.
  Tensor sinkThroughReshape(core::ReshapeOp view) {
    ArrayRef<Dim> from = shapeOf(view.getInput()), to = shapeOf(result);
    SmallVector<std::pair<int64_t, int64_t>> places; // (axis before the transpose, result axis)
    size_t a = 0, b = 0;
    for (int64_t place = -1; b < to.size();) {
      Dim taken = 1, given = 1;
      for (int64_t previous = -1; given == 1 || taken != given;) {
        if (b < to.size() && (given == 1 || (taken != 1 && exactDiv(taken, given)))) {
          places.emplace_back(place, b);
          if (given *= to[b++]; given == 1)
            break;
        } else if (a == from.size()) {
          return {};
        } else if (int64_t axis = order[a]; from[a++] != 1) {
          if (previous >= 0 && !adjacent(view, previous, axis))
            return {};
          if (previous < 0)
            places.back().first = place = axis;
          taken *= from[a - 1];
          previous = axis;
        }
      }
    }
    llvm::sort(places);
    Axes inverse = llvm::to_vector(llvm::make_second_range(places));
    Value source = view.getInput().getDefiningOp()->getOperand(0);
    return transpose(graph.emit<core::ReshapeOp>(elementOf(result), permute(to, inverse), source),
                     invert(inverse));
  }

  /// Whether only axes of extent 1 lie between two axes of the value before the transpose.
  static bool adjacent(core::ReshapeOp view, int64_t first, int64_t second) {
    ArrayRef<Dim> shape = shapeOf(view.getInput().getDefiningOp()->getOperand(0));
    return first < second && product(shape.slice(first + 1, second - first - 1)) == 1;
  }

  /// Brings arithmetic with scalars next to its producer, whose epilogue can then take it.
  Tensor sinkReshape(core::MapOp map) {
    auto tensors = llvm::filter_to_vector(
        map.getInputs(), [](Value input) { return typeOf(input).getStaticSize() != 1; });
    auto view = tensors.size() == 1 ? tensors[0].getDefiningOp<core::ReshapeOp>() : nullptr;
    if (!view || !view->hasOneUse() || shapeOf(view) != shapeOf(result))
      return {};
    auto inputs = llvm::map_to_vector(map.getInputs(), [&](Value input) {
      return input == view ? view.getInput() : reshape(graph(input), {}).value();
    });
    Tensor inner =
        graph.emit<core::MapOp>(elementOf(result), shapeOf(view.getInput()), map.getFn(), inputs);
    return graph.emit<core::ReshapeOp>(elementOf(result), shapeOf(result), inner.value());
  }

  /// A pool or resize reads the channel at its own channel's position. Make that axis its last.
  Tensor sinkThroughCompute(core::ComputeOp compute) {
    for (core::LoadOp load : compute.getBody().getOps<core::LoadOp>()) {
      auto view = load.getInput().getDefiningOp<core::TransposeOp>();
      if (!view || !leavesChannelsLast(view.getOrder()) || constants.contains(view))
        continue;
      const Atom *channel = load.getIndex()[1].atom();
      int64_t rank = typeOf(result).getRank();
      if (!channel || channel->kind != AtomKind::Axis || channel->id == rank - 1)
        continue;
      order = llvm::to_vector(llvm::seq(rank - 1));
      order.insert(order.begin() + channel->id, rank - 1);
      Dims index =
          llvm::map_to_vector<4>(order, [](int64_t a) { return Dim::symbol(AtomKind::Axis, a); });
      return rebuild([&](Operation *copy) { renumber(copy, index); });
    }
    return {};
  }

  void renumber(Operation *compute, ArrayRef<Dim> index) {
    for (Operation &scalar : compute->getRegion(0).front())
      for (NamedAttribute attribute : scalar.getAttrDictionary())
        if (auto dims = dyn_cast<core::DimsAttr>(attribute.getValue()))
          scalar.setAttr(attribute.getName(),
                         graph.attribute(llvm::map_to_vector(dims.getValue(), [&](const Dim &dim) {
                           return instantiate(dim, index);
                         })));
  }

  Graph &graph;
  Constants &constants;
  Operation *op;
  Value result;
  Axes order;
};

} // namespace

void sinkTransposes(ModuleOp module) {
  Constants constants;
  rewriteOps(module,
             [&](Graph &graph, Operation *op) { return Sinker(graph, constants, op).run(); });
}

} // namespace nicolo
