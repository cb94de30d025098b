// Tensors, and the functions from which operators are written. Each call adds core ops to the
// tensor's Graph, folds what it can, and checks what it cannot prove.
#pragma once

#include "core/Ops.h"

#include <variant>

namespace nicolo {

class Graph;
class Operand;
using Axes = llvm::SmallVector<int64_t>;

class Tensor {
public:
  /// Stands for an optional input or output that is left out.
  Tensor() = default;
  Tensor(Graph &graph, mlir::Value value) : owner(&graph), defined(value) {}
  explicit operator bool() const { return bool(defined); }

  Graph &graph() const { return *owner; }
  /// Both show the dimensions in the light of all that the graph has checked so far.
  mlir::Value value() const;
  llvm::ArrayRef<Dim> shape() const { return shapeOf(value()); }

  ElementType type() const { return elementOf(defined); }
  int64_t rank() const { return typeOf(defined).getRank(); }
  Dim size() const { return product(shape()); }
  /// Axes may count from the end. One that is out of range is an Error.
  int64_t axis(int64_t axis) const;
  Dim dim(int64_t at) const { return shape()[axis(at)]; }

  /// One element, in the body of a compute or scatter. Each position is a Dim or an integer scalar,
  /// and must be in range: pass one that comes from data through checkedIndex.
  Tensor at(llvm::ArrayRef<Operand> index) const;
  Tensor at(const Dims &index) const;
  /// One element, or `fill` if the index is out of range.
  Tensor atOr(llvm::ArrayRef<Operand> index, const Operand &fill) const;
  Tensor atOr(const Dims &index, const Operand &fill) const;

private:
  Graph *owner = nullptr;
  mlir::Value defined;
};

using Tensors = llvm::SmallVector<Tensor, 4>;

/// A tensor, or a number that takes the type of the tensors beside it.
class Operand {
public:
  Operand(Tensor tensor) : held(tensor) {}
  Operand(Dim dim) : held(std::move(dim)) {}
  template <std::integral T> Operand(T value) : held(Dim(value)) {}
  template <std::floating_point T> Operand(T value) : held(static_cast<double>(value)) {}

  const Tensor *tensor() const { return std::get_if<Tensor>(&held); }
  const Dim *dim() const { return std::get_if<Dim>(&held); }
  /// A tensor stays as it is.
  Tensor as(Graph &graph, ElementType type) const;

private:
  std::variant<Tensor, Dim, double> held;
};

/// An index in which some positions come from data.
using Index = llvm::SmallVector<Operand, 4>;

int64_t normalizeAxis(int64_t axis, int64_t rank);
/// Counts axes from the front and sorts them. A repeated one is an Error.
Axes normalizeAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);

//===--- Elementwise ---===//

/// The type that arithmetic on `type` runs in and gives: f32 for narrower floats, and 8 bits for
/// narrower integers. Lowering narrows an operator's results again.
ElementType arithmeticType(ElementType type);
Tensor widen(const Tensor &x);

/// Applies `fn` with NumPy's broadcasting.
Tensor map(Fn fn, llvm::ArrayRef<Operand> operands);
/// Between any two numeric types or bool. Floats round to nearest even and do not saturate.
Tensor cast(const Tensor &x, ElementType type);
Tensor bitcast(const Tensor &x, ElementType type);
Tensor where(const Tensor &condition, const Operand &a, const Operand &b);
/// `position` as an i64 in [0, extent), counted from the end if negative. Others fail the run.
Tensor checkedIndex(const Tensor &position, const Dim &extent);

template <typename... Ts>
concept SomeTensor = (std::same_as<Ts, Tensor> || ...) && (std::convertible_to<Ts, Operand> && ...);

#define NICOLO_BINARY(name, fn, first, second)                                                     \
  template <typename A, typename B>                                                                \
    requires SomeTensor<A, B>                                                                      \
  Tensor name(const A &a, const B &b) {                                                            \
    return map(Fn::fn, {first, second});                                                           \
  }
