// Evaluates the shapes in a manifest's entry, such as `x[:-1], 2 * k`, to symbolic dimensions.
#include "ops/CustomKernels.h"
#include "ops/CustomNodes.h"
#include "schema/Scanner.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Every expression is a list of dimensions. Arithmetic takes lists of one.
class ShapeEvaluator : schema::Scanner {
public:
  ShapeEvaluator(Builder &b, const CustomKernel &kernel, const onnx::Node &node, StringRef text)
      : Scanner(text, (kernel.entry.where + ": in the shape '" + text + "'").str()), b(b),
        node(node) {}

  Dims evaluate() {
    Dims shape;
    do {
      if (accept("?"))
        shape.push_back(Dim::unknown());
      else
        for (const Dim &dim : sum())
          shape.push_back(b.extent(dim));
    } while (accept(","));
    expectEnd();
    return shape;
  }

private:
  Dim one(const Dims &dims) const {
    if (dims.size() != 1)
      fail("expected one number, and got " + Twine(dims.size()) + "; pick one, as in x[0]");
    return dims.front();
  }

  Dims sum() {
    Dims value = term();
    while (sees("+") || sees("-")) {
      int sign = sees("+") ? 1 : -1;
      expect(sign > 0 ? "+" : "-");
      value = {one(value) + one(term()) * sign};
    }
    return value;
  }

  Dims term() {
    Dims value = factor();
    while (true) {
      if (accept("*")) {
        value = {one(value) * one(factor())};
      } else if (accept("/")) {
        Dim divisor = one(factor());
        b.require(1 - equal(divisor, 0), "a shape divides by zero");
        value = {floorDiv(one(value), divisor)};
      } else {
        return value;
      }
    }
  }

  Dims factor() {
    llvm::SaveAndRestore nested(depth, depth + 1);
    if (depth > 100)
      fail("it is nested too deeply");
    if (accept("-"))
      return {-one(factor())};
    Dims value = primary();
    return accept("[") ? subscript(value) : value;
  }

  Dims primary() {
    if (accept("(")) {
      Dims value = sum();
      expect(")");
      return value;
    }
    StringRef name = word();
    if (name.empty())
      expected("a name or a number");
    if (int64_t number = 0; !name.getAsInteger(10, number))
      return {number};
    if (accept("("))
      return call(name);
    Attribute attribute = node.attributes.get(name);
    if (auto integer = dyn_cast_or_null<IntegerAttr>(attribute))
      return {integer.getInt()};
    if (auto integers = dyn_cast_or_null<DenseI64ArrayAttr>(attribute))
      return Dims(integers.asArrayRef().begin(), integers.asArrayRef().end());
    return Dims(input(name).shape());
  }

  Tensor input(StringRef name) {
    std::vector<StringRef> names;
    for (auto [parameter, value] : llvm::zip(node.form->inputs, node.inputs)) {
      if (value && parameter.name == name)
        return b[value];
      if (value)
        names.push_back(parameter.name);
    }
    fail("the node has no input or integer attribute '" + name + "'; its inputs are " +
         llvm::join(names, ", "));
  }

  Dims call(StringRef function) {
    if (function == "values") {
      Tensor x = input(word());
      expect(")");
      if (!isInteger(x.type()))
        fail("values() takes an input of integers");
      return b.dims(x);
    }
    if (!llvm::is_contained({"broadcast", "product", "min", "max"}, function))
      fail("unknown function '" + function +
           "'; there are broadcast, values, product, min and max");
    Dims all;
    list(")", [&] {
      Dims next = sum();
      if (function == "broadcast")
        all = broadcastShape(b, all, next);
      else
        all.append(next);
    });
    if (function == "broadcast")
      return all;
    if (function == "product")
      return {product(all)};
    if (all.empty())
      fail(function + "() of nothing");
    Dim best = all.front();
    for (const Dim &dim : all)
      best = function == "min" ? min(best, dim) : max(best, dim);
    return {best};
  }

  /// As in Python: `[i]` or `[begin:end]`, counted from the end if negative.
  Dims subscript(const Dims &value) {
    auto size = static_cast<int64_t>(value.size());
    auto position = [&] {
      std::optional<int64_t> at = one(sum()).constant();
      if (!at)
        fail("an index must be known when compiling");
      return *at < 0 ? *at + size : *at;
    };
    int64_t begin = sees(":") ? 0 : position(), end = begin + 1;
    if (accept(":"))
      end = sees("]") ? size : position();
    else if (begin < 0 || begin >= size)
      fail("an index is out of range for rank " + Twine(size));
    expect("]");
    begin = std::clamp<int64_t>(begin, 0, size);
    return Dims(value.begin() + begin, value.begin() + std::clamp(end, begin, size));
  }

  Builder &b;
  const onnx::Node &node;
  int depth = 0;
};

} // namespace

std::optional<Dims> evaluateShape(Builder &b, const CustomKernel &kernel, const onnx::Node &node,
                                  ArrayRef<std::string> parts) {
  if (parts.size() == 1 && parts.front() == "*")
    return std::nullopt;
  Dims shape;
  for (const std::string &part : parts)
    shape.append(ShapeEvaluator(b, kernel, node, part).evaluate());
  return shape;
}

} // namespace nicolo
