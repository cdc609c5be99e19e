//===- Recurrent.cpp - RNN, GRU and LSTM ----------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Quantization.h"

#include "gcomp/Dialect/Graph/Quantize.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// One of the functions that the `activations` attribute names.
struct Activation {
  std::string name;
  double alpha = 0, beta = 0;
};

/// What a step needs in one direction. Weights are laid out for `x * W`.
struct Direction {
  int64_t index = 0;
  int64_t hidden = 0;
  ArrayRef<Activation> activations;
  /// `[hidden, gates * hidden]`.
  Value recurrence;
  /// The recurrent bias; null if it was added to the input's projection.
  Value recurrentBias;
};

/// Maps the projected input, `[batch, gates * hidden]`, and the states, which
/// begin with the hidden one, to the next states.
using Step = Values (*)(NodeBuilder &n, const Direction &direction,
                        Value projected, ValueRange states);

struct Cell {
  int64_t gates;
  size_t states;
  ArrayRef<StringRef> defaultActivations;
  Step step;
};

/// The positions of the inputs. The initial states follow the lengths.
enum Input : uint8_t {
  X,
  W,
  R,
  Bias,
  Lengths,
  InitialState,
  Peepholes = 7,
  Scales
};
} // namespace

/// An operand of a product, which a cell with quantised weights quantises too.
static Value asFactor(NodeBuilder &n, Value x) {
  return n.has(Scales) ? roundByRange(n, x) : x;
}

static SmallVector<Activation> readActivations(NodeBuilder &n, const Cell &cell,
                                               int64_t directions) {
  // The defaults of alpha and beta, for the functions that take them.
  static const std::map<std::string, SmallVector<double, 2>> parameters = {
      {"affine", {1, 0}},
      {"elu", {1}},
      {"hardsigmoid", {0.2, 0.5}},
      {"leakyrelu", {0.01}},
      {"relu", {}},
      {"scaledtanh", {1, 1}},
      {"sigmoid", {}},
      {"softplus", {}},
      {"softsign", {}},
      {"tanh", {}},
      {"thresholdedrelu", {1}}};
  ArrayRef<std::string> names = n.stringsAttr("activations");
  size_t each = cell.defaultActivations.size();
  size_t count = each * directions;
  if (!n.expect(names.empty() || names.size() >= count,
                Twine(count) + " activations, found " + Twine(names.size())))
    return {};

  ArrayRef<double> alphas = n.floatsAttr("activation_alpha");
  ArrayRef<double> betas = n.floatsAttr("activation_beta");
  auto take = [](ArrayRef<double> &values, double fallback) {
    return values.empty() ? fallback : values.consume_front();
  };
  SmallVector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    StringRef name =
        names.empty() ? cell.defaultActivations[i % each] : StringRef(names[i]);
    auto found = parameters.find(name.lower());
    if (!n.expect(found != parameters.end(),
                  "one of ONNX's activations, found '" + name + "'"))
      return {};
    ArrayRef<double> defaults = found->second;
    activations.push_back({found->first,
                           defaults.empty() ? 0 : take(alphas, defaults[0]),
                           defaults.size() < 2 ? 0 : take(betas, defaults[1])});
  }
  return activations;
}

static Value activate(NodeBuilder &n, const Activation &f, Value x) {
  if (f.name == "sigmoid")
    return n.unary(ScalarOp::Sigmoid, x);
  if (f.name == "tanh")
    return n.unary(ScalarOp::Tanh, x);
  if (f.name == "relu")
    return n.unary(ScalarOp::Relu, x);
  if (f.name == "leakyrelu")
    return leakyRelu(n, x, f.alpha);
  if (f.name == "thresholdedrelu")
    return n.select(n.gt(x, f.alpha), x, 0);
  if (f.name == "scaledtanh")
    return n.mul(n.unary(ScalarOp::Tanh, n.mul(x, f.beta)), f.alpha);
  if (f.name == "elu")
    return elu(n, x, f.alpha);
  if (f.name == "softsign")
    return n.div(x, n.add(n.abs(x), 1));
  if (f.name == "softplus")
    return softplus(n, x);
  Value line = n.add(n.mul(x, f.alpha), f.beta);
  return f.name == "affine" ? line : clamp(n, line, 0, 1);
}

