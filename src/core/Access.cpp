// Follows loop variables from a kernel's result to its inputs.
#include "core/Access.h"

#include "core/Indexing.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace nicolo {

double nominal(const Dim &dim) {
  Dim value = dim.substitute([](const Dim &part) -> std::optional<Dim> {
    if (!part.atom()->isSymbol())
      return std::nullopt;
    return part.atom()->kind == AtomKind::Size ? 96 : 1;
  });
  return static_cast<double>(std::max<int64_t>(value.constantTerm(), dim.isConstant() ? 0 : 1));
}

double nominal(ArrayRef<Dim> shape) {
  double size = 1;
  for (const Dim &extent : shape)
    size *= nominal(extent);
  return size;
}

size_t Access::depth() const {
  size_t depth = loops.size();
  while (depth > pinned &&
         llvm::none_of(index, [&](auto &d) { return d.contains(loops[depth - 1]); }))
    --depth;
  return depth;
}

double Access::count() const {
  return nominal(llvm::map_to_vector(ArrayRef(loops).take_front(depth()), extentOf));
}

std::optional<int64_t> rowRank(Operation *op) {
  auto rank = op->getAttrOfType<IntegerAttr>(rowAttribute);
  return rank ? std::optional(rank.getInt()) : std::nullopt;
}

ArrayRef<Dim> domainOf(Operation *root) {
  if (auto scatter = dyn_cast<core::ScatterOp>(root))
    return scatter.getDomain();
  return shapeOf(isa<core::InsertOp>(root) ? root->getOperand(0) : root->getResult(0));
}

Value destinationOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<core::InsertOp, core::ScatterOp>([](auto update) { return update.getInto(); })
      .Case([](core::GroupOp group) {
        Value inner = destinationOf(yieldedBy(group)[0].getDefiningOp());
        return inner ? group.getOperand(cast<BlockArgument>(inner).getArgNumber()) : Value();
      })
      .Default(Value());
}

Dims AccessTracer::newIndex(ArrayRef<Dim> shape) {
  return llvm::map_to_vector<4>(
      shape, [&](const Dim &extent) { return extent == 1 ? 0 : Dim::loop(variables++, extent); });
}

Access AccessTracer::sweep(const Access &outer, ArrayRef<int64_t> axes, ArrayRef<Dim> shape) {
  Access inner = outer;
  for (int64_t axis : axes)
    inner.index[axis] = 0;
  inner.loops.truncate(inner.depth());
  for (int64_t axis : axes)
    if (inner.index[axis] = newIndex(shape[axis])[0]; inner.index[axis] != 0)
      inner.loops.push_back(inner.index[axis]);
  return inner;
}

Access AccessTracer::start(Operation *root) {
  ArrayRef<Dim> shape = domainOf(root);
  return sweep({Dims(shape.size(), 0), {}}, llvm::to_vector(llvm::seq<int64_t>(shape.size())),
               shape);
}

Dim AccessTracer::position(Value position, ArrayRef<Dim> index) {
  Operation *op = position.getDefiningOp();
  if (auto dims = dyn_cast_or_null<core::DimsOp>(op))
    return instantiate(dims.getValues()[0], index);
  std::vector<Dim> parts{newVariable({INT64_MIN, INT64_MAX})};
  llvm::SetVector<Operation *> sources;
  if (isBodyLocal(position))
    sources.insert(op);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *source = sources[next];
    for (Value operand : llvm::make_filter_range(source->getOperands(), isBodyLocal))
      sources.insert(operand.getDefiningOp());
    walkDims(source, [&](const Dim &dim) {
      for (auto [axis, at] : llvm::enumerate(index))
        if (dim.contains(Dim::symbol(AtomKind::Axis, int64_t(axis))) &&
            !llvm::is_contained(parts, at))
          parts.push_back(at);
    });
  }
  parts.emplace_back(0);
  return Dim::ofAtom(AtomKind::Broadcast, 0, parts, {INT64_MIN, INT64_MAX});
}

static Access guard(Access access, ArrayRef<Dim> shape, size_t depth, AccessTracer::Use use) {
  Dims conditions = rangeConditions(access.index, shape);
  llvm::for_each(conditions, use);
  if (!conditions.empty()) {
    access.pinned = depth;
    access.guarded = true;
  }
  return access;
}