NICOLO_BINARY(operator+, Add, a, b)
NICOLO_BINARY(operator-, Sub, a, b)
NICOLO_BINARY(operator*, Mul, a, b)
NICOLO_BINARY(operator/, Div, a, b)
NICOLO_BINARY(operator%, Rem, a, b)
NICOLO_BINARY(operator&, BitAnd, a, b)
NICOLO_BINARY(operator|, BitOr, a, b)
NICOLO_BINARY(operator^, BitXor, a, b)
NICOLO_BINARY(operator<<, ShiftLeft, a, b)
NICOLO_BINARY(operator>>, ShiftRight, a, b)
NICOLO_BINARY(operator<, Less, a, b)
NICOLO_BINARY(operator<=, LessEqual, a, b)
NICOLO_BINARY(operator>, Less, b, a)
NICOLO_BINARY(operator>=, LessEqual, b, a)
NICOLO_BINARY(equal, Equal, a, b)
NICOLO_BINARY(min, Min, a, b)
NICOLO_BINARY(max, Max, a, b)
NICOLO_BINARY(pow, Pow, a, b)
#undef NICOLO_BINARY

#define NICOLO_UNARY(name, fn)                                                                     \
  inline Tensor name(const Tensor &x) { return map(Fn::fn, {x}); }
NICOLO_UNARY(operator-, Neg)
NICOLO_UNARY(abs, Abs)
NICOLO_UNARY(floor, Floor)
NICOLO_UNARY(ceil, Ceil)
NICOLO_UNARY(round, Round)
NICOLO_UNARY(trunc, Trunc)
NICOLO_UNARY(sqrt, Sqrt)
NICOLO_UNARY(exp, Exp)
NICOLO_UNARY(expm1, Expm1)
NICOLO_UNARY(log, Log)
NICOLO_UNARY(log1p, Log1p)
NICOLO_UNARY(erf, Erf)
NICOLO_UNARY(sigmoid, Sigmoid)
NICOLO_UNARY(sin, Sin)
NICOLO_UNARY(cos, Cos)
NICOLO_UNARY(tanh, Tanh)
#undef NICOLO_UNARY

/// Flips every bit, which for bool is "not".
inline Tensor operator~(const Tensor &x) { return x ^ -1; }
inline Tensor isNan(const Tensor &x) { return ~equal(x, x); }
inline Tensor clamp(const Tensor &x, const Operand &low, const Operand &high) {
  return min(max(x, low), high);
}

//===--- Views ---===//

/// Checks that the number of elements stays the same.
Tensor reshape(const Tensor &x, llvm::ArrayRef<Dim> shape);
Tensor flatten(const Tensor &x);
/// Adds or removes axes of extent 1. Those of `unsqueeze` count in the result.
Tensor unsqueeze(const Tensor &x, llvm::ArrayRef<int64_t> axes);
Tensor squeeze(const Tensor &x, llvm::ArrayRef<int64_t> axes);
/// Adds leading axes of extent 1.
Tensor withRank(const Tensor &x, int64_t rank);
Tensor transpose(const Tensor &x, llvm::ArrayRef<int64_t> order);
Tensor moveAxis(const Tensor &x, int64_t from, int64_t to);
/// Broadcasts to exactly `shape`.
Tensor expand(const Tensor &x, llvm::ArrayRef<Dim> shape);
/// Checks that the two fit, and gives the shape of their broadcast.
Dims broadcastShape(Graph &graph, llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b);
/// The caller makes sure that the slice lies within `x`.
Tensor slice(const Tensor &x, int64_t axis, const Dim &start, const Dim &count,
             const Dim &step = 1);
/// Negative amounts crop.
Tensor pad(const Tensor &x, llvm::ArrayRef<Dim> before, llvm::ArrayRef<Dim> after,
           const Operand &fill);
Tensor concat(llvm::ArrayRef<Tensor> parts, int64_t axis);
/// ONNX's Gather: `axis` is replaced by the axes of `positions`, which are checked.
Tensor take(const Tensor &x, const Tensor &positions, int64_t axis);

//===--- Reductions ---===//

/// `fn` is Add, Mul, Min or Max. The reduced axes stay, with extent 1.
Tensor reduce(Fn fn, const Tensor &x, llvm::ArrayRef<int64_t> axes);
inline Tensor sum(const Tensor &x, llvm::ArrayRef<int64_t> axes) {
  return reduce(Fn::Add, x, axes);
}
Tensor mean(const Tensor &x, llvm::ArrayRef<int64_t> axes);
Tensor scan(Fn fn, const Tensor &x, int64_t axis);

//===--- Scatter ---===//

struct Update {
  Index position;
  Tensor value;
};

/// `into`, updated once for each index of `domain`, in order. `fn` combines the value with the one
/// that is there, and Select replaces it. A position out of range is skipped.
Tensor scatter(Fn fn, const Tensor &into, llvm::ArrayRef<Dim> domain,
               llvm::function_ref<Update(const Dims &)> update);

} // namespace nicolo