/// Activation number `which` of a gate's input, after `clip`.
static Value openGate(NodeBuilder &n, const Direction &direction, size_t which,
                      Value x) {
  if (n.hasAttr("clip"))
    x = clamp(n, x, -n.floatAttr("clip"), n.floatAttr("clip"));
  return activate(n, direction.activations[which], x);
}

/// The columns of `count` gates, from gate `first` on.
static Value takeGates(NodeBuilder &n, const Direction &direction, Value x,
                       int64_t first, int64_t count = 1) {
  return n.sliceAxis(x, -1, first * direction.hidden, count * direction.hidden);
}

static Values stepRNN(NodeBuilder &n, const Direction &direction,
                      Value projected, ValueRange states) {
  Value sum = n.add(n.matmul(states[0], direction.recurrence), projected);
  return {openGate(n, direction, 0, sum)};
}

static Values stepGRU(NodeBuilder &n, const Direction &direction,
                      Value projected, ValueRange states) {
  auto gates = [&](Value x, int64_t first, int64_t count = 1) {
    return takeGates(n, direction, x, first, count);
  };
  Value h = states[0];
  bool resetsProduct = n.boolAttr("linear_before_reset");
  Value recurrent =
      n.matmul(h, resetsProduct ? direction.recurrence
                                : gates(direction.recurrence, 0, 2));
  if (direction.recurrentBias)
    recurrent = n.add(recurrent, direction.recurrentBias);
  auto gate = [&](int64_t i) {
    return openGate(n, direction, 0,
                    n.add(gates(recurrent, i), gates(projected, i)));
  };
  Value update = gate(0);
  Value reset = gate(1);
  Value memory =
      resetsProduct ? n.mul(reset, gates(recurrent, 2))
                    : n.matmul(n.mul(reset, h), gates(direction.recurrence, 2));
  Value candidate =
      openGate(n, direction, 1, n.add(memory, gates(projected, 2)));
  return {n.add(n.mul(n.sub(1, update), candidate), n.mul(update, h))};
}

static Values stepLSTM(NodeBuilder &n, const Direction &direction,
                       Value projected, ValueRange states) {
  enum Gate : uint8_t { In, Out, Forget, Candidate };
  Value sums =
      n.add(n.matmul(asFactor(n, states[0]), direction.recurrence), projected);
  auto gate = [&](Gate which, Value cell) {
    Value x = takeGates(n, direction, sums, which);
    if (n.has(Peepholes)) {
      Value weights = pick(n, n.input(Peepholes), 0, direction.index);
      x = n.add(x, n.mul(takeGates(n, direction, weights, which), cell));
    }
    return openGate(n, direction, 0, x);
  };
  Value in = gate(In, states[1]);
  Value forget =
      n.boolAttr("input_forget") ? n.sub(1, in) : gate(Forget, states[1]);
  Value candidate =
      openGate(n, direction, 1, takeGates(n, direction, sums, Candidate));
  Value cell = n.add(n.mul(forget, states[1]), n.mul(in, candidate));
  Value out = gate(Out, cell);
  return {n.mul(out, activate(n, direction.activations[2], cell)), cell};
}

/// The lengths as `[batch, 1]`; null if every sequence takes all `steps`.
static Value readLengths(NodeBuilder &n, const Size &steps, const Size &batch) {
  if (!n.has(Lengths) || !n.expectShape(n.input(Lengths), "lengths", {batch}))
    return {};
  Value lengths = unsqueeze(n, n.indexInput(Lengths), 1);
  auto all = [&](Value flags) {
    return n.reduce(ScalarOp::Min, flags, {0, 1});
  };
  std::optional<HostTensor> full =
      n.evaluate(all(n.eq(lengths, n.index(steps))));
  if (full && full->getInt(0) != 0)
    return {};
  require(n, all(isBelow(n, lengths, steps + 1)),
          "has a sequence length outside 0 to " + steps.str());
  return lengths;
}

