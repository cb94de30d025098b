// A task takes a few rows of one direction through all steps. It calls the kernel of each group in
// the loop for just those rows, and keeps what lies between them in its scratch memory.
#include "codegen/RecurrentKernel.h"

#include "codegen/Kernels.h"
#include "codegen/MemoryPlan.h"
#include "codegen/Product.h"
#include "core/Recurrence.h"
#include "core/Windows.h"

#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace nicolo {
namespace {

Dim rowBytes(Value tensor) { return shapeOf(tensor).back() * byteWidth(elementOf(tensor)); }

class Steps : Emitter {
public:
  Steps(core::LoopOp op, KernelSet &kernels, RecurrentKernel &kernel)
      : Emitter(kernels.newModule(op.getContext(), kernel.launch.name), kernel.launch.name, "piip",
                kernels.target),
        op(op), body(op.getBody().front()), kernels(kernels), launch(kernel.launch),
        counter(op.getCounter()[0]), steps(max(op.getCount()[0], 0)),
        groups(llvm::to_vector(body.getOps<core::GroupOp>())), rows(shapeOf(groups[0])[0]) {
    for (Value box : yieldedBy(op))
      yielded.push_back(ownerOf(box.getDefiningOp()->getOperand(0)));
    readArguments(kernel.inputs);
    findDirections();
    for (core::GroupOp group : groups) {
      const Launch &own = kernels.add(group);
      launch.nanoseconds += steps * own.nanoseconds;
      launch.operations += steps * own.operations;
      launch.scratchBytes = max(launch.scratchBytes, own.scratchBytes);
    }
  }

  void emit() {
    // Half a tile of rows is slower only where the weights arrive too slowly for it, and gives a
    // second thread work.
    Dim isFew = less(rows * directions.size(), 2 * mostRecurrentRows);
    EvenSplit blocks(rows, select(isFew, mostRecurrentRows / 2, mostRecurrentRows));
    launch.tasks = blocks.parts * directions.size();
    loop(name(parameter(1)), name(parameter(2)), [&](const Dim &task) {
      Dims place = delinearize(task, {directions.size(), blocks.parts});
      first = name(blocks.start(place[1]));
      count = name(blocks.size(place[1]));
      for (auto [number, leader] : llvm::enumerate(directions))
        when(condition(equal(place[0], number)), [&] { emitDirection(leader); });
    });
  }

private:
  void readArguments(SmallVectorImpl<Value> &inputs) {
    int64_t slot = 0;
    auto next = [&](Type type) { return read(type, advance(parameter(0), 8 * slot++)); };
    context = next(pointerType());
    while (results.size() < op.getNumResults())
      results.push_back(next(pointerType()));
    // A state lives in its result.
    for (BlockArgument state : body.getArguments()) {
      initial.push_back(next(pointerType()));
      memory[state] = results[state.getArgNumber()];
    }
    for (core::GroupOp group : groups)
      for (Value input : group.getInputs())
        if (Value owner = ownerOf(input);
            owner.getParentBlock() != &body && !memory.contains(owner)) {
          memory[owner] = next(pointerType());
          inputs.push_back(input);
        }
    walkDims(op, [&](const Dim &dim) {
      dim.walk([&](const Dim &part) {
        if (isArgument(part) && part != counter && !llvm::is_contained(launch.symbols, part))
          bind(launch.symbols.emplace_back(part), next(builder.getI64Type()));
      });
    });
  }

  /// The parts of the body that have nothing to do with one another.
  void findDirections() {
    for (auto [state, next] : llvm::zip(body.getArguments(), yielded))
      related.unionSets(state, next);
    for (core::GroupOp group : groups) {
      related.insert(group);
      for (Value input : llvm::map_range(group.getInputs(), ownerOf))
        if (related.contains(input))
          related.unionSets(group, input);
    }
    for (Value next : yielded)
      directions.insert(related.getLeaderValue(next));
  }

  void copyRows(Value to, Value from, Value tensor) {
    Dim offset = first * rowBytes(tensor);
    make<LLVM::MemcpyOp>(advance(to, offset), advance(from, offset),
                         value(count * rowBytes(tensor)), /*isVolatile=*/false);
  }

