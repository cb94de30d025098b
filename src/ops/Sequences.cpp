// Sequences and optionals.
#include "ops/Optionals.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// A split into at most this many parts is made of slices, which keep their exact shapes.
constexpr int64_t mostSlices = 64;

Type contentOf(Value sequence) {
  return llvm::cast<core::SequenceType>(sequence.getType()).getContent();
}

/// The elements of a sequence that was made in one go, which then need not pass through the heap.
std::optional<ValueRange> knownElements(Value sequence) {
  auto call = sequence.getDefiningOp<core::CallOp>();
  if (!call || call.getKernel() != "sequence_construct")
    return std::nullopt;
  return call.getInputs();
}

Tensor tensorIn(Builder &b, Value box) { return b(box.getDefiningOp<core::BoxOp>().getInput()); }

/// Also counts the none or one value of an optional.
Tensor lengthOf(Builder &b, Value list) {
  if (std::optional<ValueRange> elements = knownElements(list))
    return b.scalar(elements->size());
  return b.unbox(b.call("sequence_length", list, b.boxType(I64, {}))[0]);
}

Value elementAt(Builder &b, Value sequence, const Tensor &position) {
  std::optional<ValueRange> elements = knownElements(sequence);
  if (std::optional<int64_t> at = elements ? b.dim(position).constant() : std::nullopt) {
    int64_t length = std::ssize(*elements);
    b.require(*at >= -length && *at < length, "position ", *at, " is outside a sequence of length ",
              length);
    return tensorIn(b, (*elements)[*at < 0 ? *at + length : *at]).value();
  }
  return b.fromHeap(b.call("sequence_at", ValueRange{sequence, b.box(position)},
                           heapType(contentOf(sequence)))[0]);
}

/// The length of each part, checked against the extent that is split.
Tensor partLengths(Builder &b, const Tensor &split, const Dim &extent) {
  if (split && split.rank() > 0) {
    b.require(split.rank() == 1, "split must be a scalar or a vector, not ", split);
    Tensor lengths = nicolo::cast(split, I64);
    Dim total =
        b.dim(nicolo::sum(where((lengths < 0) | (lengths > extent), extent + 1, lengths), 0));
    b.require(nicolo::equal(total, extent),
              "the lengths in split must be at least 0 and add up to ", extent);
    return lengths;
  }
  Dim chunk = split ? b.dim(split) : 1;
  b.require(nicolo::less(0, chunk), "split must be positive, not ", chunk);
  chunk = nicolo::min(chunk, nicolo::max(extent, 1));
  return nicolo::min(extent - b.iota(b.extent(ceilDiv(extent, chunk))) * chunk, chunk);
}

} // namespace

Results sequenceEmpty(Builder &b, onnx::SequenceEmptyOp op) {
  return b.sequence(elementTypeFromOnnx(op.getDtype().value_or(int64_t(F32))));
}

Results sequenceConstruct(Builder &b, onnx::SequenceConstructOp op) {
  auto values = llvm::map_to_vector(op.getInputs(), [&](Value v) { return b.lowered(v); });
  if (llvm::none_of(ValueRange(values).getTypes(), llvm::IsaPred<core::BoxType>)) {
    Tensors elements = b[op.getInputs()];
    return b.sequence(elements[0].type(), elements);
  }
  Value sequence = b.sequence(Undefined);
  for (Value value : values)
    sequence = b.inserted(sequence, value);
  return sequence;
}

Results sequenceInsert(Builder &b, onnx::SequenceInsertOp op) {
  Value sequence = b.lowered(op.getInputSequence());
  return b.inserted(sequence, b.lowered(op.getTensor()), b[op.getPosition()]);
}

Results sequenceAt(Builder &b, onnx::SequenceAtOp op) {
  return elementAt(b, b.lowered(op.getInputSequence()), b[op.getPosition()]);
}

Results sequenceErase(Builder &b, onnx::SequenceEraseOp op) {
  SmallVector<Value> inputs{b.lowered(op.getInputSequence())};
  if (op.getPosition())
    inputs.push_back(b.box(b[op.getPosition()]));
  return b.call("sequence_erase", ValueRange(inputs), inputs[0].getType())[0];
}

Results sequenceLength(Builder &b, onnx::SequenceLengthOp op) {
  return lengthOf(b, b.lowered(op.getInputSequence()));
}

