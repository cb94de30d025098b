// RNN, GRU and LSTM: one time loop, and a cell for each.
#include "core/Access.h"
#include "core/Indexing.h"
#include "core/Recurrence.h"
#include "ops/NamedActivation.h"
#include "ops/SequenceLengths.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

Tensor ofDirection(const Tensor &x, int64_t direction) {
  return x ? squeeze(slice(x, 0, direction, 1), 0) : x;
}

/// [directions, inputs, gates * hidden], with a scale and a zero point if quantised.
struct Weights {
  Tensor values, scale{}, zeroPoint{};

  /// ONNX has a row for each output.
  static Weights transposed(const Tensor &rows) {
    rows.graph().require(rows.rank() == 3, "weights must have three axes, not ", rows);
    return {moveAxis(widen(rows), 1, 2)};
  }
  Weights columns(const Dim &first, const Dim &count) const {
    return {slice(values, 2, first, count)};
  }
  Tensor multiply(Builder &b, const Tensor &x, int64_t direction) const {
    Tensor matrix = ofDirection(values, direction);
    if (!scale)
      return b.matmul(x, matrix);
    return b.apply<onnx::MicrosoftDynamicQuantizeMatMulOp>(
        {x, matrix, ofDirection(scale, direction), ofDirection(zeroPoint, direction)})[0];
  }
};

/// The operands and attributes that all the operators have, checked.
class Layer {
public:
  /// `defaults` are the activations of one direction.
  template <typename Op>
  Layer(Builder &b, Op op, const Weights &w, const Weights &r, int64_t gates,
        ArrayRef<StringRef> defaults, bool isBatchFirst)
      : b(b), w(w), r(r), x(widen(b[op.getX()])), lengths(b[op.getSequenceLens()]),
        clip(op.getClip()), isBatchFirst(isBatchFirst), returnsSteps(isWanted(op.getY())),
        perDirection(defaults.size()) {
    readDirection(op.getDirection());
    readActivations(op.getActivationsAttr(), defaults,
                    op.getActivationAlpha().value_or(ArrayRef<float>()),
                    op.getActivationBeta().value_or(ArrayRef<float>()));
    b.require(x.rank() == 3, "the input must have three axes, not ", x);
    requireSupported(!clip || *clip > 0, "clip must be positive");
    x = timeFirst(x);
    hidden = op.getHiddenSize() ? b.extent(*op.getHiddenSize()) : r.values.dim(1);
    requireWeights(w, x.dim(2), gates, "W");
    requireWeights(r, hidden, gates, "R");
    if (Tensor given = b[op.getB()]) {
      b.requireShape(given, {directions, 2 * gates * hidden}, "B");
      inputBias = widen(slice(given, 1, 0, gates * hidden));
      stateBias = widen(slice(given, 1, gates * hidden, gates * hidden));
    } else {
      inputBias = stateBias = b.full({directions, gates * hidden}, 0, x.type());
    }
    if (lengths)
      lengths = unsqueeze(checkedLengths(lengths, x.dim(1), x.dim(0), "sequence_lens"), 1);
    // As in ONNX Runtime, frames beyond the longest sequence do not widen the quantization range.
    if (lengths && w.scale)
      x = where(b.iota(x.dim(0), 0, 3) < reduce(Fn::Max, lengths, 0), x, 0);
  }

  /// Gives the next state from the input's share of the gates. The first of a state is the output.
  using Cell = llvm::function_ref<Tensors(int64_t direction, const Tensor &input, const Tensors &)>;

  /// Returns the outputs of all steps, and then the last state. `bias` is added to the input's
  /// share.
  Results run(ArrayRef<Value> initial, const Tensor &bias, Cell cell) {
    Tensors first = llvm::map_to_vector<4>(initial, [&](Value v) { return initialState(b[v]); });
    SmallVector<Tensors> parts(first.size() + 1);
    // Quantising takes its scale from all rows.
    bool goesByRows =
        !r.scale && nominal(r.values.shape().drop_front()) * double(byteWidth(r.values.type())) <=
                        mostRecurrentWeightBytes;
    Axes all = llvm::to_vector(llvm::seq(directions));
    for (size_t at = 0, together = goesByRows ? all.size() : 1; at < all.size(); at += together)
      for (const Tensors &own :
           runLoop(ArrayRef(all).slice(at, together), goesByRows, first, bias, cell))
        for (auto [list, part] : llvm::zip_equal(parts, own))
          list.push_back(unsqueeze(part, -3));
    Tensor steps = concat(parts[0], 1);
    Results results(isBatchFirst ? moveAxis(steps, 2, 0) : steps);
    for (const Tensors &state : llvm::drop_begin(parts))
      results.add(timeFirst(concat(state, 0)));
    return results;
  }

  Tensor gate(const Tensor &gates, int64_t number) const {
    return slice(gates, -1, number * hidden, hidden);
  }
  const NamedActivation &activation(int64_t direction, size_t number) const {
    return activations[direction * perDirection + number];
  }
  /// The same, after `clip`.
  Tensor activate(int64_t direction, size_t number, const Tensor &sum) const {
    return activation(direction, number)(b, clip ? clamp(sum, -*clip, *clip) : sum);
  }

