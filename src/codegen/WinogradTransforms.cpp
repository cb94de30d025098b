// Emits the transforms with the sums that symmetric points share.
#include "codegen/WinogradTransforms.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace nicolo {

/// The sum of every `step`th value from `first` times its coefficient.
static Value combine(Emitter &e, ArrayRef<double> coefficients, ArrayRef<Value> values,
                     size_t first = 0, size_t step = 1) {
  SmallVector<size_t> terms;
  for (size_t n = first; n < values.size(); n += step)
    if (coefficients[n] != 0)
      terms.insert(coefficients[n] == 1 ? terms.begin() : terms.end(), n);
  Value sum;
  for (size_t n : terms) {
    Value factor = e.real(values[n].getType(), coefficients[n]);
    if (coefficients[n] == 1)
      sum = sum ? e.make<arith::AddFOp>(sum, values[n]) : values[n];
    else
      sum = sum ? Value(e.make<math::FmaOp>(factor, values[n], sum))
                : e.make<arith::MulFOp>(factor, values[n]);
  }
  return sum;
}

/// The rows for p and -p share their even and their odd terms.
Values transformInputs(Emitter &e, const WinogradAxis &axis, ArrayRef<Value> inputs) {
  Values points{combine(e, axis.input.front(), inputs)};
  for (size_t row = 1; row + 1 < inputs.size(); row += 2) {
    Value even = combine(e, axis.input[row], inputs, 0, 2);
    auto odd = axis.input[row];
    double scale = odd[inputs.size() - 3]; // taken out, so that one term needs no multiplication
    for (double &coefficient : odd)
      coefficient /= scale;
    Value rest = combine(e, odd, inputs, 1, 2);
    points.append({combine(e, {1, scale}, {even, rest}), combine(e, {1, -scale}, {even, rest})});
  }
  if (inputs.size() > 1)
    points.push_back(combine(e, axis.input.back(), inputs));
  return points;
}

/// Even powers need the sum of the values at p and -p, and odd powers their difference.
Values transformOutputs(Emitter &e, const WinogradAxis &axis, ArrayRef<Value> points) {
  Values pairs(points);
  for (size_t n = 1; n + 1 < points.size(); n += 2) {
    pairs[n] = e.make<arith::AddFOp>(points[n], points[n + 1]);
    pairs[n + 1] = e.make<arith::SubFOp>(points[n], points[n + 1]);
  }
  return llvm::map_to_vector(llvm::enumerate(axis.output), [&](auto row) {
    auto coefficients = row.value();
    for (size_t n = 1; n + 1 < points.size(); n += 2) {
      coefficients[n + 1] = row.index() % 2 ? coefficients[n] : 0;
      coefficients[n] = row.index() % 2 ? 0 : coefficients[n];
    }
    return combine(e, coefficients, pairs);
  });
}

} // namespace nicolo
