// Writes one function in the arith, vector, scf and LLVM dialects. Indices stay symbolic until
// they are used, and are then computed once, in the outermost loop that can.
#pragma once

#include "codegen/Target.h"
#include "core/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace nicolo {

using Values = llvm::SmallVector<mlir::Value>;

/// Within a vector loop, each lane has its own value of one variable. What depends on that is a
/// vector, and all else stays scalar.
struct Lanes {
  Dim variable;
  Dim first; ///< the variable's value in lane 0
  int64_t count = 1;
  mlir::Value mask; ///< null if every lane is active
  /// Whether any lane is, if a range test may have left none. What the lanes share may then lie
  /// outside its tensor too.
  mlir::Value any{};
};

/// Lanes that lie at most this far apart are loaded as one wide vector, and not gathered.
constexpr int64_t mostSpacing = 4;

class Emitter {
public:
  /// Starts a function that returns nothing. `parameters` has a letter for each: p for a pointer,
  /// i for an i64.
  Emitter(mlir::ModuleOp module, llvm::StringRef name, llvm::StringRef parameters,
          const Target &target);

  template <typename Op, typename... Arguments> Op make(Arguments &&...arguments) {
    return Op::create(builder, builder.getUnknownLoc(), std::forward<Arguments>(arguments)...);
  }
  mlir::Value parameter(unsigned number) { return function.getArgument(number); }

  //===--- Types and constants ---===//

  /// How an element is held in a register: bool as i1, and the floats below f32 as their bits.
  mlir::Type typeOf(ElementType type);
  mlir::Type pointerType() { return mlir::LLVM::LLVMPointerType::get(builder.getContext()); }
  /// `element`, as a vector if `like` is one.
  static mlir::Type shapedLike(mlir::Type element, mlir::Value like);
  /// A constant of a scalar or vector type.
  mlir::Value constant(mlir::Type type, int64_t value);
  mlir::Value real(mlir::Type type, double value);
  /// Broadcasts a scalar to `count` lanes, and leaves a vector as it is.
  mlir::Value splat(mlir::Value value, int64_t count);
  /// `count` lanes of a vector from `first`, and the inverse for equal parts, of a power of two.
  mlir::Value part(mlir::Value vector, int64_t first, int64_t count);
  mlir::Value joined(llvm::ArrayRef<mlir::Value> parts);

  //===--- Indices ---===//

  void bind(const Dim &symbol, mlir::Value value);
  /// A new symbol for an i64 or a vector of them.
  Dim name(mlir::Value value, Range range = {0, maxExtent});
  /// A symbol for a scalar that is never negative, to keep the expressions that use it short.
  Dim name(const Dim &dim, Range range = {0, maxExtent});
  /// The same for one that is below `extent`, which indices into an axis simplify by.
  Dim below(const Dim &dim, const Dim &extent);
  mlir::Value value(const Dim &dim);
  /// Whether `dim` is not 0, as an i1.
  mlir::Value condition(const Dim &dim);
  /// Whether `dim` differs between lanes.
  bool varies(const Dim &dim) const;
  /// The outermost scope in which `dim` can be computed.
  size_t depthOf(const Dim &dim) const { return levelOf(dim) / 2; }

  //===--- Control flow ---===//

  using Body = llvm::function_ref<Values(mlir::ValueRange carried)>;
  /// Binds `variable` in the body, which gives the values for the next round.
  Values loop(const Dim &variable, const Dim &begin, const Dim &end, int64_t step,
              mlir::ValueRange carried, Body body);
  void loop(const Dim &begin, const Dim &end, llvm::function_ref<void(const Dim &)> body);
  /// A loop over `count` values at a time. `isWhole` says that no lanes are left over.
  Values vectorLoop(const Dim &variable, const Dim &begin, const Dim &end, int64_t count,
                    bool isWhole, mlir::ValueRange carried, Body body);
  /// One round of such a loop, with the first `active` lanes on.
  void inLanes(const Dim &variable, const Dim &first, int64_t count, const Dim &active,
               llvm::function_ref<void()> body);
  /// One round of a plain loop.
  void round(const Dim &variable, const Dim &position, llvm::function_ref<void()> body);
  /// Loops over the variables in `index`, the last of them `count` at a time.
  Values loops(llvm::ArrayRef<Dim> index, int64_t count, mlir::ValueRange carried, Body body);
  Values branch(mlir::Value condition, mlir::TypeRange results, llvm::function_ref<Values()> then,
                llvm::function_ref<Values()> otherwise);
  void when(mlir::Value condition, llvm::function_ref<void()> then);
  /// Runs `body` with the lanes outside `mask` inactive as well.
  void masked(mlir::Value mask, llvm::function_ref<void()> body);
  /// Runs `body` at the end of a block of `owner`, in a scope of its own.
  void within(mlir::Operation *owner, mlir::Block *block, llvm::function_ref<void()> body);
  /// Runs `body` just before the loops that are deeper than `depth`.
  void hoisted(size_t depth, llvm::function_ref<void()> body);