  Builder &b;
  Weights w, r;
  int64_t directions = 1;
  Dim hidden;
  Tensor inputBias, stateBias;

private:
  void readDirection(StringRef name) {
    requireSupported(name == "forward" || name == "reverse" || name == "bidirectional",
                     "there is no direction '", name, "'");
    directions = name == "bidirectional" ? 2 : 1;
    endsReversed = name != "forward";
  }

  void readActivations(ArrayAttr given, ArrayRef<StringRef> defaults, ArrayRef<float> alphas,
                       ArrayRef<float> betas) {
    SmallVector<StringRef> names = given ? onnx::stringsOf(given) : SmallVector<StringRef>();
    size_t count = directions * perDirection;
    // RNN's own default lists two, whatever the direction.
    b.require(names.empty() || names.size() == count || (count == 1 && names.size() == 2),
              "expected ", count, " activations, not ", names.size());
    for (size_t at = 0; at < count; ++at)
      activations.emplace_back(names.empty() ? defaults[at % perDirection] : names[at], alphas,
                               betas);
  }

  void requireWeights(const Weights &weights, const Dim &inputs, int64_t gates, StringRef name) {
    if (weights.scale)
      b.requireShape(weights.values, {directions, inputs, gates * hidden}, name);
    else
      b.requireShape(moveAxis(weights.values, 1, 2), {directions, gates * hidden, inputs}, name);
    for (const Tensor &parameter : {weights.scale, weights.zeroPoint})
      if (parameter)
        b.require(equal(parameter.dim(0), directions), name,
                  " needs a scale and a zero point for each direction, not ", parameter);
  }

  /// Swaps the first two axes for layout 1, in either direction.
  Tensor timeFirst(const Tensor &t) const { return isBatchFirst ? moveAxis(t, 0, 1) : t; }

  Tensor initialState(const Tensor &given) const {
    Tensor zeros = b.full({directions, x.dim(1), hidden}, 0, x.type());
    if (!given)
      return zeros;
    b.requireShape(given, timeFirst(zeros).shape(), "an initial state");
    return timeFirst(widen(given));
  }

  bool isReversed(int64_t direction) const { return endsReversed && direction == directions - 1; }

  /// The states of one step are quantized together. So, as in ONNX Runtime, the last frames of all
  /// sequences form the first step of a quantized reverse direction.
  bool reversesEachSequence(int64_t direction) const {
    return isReversed(direction) && r.scale && lengths;
  }
  bool iteratesBackward(int64_t direction) const {
    return isReversed(direction) && !reversesEachSequence(direction);
  }
  /// Converts [steps, batch, features] between the order of time and that of the loop's steps.
  Tensor reorderSteps(int64_t direction, const Tensor &steps) const {
    return reversesEachSequence(direction)
               ? b.apply<onnx::ReverseSequenceOp>({steps, flatten(lengths)})[0]
               : steps;
  }

  /// Runs some directions side by side, and returns for each its outputs and its last state.
  SmallVector<Tensors> runLoop(ArrayRef<int64_t> chosen, bool goesByRows, const Tensors &first,
                               const Tensor &bias, Cell cell) {
    Dim steps = x.dim(0);
    Tensors inputs;
    Results initial;
    for (int64_t direction : chosen) {
      inputs.push_back(w.multiply(b, reorderSteps(direction, x), direction) +
                       ofDirection(bias, direction));
      for (const Tensor &state : first)
        initial.add(ofDirection(state, direction));
    }
    auto stateIn = [&](ArrayRef<Value> carried, size_t number) {
      return llvm::map_to_vector<4>(carried.slice(number * first.size(), first.size()),
                                    [&](Value v) { return b(v); });
    };

    Results last = b.loop(steps, initial, [&](const Dim &iteration, const Results &carried) {
      Builder::Step step;
      for (auto &&[number, direction, input] : llvm::enumerate(chosen, inputs)) {
        Dim time = iteratesBackward(direction) ? steps - 1 - iteration : iteration;
        Tensors state = stateIn(carried, number), previous = state;
        // ONNX Runtime quantizes the previous step of Y, which is 0 past the end of a sequence.
        if (lengths && r.scale && returnsSteps)
          previous[0] = where(time <= lengths, state[0], 0);
        Tensors next = cell(direction, squeeze(slice(input, 0, time, 1), 0), previous);
        for (auto [updated, old] : llvm::zip_equal(next, state))
          step.carried.add(updated = lengths ? where(time < lengths, updated, old) : updated);
        step.gathered.add(next[0]);
      }
      return step;
    });
    if (Operation *unbox = stripAliases(last[0]).getDefiningOp(); goesByRows)
      unbox->getOperand(0).getDefiningOp()->setAttr(independentRowsAttribute,
                                                    UnitAttr::get(b.context()));

    SmallVector<Tensors> results;
    for (auto [number, direction] : llvm::enumerate(chosen))
      results.push_back(finish(direction, b(last[initial.size() + number]), stateIn(last, number)));
    return results;
  }

