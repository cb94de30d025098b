// Reads lists from attributes, and builds hash tables of them.
#include "ops/Tables.h"

#include "../runtime/kernels/Dictionary.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

/// The two inputs of a kernel that make up an rt::StringTable.
Tensors stringTableOf(Graph &graph, List strings) {
  core::TensorType bytes = graph.tensorType(U8, Dim(strings.getBytes().size()));
  return {graph.constant(List::get(bytes, strings.getBlob())), graph.scalar(strings.size())};
}

/// Floats are looked up by their bits, with one zero and one NaN. No other float has this key.
constexpr int64_t nanKey = -1;

int64_t keyOf(double value) {
  return std::isnan(value) ? nanKey : std::bit_cast<int64_t>(value == 0 ? 0.0 : value);
}

Tensor keysOf(const Tensor &x) {
  if (!isFloat(x.type()))
    return x.type() == String ? x : cast(x, I64);
  return where(isNan(x), nanKey, where(equal(x, 0), 0, bitcast(cast(x, F64), I64)));
}

} // namespace

List listOf(Graph &graph, ArrayRef<StringRef> strings) {
  return List::ofStrings(graph.tensorType(String, Dim(strings.size())), strings);
}

List optionalList(Graph &graph, Operation *op, ArrayRef<StringRef> names) {
  auto numbers = [&](ElementType type, auto array) {
    return List::of(graph.tensorType(type, Dim(array.size())), array.asArrayRef());
  };
  for (StringRef name : names) {
    Attribute attribute = op->getAttr(name);
    if (!attribute)
      continue;
    List list =
        llvm::TypeSwitch<Attribute, List>(attribute)
            .Case([&](DenseI64ArrayAttr array) { return numbers(I64, array); })
            .Case([&](DenseF32ArrayAttr array) { return numbers(F32, array); })
            .Case([&](ArrayAttr array) { return listOf(graph, onnx::stringsOf(array)); })
            .Case([&](List tensor) {
              return List::get(tensor.getType().withShape(Dim(tensor.size())), tensor.getBlob());
            });
    if (list.size() > 0)
      return list;
  }
  return {};
}

List requiredList(Graph &graph, Operation *op, ArrayRef<StringRef> names) {
  List list = optionalList(graph, op, names);
  requireSupported(bool(list), "the attribute ", llvm::join(names, " or "), " must have elements");
  return list;
}

Tensor callOnElements(StringRef kernel, ArrayRef<Tensor> inputs, ElementType type) {
  Graph &graph = inputs[0].graph();
  return graph.call(kernel, inputs, graph.tensorType(type, inputs[0].shape()))[0];
}

Tensors dictionaryOf(Graph &graph, ArrayRef<StringRef> keys) {
  List list = listOf(graph, keys);
  // A small table can afford to be so sparse that a search seldom takes a second step.
  std::vector<int32_t> slots(
      llvm::NextPowerOf2(std::max(2 * keys.size(), std::min<size_t>(8 * keys.size(), 8191))), -1);
  rt::Dictionary dictionary{slots, {list.getBytes().data(), list.size()}};
  for (auto [position, key] : llvm::enumerate(keys))
    slots[dictionary.slotOf(key)] = static_cast<int32_t>(position);
  Tensors inputs{graph.constant<int32_t>(I32, Dim(slots.size()), slots)};
  inputs.append(stringTableOf(graph, list));
  return inputs;
}

Tensor positionsIn(List keys, const Tensor &x) {
  Graph &graph = x.graph();
  ElementType type = keys.getType().getElement();
  requireSupported((type == String) == (x.type() == String) && isFloat(type) == isFloat(x.type()),
                   "cannot look ", x, " up among keys of type ", type);
  std::vector<int64_t> numbers(keys.size());
  std::vector<StringRef> bytes;
  for (auto [index, number] : llvm::enumerate(numbers)) {
    auto at = static_cast<int64_t>(index);
    if (type != String)
      number = isFloat(type) ? keyOf(keys.getFloat(at)) : keys.getInteger(at);
    bytes.push_back(type == String ? keys.getString(at) : StringRef(rt::bytesOf(number)));
  }
  Tensors inputs{keysOf(x)};
  inputs.append(dictionaryOf(graph, bytes));
  return callOnElements("look_up", inputs, I64);
}

Tensor pick(List values, const Tensor &positions) {
  Graph &graph = positions.graph();
  if (values.getType().getElement() == String) {
    Tensors table = stringTableOf(graph, values);
    return callOnElements("string_pick", {positions, table[0], table[1]}, String);
  }
  Tensor table = graph.constant(values);
  return graph.compute(positions.shape(),
                       [&](const Dims &index) { return table.atOr({positions.at(index)}, 0); });
}

} // namespace nicolo
