// Builds core ops in graph order, and keeps what the checks so far have shown about dimensions.
#pragma once

#include "core/Error.h"
#include "core/Tensor.h"

namespace nicolo {

/// The text of a check, in which dimensions are filled in when their values are known.
class Message {
public:
  template <typename... Parts> explicit Message(const Parts &...parts) { (add(parts), ...); }

  std::string format; ///< with {} for each value
  Dims values;
  std::string symbolic; ///< with the values as expressions

private:
  void add(llvm::StringRef text);
  void add(const char *text) { add(llvm::StringRef(text)); }
  void add(const std::string &text) { add(llvm::StringRef(text)); }
  void add(const Dim &dim);
  template <std::integral T> void add(T value) { add(Dim(value)); }
  void add(llvm::ArrayRef<Dim> shape);
  void add(ElementType type) { add(nameOf(type)); }
  void add(const Tensor &tensor);
};

class Graph {
public:
  /// A dimension with more atoms gets a symbol of its own.
  static constexpr int64_t mostAtoms = 48;

  /// Where ops go, and what is known there. Facts learned in a region stay in its scope.
  struct Scope {
    mlir::OpBuilder::InsertPoint point;
    DimMap<Dim> equalities;
    llvm::DenseMap<mlir::Value, mlir::Value> assumed;
    llvm::DenseMap<mlir::Value, Dims> read;
  };

  /// Adds ops before `anchor`, at its location. Such a graph cannot define symbols.
  explicit Graph(mlir::Operation *anchor);
  Graph(mlir::Block *block, mlir::Location location);

  mlir::MLIRContext *context() const { return location.getContext(); }
  Tensor operator()(mlir::Value value) { return {*this, value}; }

  //===--- Sources ---===//

  Tensor constant(core::WeightAttr weight);
  template <typename T>
  Tensor constant(ElementType type, llvm::ArrayRef<Dim> shape, llvm::ArrayRef<T> values) {
    return constant(core::WeightAttr::of(tensorType(type, shape), values));
  }
  Tensor vector(llvm::ArrayRef<float> values);
  Tensor vector(llvm::ArrayRef<int64_t> values);
  Tensor vector(llvm::ArrayRef<Dim> values);
  Tensor vector(llvm::ArrayRef<llvm::StringRef> values);
  Tensor scalar(const Operand &value, ElementType type = ElementType::I64);
  Tensor full(llvm::ArrayRef<Dim> shape, const Operand &value, ElementType type);
  /// The i64 position along `axis`, in a tensor that broadcasts along the other axes of its rank.
  Tensor iota(const Dim &extent, int64_t axis = 0, int64_t rank = 1);

  /// A tensor from a function that gives the scalar at an index. The function may use any tensor
  /// function on scalars, and reads other tensors with Tensor::at. Summing over axes of the result
  /// is the way to write a loop: fusion does not store the terms.
  Tensor compute(llvm::ArrayRef<Dim> shape, llvm::function_ref<Tensor(const Dims &)> element);

  //===--- From tensors to dimensions ---===//

  /// The elements of a small tensor of integers or bools. Those unknown until run time get symbols.
  Dims dims(const Tensor &x);
  Dim dim(const Tensor &x);
  /// The elements, if all are known when compiling.
  static std::optional<Axes> constantIntegers(const Tensor &x);
  static std::optional<llvm::SmallVector<double>> constantFloats(const Tensor &x);
  /// Checks that `value` can be a dimension, and returns it in a form that is simple to work with.
  Dim extent(const Dim &value);
  Dims extents(const Tensor &x);

  //===--- Checks ---===//

  /// Fails with the message's parts (text, numbers, Dims, shapes, tensors) if `condition` is 0: at
  /// once if that is certain, and else at run time. Later ops may rely on the condition.
  template <typename... Parts> void require(const Dim &condition, const Parts &...parts) {
    if (Dim resolved = resolve(condition); resolved != 1)
      check(resolved, Message(parts...));
  }
  template <typename... Parts>
  void requireShape(const Tensor &x, llvm::ArrayRef<Dim> shape, const Parts &...parts) {
    require(x.rank() == int64_t(shape.size()), parts..., " must have shape ", shape, ", not ", x);
    for (auto [axis, wanted] : llvm::enumerate(shape))
      require(equal(x.shape()[axis], wanted), parts..., " must have shape ", shape, ", not ", x);
  }
  template <typename... Parts> [[noreturn]] static void fail(const Parts &...parts) {
    throw Error(Message(parts...).symbolic);
  }
  /// Takes `condition` as true from here on, without a check.
  void assume(const Dim &condition);
  Dim resolve(const Dim &dim) const;
  mlir::Value resolve(mlir::Value tensor);

  //===--- The heap ---===//

  mlir::Value box(const Tensor &x);
  /// The tensor in a box. Each unknown dimension in the box's type gets a new symbol.
  Tensor unbox(mlir::Value box);
  /// The same for a heap value that is known to hold a tensor of this type.
  Tensor unbox(mlir::Value value, core::TensorType type);
  mlir::Type boxType(ElementType type, llvm::ArrayRef<Dim> shape) const;
  /// Calls the runtime's nicolo_kernel_NAME. The types of its results are promises that it keeps.
  mlir::ResultRange call(llvm::StringRef kernel, mlir::ValueRange inputs, mlir::TypeRange results);
  Tensors call(llvm::StringRef kernel, llvm::ArrayRef<Tensor> inputs,
               llvm::ArrayRef<core::TensorType> results);

  //===--- Raw ops ---===//

  core::TensorType tensorType(ElementType type, llvm::ArrayRef<Dim> shape) const {
    return core::TensorType::get(context(), type, shape);
  }
  core::DimsAttr attribute(llvm::ArrayRef<Dim> dims) const {
    return core::DimsAttr::get(context(), Dims(dims));
  }
  template <typename Op, typename... Arguments> Op create(Arguments &&...arguments) {
    return llvm::cast<Op>(place(Op::create(detached, location, arguments...)));
  }
  /// Creates an op with one tensor result, or the constant that it comes to.
  template <typename Op, typename... Arguments>
  Tensor emit(ElementType type, llvm::ArrayRef<Dim> shape, Arguments &&...arguments) {
    return fold(create<Op>(tensorType(type, shape), arguments...));
  }
  /// Fills the body of a compute or scatter with the scalars that `yields` makes for an index.
  void buildBody(mlir::Operation *op, size_t rank,
                 llvm::function_ref<Tensors(const Dims &)> yields);
  Dim newSymbol(AtomKind kind);
  int64_t symbolCount() const { return nextSymbol.value_or(0); }

  /// A scope at the end of `block`, which starts with the present scope's facts.
  Scope nested(mlir::Block *block) const;

  Scope scope;
  mlir::Location location;

private:
  void check(const Dim &condition, const Message &message);
  void unify(const Dim &a, const Dim &b);
  mlir::Operation *place(mlir::Operation *op);
  Tensor fold(mlir::Operation *op);

  mlir::OpBuilder detached;
  mlir::Block *body = nullptr; ///< of the compute or scatter that is being built
  std::optional<int64_t> nextSymbol;
};

} // namespace nicolo
