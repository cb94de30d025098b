// Convolution and matrix product as sums of products, for every type and shape.
#include "core/Windows.h"

#include "core/Graph.h"

using namespace mlir;

namespace nicolo {

Tensor convolve(const Tensor &x, const Tensor &filter, const Window &window, int64_t groups) {
  size_t rank = window.rank();
  Dim inner = filter.dim(-2), outputs = filter.dim(-1), perGroup = floorDiv(outputs, groups);
  Dims shape = join(x.dim(0), window.output, window.size, inner, outputs);
  Tensor terms = x.graph().compute(shape, [&](const Dims &index) {
    ArrayRef<Dim> at = ArrayRef(index).slice(1, rank), rest = ArrayRef(index).drop_front(1 + rank);
    Dim channel = (groups == 1 ? 0 : floorDiv(rest.back(), perGroup) * inner) + rest[rank];
    return x.atOr(join(index[0], window.source(at, rest), channel), 0) * filter.at(Dims(rest));
  });
  Axes summed = llvm::to_vector(llvm::seq<int64_t>(1 + rank, 2 + 2 * rank));
  return squeeze(sum(terms, summed), summed);
}

Tensor contract(const Tensor &a, const Tensor &b) {
  return squeeze(sum(unsqueeze(a, -1) * unsqueeze(b, -3), -2), -2);
}

} // namespace nicolo