Results splitToSequence(Builder &b, onnx::SplitToSequenceOp op) {
  Tensor x = b[op.getInput()], split = b[op.getSplit()];
  int64_t axis = x.axis(op.getAxis());
  bool drops = !split && !op.getKeepdims();
  Tensor lengths = partLengths(b, split, x.dim(axis));
  if (std::optional<int64_t> count = lengths.size().constant(); count && *count <= mostSlices) {
    Tensors parts;
    Dim start = 0;
    for (const Dim &length : b.extents(lengths)) {
      Tensor part = nicolo::slice(x, axis, std::exchange(start, start + length), length);
      parts.push_back(drops ? nicolo::squeeze(part, axis) : part);
    }
    if (!parts.empty())
      return b.sequence(x.type(), parts);
  }
  Dims shape(x.shape());
  shape[axis] = split ? Dim::unknown() : 1;
  if (drops)
    shape.erase(shape.begin() + axis);
  return b.call("sequence_split",
                ValueRange{b.box(x), b.box(b.scalar(axis)), b.box(lengths), b.box(b.scalar(drops))},
                core::SequenceType::get(b.context(), b.tensorType(x.type(), shape)))[0];
}

Results concatFromSequence(Builder &b, onnx::ConcatFromSequenceOp op) {
  Value sequence = b.lowered(op.getInputSequence());
  auto type = llvm::cast<core::TensorType>(contentOf(sequence));
  bool isNew = op.getNewAxis() != 0;
  b.require(sequence.getType() != b.emptySequenceType(type.getElement()),
            "cannot concatenate an empty sequence");
  if (std::optional<ValueRange> elements = knownElements(sequence);
      elements && !elements->empty()) {
    Tensors parts;
    for (Value box : *elements)
      parts.push_back(isNew ? nicolo::unsqueeze(tensorIn(b, box), op.getAxis()) : tensorIn(b, box));
    return nicolo::concat(parts, op.getAxis());
  }
  if (type.hasRank()) {
    Dims shape(type.getShape());
    int64_t axis = normalizeAxis(op.getAxis(), type.getRank() + isNew);
    *(isNew ? shape.insert(shape.begin() + axis, 0) : &shape[axis]) = Dim::unknown();
    type = type.withShape(shape);
  }
  return b.fromHeap(
      b.call("sequence_concat",
             ValueRange{sequence, b.box(b.scalar(op.getAxis())), b.box(b.scalar(isNew))},
             heapType(type))[0]);
}

Results sequenceMap(Builder &b, onnx::SequenceMapOp op) {
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value v) { return b.lowered(v); });
  auto isSequence = [](Value value) { return isa<core::SequenceType>(value.getType()); };
  b.require(yieldedBy(op).size() == op.getNumResults(),
            "the body's outputs do not match the node's");
  Dim count = b.dim(lengthOf(b, inputs[0]));
  for (Value other : llvm::make_filter_range(llvm::drop_begin(inputs), isSequence)) {
    Dim length = b.dim(lengthOf(b, other));
    b.require(nicolo::equal(length, count), "the sequences differ in length: ", count, " and ",
              length);
  }
  Results empty;
  empty.assign(op.getNumResults(), b.sequence(Undefined));
  return b.loop(count, empty, [&](const Dim &iteration, const Results &lists) {
    auto arguments = llvm::map_to_vector(inputs, [&](Value input) {
      return isSequence(input) ? elementAt(b, input, b.scalar(iteration)) : input;
    });
    Results outputs = b.inlineGraph(op.getBody(), arguments);
    for (auto [output, list] : llvm::zip(outputs, lists))
      output = b.inserted(list, output);
    return Builder::Step{outputs, {}};
  });
}

Results optional(Builder &b, onnx::OptionalOp op) {
  if (op.getInput())
    return optionalOf(b, b.toHeap(b.lowered(op.getInput())));
  b.require(bool(op.getTypeValueAttr()), "an optional needs an input or the attribute type");
  return b.call("optional_construct", ValueRange(),
                core::OptionalType::get(b.context(), op.getTypeValueAttr().getValue()))[0];
}

Results optionalHasElement(Builder &b, onnx::OptionalHasElementOp op) {
  Value input = op.getInput() ? b.lowered(op.getInput()) : Value();
  if (!input || !isa<core::OptionalType>(input.getType()))
    return b.scalar(bool(input), Bool);
  return lengthOf(b, input) > 0;
}

Results optionalGetElement(Builder &b, onnx::OptionalGetElementOp op) {
  Value input = b.lowered(op.getInput());
  return isa<core::OptionalType>(input.getType()) ? b.fromHeap(valueIn(b, input)) : input;
}

} // namespace nicolo::ops