  Tensors finish(int64_t direction, const Tensor &outputs, const Tensors &last) const {
    Dim steps = x.dim(0);
    Tensors results{iteratesBackward(direction) ? slice(outputs, 0, steps - 1, steps, -1)
                                                : reorderSteps(direction, outputs)};
    if (lengths)
      results[0] = where(b.iota(steps, 0, 3) < lengths, results[0], 0);
    // As in ONNX Runtime, a sequence of length 0 ends in zeros and not in its initial state.
    for (const Tensor &state : last)
      results.push_back(lengths ? where(lengths > 0, state, 0) : state);
    return results;
  }

  Tensor x, lengths;
  std::optional<float> clip;
  bool isBatchFirst, returnsSteps, endsReversed = false;
  size_t perDirection;
  SmallVector<NamedActivation> activations;
};

template <typename Op>
Layer floatLayer(Builder &b, Op op, int64_t gates, ArrayRef<StringRef> defaults) {
  requireSupported(op.getLayout() == 0 || op.getLayout() == 1, "there is no layout ",
                   op.getLayout());
  return Layer(b, op, Weights::transposed(b[op.getW()]), Weights::transposed(b[op.getR()]), gates,
               defaults, op.getLayout() == 1);
}

constexpr StringRef lstmActivations[] = {"Sigmoid", "Tanh", "Tanh"};

template <typename Op> Results runLstm(Op op, Layer layer) {
  Builder &b = layer.b;
  Tensor peepholes = b[op.getP()];
  if (peepholes)
    b.requireShape(peepholes, {layer.directions, 3 * layer.hidden}, "P");
  auto cell = [&](int64_t direction, const Tensor &input, const Tensors &state) {
    enum Gate : uint8_t { Input, Output, Forget, Candidate };
    Tensor gates = layer.r.multiply(b, state[0], direction) + input;
    auto opening = [&](Gate gate, const Tensor &memory) {
      Tensor sum = layer.gate(gates, gate);
      if (peepholes)
        sum = sum + layer.gate(ofDirection(peepholes, direction), gate) * memory;
      return layer.activate(direction, 0, sum);
    };
    Tensor admitted = opening(Input, state[1]);
    Tensor kept = op.getInputForget() ? 1 - admitted : opening(Forget, state[1]);
    Tensor memory =
        kept * state[1] + admitted * layer.activate(direction, 1, layer.gate(gates, Candidate));
    return Tensors{opening(Output, memory) * layer.activation(direction, 2)(b, memory), memory};
  };
  return layer.run({op.getInitialH(), op.getInitialC()}, layer.inputBias + layer.stateBias, cell);
}

} // namespace

Results rnn(Builder &b, onnx::RNNOp op) {
  Layer layer = floatLayer(b, op, 1, {"Tanh"});
  auto cell = [&](int64_t direction, const Tensor &input, const Tensors &state) {
    return Tensors{layer.activate(direction, 0, layer.r.multiply(b, state[0], direction) + input)};
  };
  return layer.run({op.getInitialH()}, layer.inputBias + layer.stateBias, cell);
}

Results gru(Builder &b, onnx::GRUOp op) {
  Layer layer = floatLayer(b, op, 3, {"Sigmoid", "Tanh"});
  auto cell = [&](int64_t direction, const Tensor &input, const Tensors &state) {
    enum Gate : uint8_t { Update, Reset, Candidate };
    auto recurrent = [&](const Tensor &x, int64_t first, int64_t gates) {
      Dim start = first * layer.hidden, count = gates * layer.hidden;
      return layer.r.columns(start, count).multiply(b, x, direction) +
             slice(ofDirection(layer.stateBias, direction), 0, start, count);
    };
    // Without linear_before_reset, the candidate's product has to wait for the reset gate.
    bool isOneProduct = op.getLinearBeforeReset() != 0;
    Tensor gates = recurrent(state[0], Update, isOneProduct ? 3 : 2);
    auto opening = [&](Gate gate) {
      return layer.activate(direction, 0, layer.gate(input, gate) + layer.gate(gates, gate));
    };
    Tensor update = opening(Update), reset = opening(Reset);
    Tensor recalled = isOneProduct ? reset * layer.gate(gates, Candidate)
                                   : recurrent(reset * state[0], Candidate, 1);
    Tensor candidate = layer.activate(direction, 1, layer.gate(input, Candidate) + recalled);
    return Tensors{(1 - update) * candidate + update * state[0]};
  };
  return layer.run({op.getInitialH()}, layer.inputBias, cell);
}

Results lstm(Builder &b, onnx::LSTMOp op) {
  return runLstm(op, floatLayer(b, op, 4, lstmActivations));
}

Results dynamicQuantizeLstm(Builder &b, onnx::MicrosoftDynamicQuantizeLSTMOp op) {
  Weights w{b[op.getW()], b[op.getWScale()], b[op.getWZeroPoint()]};
  Weights r{b[op.getR()], b[op.getRScale()], b[op.getRZeroPoint()]};
  return runLstm(op, Layer(b, op, w, r, 4, lstmActivations, /*isBatchFirst=*/false));
}

} // namespace nicolo::ops