/// The input's share of every gate, for all steps in one product. Sets the
/// recurrent weights of `direction`.
static Value projectInput(NodeBuilder &n, Value x, Direction &direction) {
  auto weights = [&](Input input) {
    return n.transpose(pick(n, n.input(input), 0, direction.index), {1, 0});
  };
  int64_t width = n.fixedSize(n.input(W), 1);
  direction.recurrence = weights(R);
  Sizes outer = sizesBefore(x, 2);
  // To merge a batch that varies would take a copy.
  Value rows =
      outer[1].isFixed() ? reshapeAxes(n, x, 0, 2, productOf(outer)) : x;
  Value projected = n.matmul(rows, weights(W));
  if (n.has(Bias)) {
    Value both = pick(n, n.input(Bias), 0, direction.index);
    Value bias = n.sliceAxis(both, 0, 0, width);
    Value recurrent = n.sliceAxis(both, 0, width, width);
    if (n.boolAttr("linear_before_reset"))
      direction.recurrentBias = recurrent;
    else
      bias = n.add(bias, recurrent);
    projected = n.add(projected, bias);
  }
  return n.reshape(projected, {outer[0], outer[1], width});
}

/// Runs one direction over `x`, which is `[steps, batch, features]`. Gives the
/// last states, and after them the sequence of hidden states if it is wanted.
static Values runDirection(NodeBuilder &n, const Cell &cell, Value x,
                           Direction direction, bool reverse, Value lengths,
                           Values carried) {
  Size steps = sizeOf(x, 0);
  Value projected = projectInput(n, asFactor(n, x), direction);
  if (n.wants(0))
    carried.push_back(
        n.splat(elementOf(x), {steps, sizeOf(x, 1), direction.hidden}, 0));
  if (steps == 0)
    return carried;
  return buildFor(n, n.index(steps), carried, [&](Value trip, ValueRange old) {
    Value time = reverse ? n.sub(n.index(steps - 1), trip) : trip;
    Values next = cell.step(n, direction, readRow(n, projected, time),
                            old.take_front(cell.states));
    Value output = next.front();
    if (lengths) {
      Value active = n.lt(time, lengths);
      output = n.select(active, output, 0);
      for (auto [state, before] : llvm::zip(next, old))
        state = n.select(active, state, before);
    }
    if (n.wants(0))
      next.push_back(writeRow(n, old.back(), time, output));
    return next;
  });
}

/// Checks the weights against `x`, and gives the hidden size.
static int64_t checkWeights(NodeBuilder &n, const Cell &cell, Value x,
                            int64_t directions) {
  if (!n.expectFloats(x) || !n.expectRank(x, "X", 3) ||
      !n.expectRank(n.input(R), "R", 3))
    return 0;
  int64_t hidden = n.intAttr("hidden_size", n.fixedSize(n.input(R), 2));
  if (!n.expectList(hidden, "hidden_size", 1, 1))
    return 0;
  int64_t width = cell.gates * hidden;
  n.expectShape(n.input(W), "W", {directions, width, sizeOf(x, 2)});
  n.expectShape(n.input(R), "R", {directions, width, hidden});
  if (n.has(Bias))
    n.expectShape(n.input(Bias), "B", {directions, 2 * width});
  if (n.has(Peepholes))
    n.expectShape(n.input(Peepholes), "P", {directions, 3 * hidden});
  return hidden;
}

