// Computes the elements of a group's values on demand: asking for one emits the code that reads
// and combines the elements it depends on. This is what fuses the ops.
#pragma once

#include "codegen/Emitter.h"
#include "codegen/Kernel.h"
#include "core/Evaluate.h"

namespace nicolo {

class KernelEmitter : public Emitter {
public:
  /// Starts the kernel's function, and fills in the symbols of `launch`.
  KernelEmitter(mlir::ModuleOp module, core::GroupOp group, KernelSet &kernels, Launch &launch);

  mlir::Value element(mlir::Value value, llvm::ArrayRef<Dim> index);
  /// An integer scalar in a body, as a position.
  Dim position(mlir::Value value, llvm::ArrayRef<Dim> index);
  /// Turns sums into a tuned op's elements, given their column.
  using Correction = std::function<mlir::Value(mlir::Value, const Dim &)>;
  /// Says that the row of a tuned op's result which the present scope needs lies at `sums`, from
  /// column `first` on.
  void provide(mlir::Value value, mlir::Value sums, const Dim &first, Correction correction = {}) {
    provided = {value, sums, first, std::move(correction), depth()};
  }
  /// Computes the element of the group's result, or of the piece that it inserts, and stores it.
  void storeResult(llvm::ArrayRef<Dim> index);
  Dim resultOffset(llvm::ArrayRef<Dim> index) const;
  /// The value that storeResult computes.
  mlir::Value storedValue() const;
  /// Runs `body` where `index` lies within `shape`, and gives `fill` elsewhere if there is one.
  mlir::Value guarded(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape, mlir::Value fill,
                      llvm::function_ref<mlir::Value()> body);

  mlir::Value immediate(ElementType type, const Known &known);
  mlir::Value memoryOf(mlir::Value input) const;
  /// Memory that belongs to the thread during a task.
  mlir::Value scratch(const Dim &bytes);
  /// Parts [first, end) of a unit of work.
  struct Share {
    Dim first = 0, end = maxExtent;
  };
  /// Makes each part of each unit a task, and runs `body` for the units in the thread's range. A
  /// unit is cheaper whole, so it is cut only if there are more threads than units.
  void shareUnits(const Dim &units, const Dim &parts,
                  llvm::function_ref<void(const Dim &, const Share &)> body);
  /// Runs `body` unless the thread's previous task of this launch had the same `key`.
  void unlessPrepared(const Dim &key, llvm::function_ref<void()> body);
  /// How many lanes a loop of this extent should take at a time.
  int64_t lanesFor(const Dim &extent) const;

  core::GroupOp group;
  mlir::Operation *root;
  KernelSet &kernels;
  Launch &launch;
  Dim firstTask, endTask;
  mlir::Value result;

private:
  mlir::Value compute(mlir::Operation *op, llvm::ArrayRef<Dim> index);
  mlir::Value operand(mlir::Operation *op, mlir::Value value, llvm::ArrayRef<Dim> index);
  mlir::Value map(core::MapOp op, llvm::ArrayRef<Dim> index);
  mlir::Value checkIndex(core::MapOp op, mlir::Value position, mlir::Value extent);
  mlir::Value reduce(core::ReduceOp op, llvm::ArrayRef<Dim> index);
  mlir::Value fromRow(mlir::Operation *op, llvm::ArrayRef<Dim> index, int64_t rank);
  mlir::Value rowOf(mlir::Operation *op, llvm::ArrayRef<Dim> outer);
  bool anyVaries(llvm::ArrayRef<Dim> index) const;
  size_t homeOf(llvm::ArrayRef<Dim> index) const;

  struct {
    mlir::Value value, sums;
    Dim first;
    Correction correction;
    size_t depth = 0;
  } provided;
  llvm::DenseSet<mlir::Value> epilogue; ///< the values that depend on the tuned op
  Values inputs;
  mlir::Value context;
  int64_t fullLanes;
  int64_t unrollable = 9; ///< how many times over reductions may still repeat their code
};

} // namespace nicolo