  const Lanes &lanes() const { return scopes.back().lanes; }
  size_t depth() const { return scopes.size() - 1; }
  /// The depth of the innermost branch or mask: nothing that reads memory may leave it.
  size_t guardDepth() const { return scopes.back().guardDepth; }

  /// Remembers values for as long as the present scope lasts.
  mlir::Value recall(mlir::Value tensor, llvm::ArrayRef<Dim> index) const;
  void remember(mlir::Value tensor, llvm::ArrayRef<Dim> index, mlir::Value value);

  //===--- Memory and calls ---===//

  mlir::Value advance(mlir::Value pointer, const Dim &bytes);
  /// These take offsets in elements, and use vectors where the offset varies between lanes.
  mlir::Value load(mlir::Value base, ElementType type, const Dim &offset);
  void store(mlir::Value value, mlir::Value base, ElementType type, const Dim &offset);
  /// Plain accesses of any type, with no regard to lanes.
  mlir::Value read(mlir::Type type, mlir::Value pointer);
  void write(mlir::Value value, mlir::Value pointer);
  /// Memory in the function's frame, aligned for any vector.
  mlir::Value stack(int64_t bytes);
  mlir::Value text(llvm::StringRef text);
  /// These declare the function, which is elsewhere in the library or in libm.
  mlir::Value call(llvm::StringRef name, mlir::ValueRange arguments, mlir::Type result = {});
  mlir::Value functionAddress(llvm::StringRef name);

  const Target &target;
  mlir::OpBuilder builder;
  AccessTracer tracer;

private:
  struct Scope {
    mlir::OpBuilder::InsertPoint resume; ///< just before the op that holds the next scope
    Lanes lanes;
    size_t guardDepth = 0;
    DimMap<mlir::Value> dims;
    llvm::DenseMap<mlir::Value, llvm::SmallVector<std::pair<Dims, mlir::Value>, 1>> elements;
  };
  struct Binding {
    mlir::Value value;
    size_t level; ///< twice the depth, plus one for a vector
  };

  void startLanes(const Dim &variable, const Dim &first, int64_t count, const Dim &active);
  size_t levelOf(const Dim &dim) const;
  mlir::Value compute(const Dim &dim);
  mlir::Value computeAtom(const Atom &atom);
  mlir::Value compareLanes(const Atom &atom);
  mlir::Value divide(const Atom &atom, mlir::Value a, mlir::Value b);
  std::pair<mlir::Value, mlir::Value> values(const Dim &a, const Dim &b);
  /// The distance between neighbouring lanes, if it is the same for all.
  std::optional<Dim> laneStride(const Dim &offset) const;
  mlir::Value firstAddress(mlir::Value base, mlir::Type type, const Dim &offset, const Dim &stride);
  mlir::Value laneAddresses(mlir::Value base, mlir::Type type, const Dim &offset);
  mlir::Value loadLanes(mlir::Value base, mlir::Type type, const Dim &offset);
  mlir::Value loadShared(mlir::Value address, mlir::Type type);
  mlir::Value activeLanes();
  mlir::Value loadSpaced(mlir::Value address, mlir::Type type, int64_t stride);
  mlir::Value steps(mlir::Type element, int64_t count, int64_t step);
  mlir::LLVM::LLVMFuncOp declare(llvm::StringRef name, mlir::TypeRange parameters,
                                 mlir::Type result);

  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  mlir::LLVM::LLVMFuncOp function;
  std::vector<Scope> scopes;
  DimMap<Binding> bindings;
  llvm::StringMap<mlir::LLVM::GlobalOp> texts;
};

} // namespace nicolo