static void convertRecurrent(NodeBuilder &n, const Cell &cell) {
  n.widen();
  StringRef order =
      n.choiceAttr("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = order == "bidirectional" ? 2 : 1;
  bool batchFirst = n.boolAttr("layout");
  auto swapIfBatchFirst = [&](Value x) {
    return batchFirst ? n.transpose(x, {1, 0, 2}) : x;
  };
  Value x = swapIfBatchFirst(n.input(X));
  int64_t hidden = checkWeights(n, cell, x, directions);
  SmallVector<Activation> activations = readActivations(n, cell, directions);
  if (n.failed())
    return;
  Value lengths = readLengths(n, sizeOf(x, 0), sizeOf(x, 1));
  Sizes stateShape = {directions, sizeOf(x, 1), hidden};
  Values initial;
  for (size_t i = InitialState; i < InitialState + cell.states; ++i) {
    initial.push_back(n.has(i) ? swapIfBatchFirst(n.input(i))
                               : n.splat(elementOf(x), stateShape, 0));
    n.expectShape(initial.back(), "an initial state", stateShape);
  }

  SmallVector<Values> ends(cell.states + 1);
  size_t each = cell.defaultActivations.size();
  for (int64_t d = 0; d < directions && !n.failed(); ++d) {
    Values states;
    for (Value state : initial)
      states.push_back(pick(n, state, 0, d));
    Direction direction{
        d, hidden, ArrayRef(activations).slice(d * each, each), {}, {}};
    Values last = runDirection(n, cell, x, direction,
                               d == 1 || order == "reverse", lengths, states);
    for (auto [end, value] : llvm::zip(ends, last))
      end.push_back(value);
  }
  if (n.failed())
    return;
  Values outputs = {Value()};
  if (n.wants(0))
    outputs[0] = moveAxis(n, stack(n, ends.back(), 1), 2, batchFirst ? 0 : 2);
  for (const Values &state : llvm::drop_end(ends))
    outputs.push_back(stack(n, state, batchFirst ? 1 : 0));
  n.yield(outputs);
}

static void convertRNN(NodeBuilder &n) {
  convertRecurrent(n, {1, 1, {"tanh"}, stepRNN});
}

static void convertGRU(NodeBuilder &n) {
  convertRecurrent(n, {3, 1, {"sigmoid", "tanh"}, stepGRU});
}

static void convertLSTM(NodeBuilder &n) {
  convertRecurrent(n, {4, 2, {"sigmoid", "tanh", "tanh"}, stepLSTM});
}

/// W and R come transposed, each with a scale and a zero point further on.
static void convertDynamicQuantizeLSTM(NodeBuilder &n) {
  Values operands(n.getOperands());
  for (size_t i : {W, R}) {
    Value codes = n.input(i);
    if (!n.expectRank(codes, "weights", 3) ||
        !n.expect(isByte(elementOf(codes)), "weights of 8 bits"))
      return;
    auto parameter = [&](size_t which) {
      return n.reshape(n.input(Scales + 2 * (i - W) + which),
                       {sizeOf(codes, 0), 1, -1});
    };
    Value scale = parameter(0);
    operands[i] =
        n.transpose(dequantize(n, codes, parameter(1), scale), {0, 2, 1});
  }
  n.setOperands(operands);
  convertLSTM(n);
}

OpFamily getRecurrentOps() {
  constexpr StringLiteral weights = "Fixed: the hidden size.";
  static const OpEntry ops[] = {
      {"GRU", 3, 6, convertGRU,
       "activation_alpha activation_beta activations clip direction "
       "hidden_size layout linear_before_reset output_sequence",
       weights},
      {"LSTM", 1, 8, convertLSTM,
       "activation_alpha activation_beta activations clip direction "
       "hidden_size input_forget layout output_sequence",
       weights},
      {"RNN", 1, 6, convertRNN,
       "activation_alpha activation_beta activations clip direction "
       "hidden_size layout output_sequence",
       weights},
      {"com.microsoft.DynamicQuantizeLSTM", 1, 12, convertDynamicQuantizeLSTM,
       "activation_alpha activation_beta activations clip direction "
       "hidden_size input_forget",
       weights},
  };
  return ops;
}

} // namespace gcomp::onnx