  void emitDirection(Value leader) {
    auto belongs = [&](Value tensor) { return related.isEquivalent(tensor, leader); };
    auto own = llvm::filter_to_vector(groups, belongs);
    for (core::GroupOp group : own) {
      memory[group] = advance(parameter(3), launch.scratchBytes - first * rowBytes(group));
      launch.scratchBytes += ceilDiv(mostRecurrentRows * rowBytes(group), 64) * 64;
    }
    for (auto [result, start, next] : llvm::zip(results, initial, yielded))
      if (belongs(next))
        copyRows(result, start, next);
    loop(counter, 0, steps, 1, {}, [&](ValueRange) {
      for (core::GroupOp group : own)
        callKernel(group);
      for (auto &&[number, result, next] : llvm::enumerate(results, yielded))
        if (Dim place = number < initial.size() ? 0 : counter; belongs(next))
          copyRows(advance(result, place * rows * rowBytes(next)), memory.at(next), next);
      return Values();
    });
  }

  void callKernel(core::GroupOp group) {
    const Launch &own = kernels.add(group);
    Values words{context, memory.at(group)};
    for (Value input : group.getInputs())
      words.push_back(memory.at(ownerOf(input)));
    for (const Dim &symbol : join(own.symbols, counter))
      words.push_back(value(symbol));
    Value arguments = stack(8 * int64_t(words.size()));
    for (auto [number, word] : llvm::enumerate(words))
      write(word, advance(arguments, 8 * number));
    call(own.name, {arguments, value(first), value(first + count), parameter(3)});
  }

  core::LoopOp op;
  Block &body;
  KernelSet &kernels;
  Launch &launch;
  Dim counter, steps;
  SmallVector<core::GroupOp> groups;
  Dim rows;
  Values yielded; ///< the group that gives each result
  llvm::EquivalenceClasses<Value> related;
  llvm::SetVector<Value> directions; ///< a leader in `related` for each

  Value context;
  Values results, initial;
  llvm::DenseMap<Value, Value> memory; ///< where row 0 of a tensor would be
  Dim first, count;                    ///< the task's rows
};

} // namespace

RecurrentKernel::RecurrentKernel(core::LoopOp loop, KernelSet &kernels) {
  launch.name = "nicolo_recurrence_" + std::to_string(kernels.modules.size());
  launch.kind = "recurrence";
  Steps(loop, kernels, *this).emit();
}

void emitStepKernel(KernelEmitter &e, core::ProductOp op) {
  ArrayRef<Dim> shape = shapeOf(e.storedValue());
  Dim count =
      e.name(e.endTask - e.firstTask, {1, std::min(mostRecurrentRows, shape[0].range().high)});
  auto leading = [&](const Dim &row) { return Dims{e.below(e.firstTask + row, shape[0])}; };
  e.launch.kind = "recurrence";
  if (!op) {
    e.launch.operations = product(shape) * e.group.getBody().front().getOperations().size();
    e.launch.nanoseconds = floorDiv(e.launch.operations, e.target.lanes());
    return e.loop(0, count, [&](const Dim &row) {
      Dims index = join(leading(row), e.tracer.newIndex(shape[1]));
      e.loops(index.back(), e.lanesFor(shape[1]), {}, [&](ValueRange) {
        e.storeResult(index);
        return Values();
      });
    });
  }
  Product main(e, op, mostRecurrentRows);
  main.tile.prefetches = false;
  countProduct(e, op);
  main.beginBlock(count, [&](const Dim &row) { return main.leftRow(leading(row)); });
  // Every other step goes backwards, and so starts with the panels that are still in the cache.
  size_t slot = 2 + e.group.getNumOperands() + e.launch.symbols.size();
  Dim isBackwards = mod(e.name(e.load(e.parameter(0), ElementType::I64, slot)), 2);
  e.loop(0, main.panels, [&](const Dim &number) {
    main.multiply(0, e.name(select(isBackwards, main.panels - 1 - number, number)),
                  [&](const Dim &row, const Sums &sums) { emitEpilogue(e, sums, leading(row)); });
  });
}

} // namespace nicolo
