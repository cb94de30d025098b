// Einsum, as a chain of matrix products from left to right.
#include "ops/Builder.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// A letter's code, or for an axis under the ellipsis its negative place from the ellipsis's end.
using Labels = Axes;

struct Factor {
  Tensor tensor;
  Labels labels;

  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  Dims extents(const Labels &chosen) const {
    return llvm::map_to_vector<4>(chosen, [&](int64_t label) { return tensor.dim(axisOf(label)); });
  }
  Tensor arranged(const Labels &order) const {
    return transpose(tensor,
                     llvm::map_to_vector(order, [&](int64_t label) { return axisOf(label); }));
  }
};

template <typename... Parts> Labels joined(const Parts &...parts) {
  Labels all;
  (all.append(parts), ...);
  return all;
}

Labels among(Labels labels, const Labels &others, bool wanted = true) {
  llvm::erase_if(labels,
                 [&](int64_t label) { return llvm::is_contained(others, label) != wanted; });
  return labels;
}
Labels without(const Labels &labels, const Labels &others) { return among(labels, others, false); }

Labels parse(StringRef term, int64_t ellipsisRank) {
  auto [front, back] = term.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha))
    Graph::fail("'", term, "' is not a term of an equation");
  Labels labels(front.begin(), front.end());
  if (term.contains("..."))
    llvm::append_range(labels, llvm::seq<int64_t>(-ellipsisRank, 0));
  llvm::append_range(labels, back);
  return labels;
}

/// Takes the diagonal wherever a label repeats.
Factor factorOf(Builder &b, const Tensor &x, StringRef term) {
  int64_t letters = llvm::count_if(term, llvm::isAlpha);
  Factor given{x, parse(term, std::max<int64_t>(x.rank() - letters, 0))}, diagonal;
  b.require(std::ssize(given.labels) == x.rank(), "the term '", term, "' does not fit ", x);
  for (auto [axis, label] : llvm::enumerate(given.labels)) {
    if (!llvm::is_contained(diagonal.labels, label))
      diagonal.labels.push_back(label);
    b.require(equal(x.shape()[axis], x.dim(given.axisOf(label))), "the term '", term,
              "' does not fit ", x);
  }
  if (diagonal.labels == given.labels)
    return given;
  diagonal.tensor = b.compute(given.extents(diagonal.labels), [&](const Dims &index) {
    return x.at(Dims(llvm::map_to_vector<4>(
        given.labels, [&](int64_t label) { return index[diagonal.axisOf(label)]; })));
  });
  return diagonal;
}

Factor summedTo(const Factor &x, const Labels &kept) {
  Axes axes =
      llvm::map_to_vector(without(x.labels, kept), [&](int64_t label) { return x.axisOf(label); });
  return axes.empty() ? x : Factor{squeeze(sum(x.tensor, axes), axes), among(x.labels, kept)};
}

Factor multiplied(Builder &b, Factor x, Factor y, const Labels &kept) {
  x = summedTo(x, joined(kept, y.labels));
  y = summedTo(y, joined(kept, x.labels));
  Labels shared = among(x.labels, y.labels), batch = among(shared, kept);
  Labels inner = without(shared, kept), rows = without(x.labels, shared);
  Labels columns = without(y.labels, shared);
  Dims depth = broadcastShape(b, x.extents(inner), y.extents(inner));
  Dims height = x.extents(rows), width = y.extents(columns);
  auto matrices = [&](const Factor &f, const Labels &order, const Dims &down, const Dims &across) {
    Dims outer = f.extents(batch);
    return reshape(expand(f.arranged(order), join(outer, down, across)),
                   join(outer, product(down), product(across)));
  };
  Tensor left = widen(matrices(x, joined(batch, rows, inner), height, depth));
  Tensor right = matrices(y, joined(batch, inner, columns), depth, width);
  Tensor result =
      inner.empty() || !isFloat(left.type()) ? contract(left, right) : b.matmul(left, widen(right));
  return {reshape(result, join(result.shape().drop_back(2), height, width)),
          joined(batch, rows, columns)};
}

/// The labels after the arrow, or else the ellipsis and the letters that appear once.
Labels outputOf(StringRef equation, Labels used) {
  llvm::sort(used);
  if (!equation.contains("->")) {
    Labels once = llvm::filter_to_vector(
        used, [&](int64_t label) { return label < 0 || llvm::count(used, label) == 1; });
    once.erase(llvm::unique(once), once.end());
    return once;
  }
  Labels output =
      parse(equation.split("->").second, used.empty() ? 0 : std::max<int64_t>(-used.front(), 0));
  for (int64_t label : output)
    if (llvm::count(output, label) > 1 || !llvm::is_contained(used, label))
      Graph::fail("the output of '", equation, "' must be distinct letters of its inputs");
  return output;
}

} // namespace

Results einsum(Builder &b, onnx::EinsumOp op) {
  std::string equation = op.getEquation().str();
  std::erase(equation, ' ');
  Tensors inputs = b[op.getInputs()];
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  b.require(terms.size() == inputs.size(), "the equation '", equation, "' does not have ",
            inputs.size(), " inputs");
  SmallVector<Factor> factors;
  Labels used;
  for (auto [input, term] : llvm::zip(inputs, terms)) {
    factors.push_back(factorOf(b, input, term));
    used.append(
        parse(term, llvm::count_if(factors.back().labels, [](int64_t l) { return l < 0; })));
  }
  Labels output = outputOf(equation, used);

  Factor result = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels kept = output;
    for (const Factor &later : ArrayRef(factors).drop_front(next + 1))
      kept.append(later.labels);
    result = multiplied(b, result, factors[next], kept);
  }
  return summedTo(result, output).arranged(output);
}

} // namespace nicolo::ops