void AccessTracer::traceBody(Block &body, const Access &access, Read read, Use use) {
  for (Operation &op : body) {
    auto load = dyn_cast<core::LoadOp>(op);
    for (Value operand : op.getOperands().drop_front(load ? 1 : 0))
      if (!isBodyLocal(operand))
        read(operand, {{}, access.loops, access.pinned, access.guarded});
    if (auto dims = dyn_cast<core::DimsOp>(op))
      use(instantiate(dims.getValues()[0], access.index));
    if (!load)
      continue;
    Access inner = access;
    inner.index =
        loadIndex(load, access.index, llvm::map_to_vector(load.getPositions(), [&](Value v) {
                    return position(v, access.index);
                  }));
    read(load.getInput(),
         load.getFill() ? guard(inner, shapeOf(load.getInput()), access.depth(), use) : inner);
  }
}

void AccessTracer::trace(Operation *op, const Access &access, Read read, Use use) {
  auto through = [&](Value operand) {
    Access inner = access;
    inner.index = operandIndex(op, operand, access.index);
    return inner;
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case<core::ComputeOp, core::ScatterOp>(
          [&](auto owner) { traceBody(owner.getBody().front(), access, read, use); })
      .Case<core::InsertOp, core::ScanOp>([&](auto same) { read(same.getInput(), access); })
      .Case([&](core::ReduceOp reduce) {
        read(reduce.getInput(), sweep(access, reduce.getAxes(), shapeOf(reduce.getInput())));
      })
      .Case([&](core::PadOp pad) {
        Value input = pad.getInput();
        read(input, guard(through(input), shapeOf(input), access.depth(), use));
        read(pad.getFill(), through(pad.getFill()));
      })
      .Case<core::ProductOp, core::DepthwiseOp, core::WinogradOp>([](auto) {})
      .Default([&](Operation *) {
        for (Value operand : op->getOperands())
          read(operand, through(operand));
      });
}

Source traceViews(Value value, ArrayRef<Dim> index) {
  Operation *op = value.getDefiningOp();
  if (isView(op)) {
    Source source = traceViews(op->getOperand(0), operandIndex(op, op->getOperand(0), index));
    if (!isAlias(op) || source.value != op->getOperand(0))
      return source;
  } else if (isa_and_nonnull<core::ComputeOp>(op)) {
    auto load = yieldedBy(op)[0].getDefiningOp<core::LoadOp>();
    if (load && load->getNumOperands() == 1)
      return traceViews(load.getInput(), loadIndex(load, index, {}));
  }
  return {value, linearize(index, shapeOf(value))};
}

int64_t summedRank(core::ProductOp op) {
  return typeOf(op.getRhs()).getRank() - op.getBatchRank() - 2;
}

bool canInline(Operation *op) {
  return isView(op) || isa<core::MapOp, core::PadOp, core::ComputeOp, core::ReduceOp>(op);
}

std::optional<Dims> sourceRow(Value value, ArrayRef<Dim> leading, Value source,
                              AccessTracer &tracer) {
  constexpr size_t mostAccesses = 512;
  Access start{Dims(leading), {}};
  start.index.push_back(tracer.newIndex(shapeOf(value).back())[0]);
  std::vector<std::pair<Value, Access>> reached{{value, start}};
  std::optional<Dims> row;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto [at, access] = reached[next];
    Operation *op = at.getDefiningOp();
    if (at == source) {
      Dims own(ArrayRef(access.index).drop_back());
      if (access.guarded || (row && *row != own))
        return std::nullopt;
      row = own;
    } else if (op && op->getBlock() == source.getParentBlock() && canInline(op) &&
               source.getDefiningOp()->isBeforeInBlock(op)) {
      auto read = [&](Value input, const Access &inner) {
        if (llvm::none_of(reached, [&](auto &old) {
              return old.first == input && old.second.index == inner.index;
            }))
          reached.emplace_back(input, inner);
      };
      tracer.trace(op, access, read, [](const Dim &) {});
    }
    if (reached.size() > mostAccesses)
      return std::nullopt;
  }
  // A variable that the leading index lacks is a column's, a reduction's or a position from data.
  bool isOwn = row.has_value();
  for (const Dim &position : row.value_or(Dims()))
    position.walk([&](const Dim &part) {
      isOwn &= part.atom()->kind != AtomKind::Loop ||
               llvm::any_of(leading, [&](const Dim &given) { return given.contains(part); });
    });
  return isOwn ? row : std::nullopt;
}

} // namespace nicolo
