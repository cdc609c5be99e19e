//===- Signal.cpp - Fourier transforms, windows and mel filters -----------===//

#include "../OpTable.h"
#include "Fourier.h"

#include <numbers>
#include <numeric>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void convertDFT(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  int64_t rank = rankOf(x);
  int64_t axis = n.checkAxis(
      n.has(2) ? n.knownInt(2) : n.intAttr("axis", n.opset() < 20 ? 1 : -2),
      rank);
  if (!n.expect(axis < rank - 1, "an axis before the last"))
    return;
  Transform transform{n.has(1) ? n.knownInt(1) : n.fixedSize(x, axis),
                      n.boolAttr("inverse"), n.boolAttr("onesided")};
  if (!n.has(1) && transform.inverse && transform.onesided)
    transform.length = 2 * (transform.length - 1);
  // A signal whose length varies is filled with zeros.
  if (Size size = sizeOf(x, axis); !size.isFixed())
    x = resizeAxis(n, x, axis, size.highest());
  Value y = applyTransform(n, moveAxis(n, x, axis, rank - 2), transform);
  n.yield(moveAxis(n, y, rank - 2, axis));
}

static void convertSTFT(NodeBuilder &n) {
  enum Input : uint8_t { Signal, Step, Taper, Length };
  n.widen();
  Value x = n.input(Signal);
  // PyTorch leaves off the last axis of a real signal.
  if (rankOf(x) == 2)
    x = unsqueeze(n, x, 2);
  if (!n.expectRank(x, "a signal", 3))
    return;
  Size samples = sizeOf(x, 1);
  int64_t step = n.knownInt(Step);
  int64_t length = n.has(Length)  ? n.knownInt(Length)
                   : n.has(Taper) ? n.fixedCount(n.input(Taper))
                                  : n.fixedSize(x, 1);
  if (!n.expectList({step, length}, "frame_step, frame_length", 2, 1) ||
      !n.expectAtMost(length, samples,
                      "a frame within the signal's " + samples.str() +
                          " samples, found " + Twine(length)))
    return;
  // Frames are gathered in the longest runs that all of them are made of.
  Size count = (samples - length).floorDiv(step) + 1;
  int64_t run = count == 1 ? length : std::gcd(step, length);
  Value runs = reshapeAxes(n, n.sliceAxis(x, 1, 0, samples.floorDiv(run) * run),
                           1, 2, {samples.floorDiv(run), run});
  Value starts = n.mul(n.iota({count, 1}), step / run);
  Value frames =
      reshapeAxes(n, n.gather(runs, n.add(starts, n.iota({length / run})), 1),
                  2, 4, {length});
  if (n.has(Taper) && n.expectShape(n.input(Taper), "a window", {length}))
    frames = n.mul(frames, unsqueeze(n, n.input(Taper), 1));
  n.yield(
      applyTransform(n, frames, {length, false, n.boolAttr("onesided", true)}));
}

/// The window whose term `k` is `coefficients[k] * cos(k * angle)`.
static void yieldCosineWindow(NodeBuilder &n, ArrayRef<double> coefficients) {
  Size size = n.sizeInput(0);
  if (!n.expectList(size, "size", 1, 0))
    return;
  Value period =
      n.number(n.boolAttr("periodic", true) ? size : size - 1, n.getF64Type());
  Value angles =
      n.div(n.mul(ramp(n, size, n.getF64Type()), 2 * std::numbers::pi), period);
  Value sum = n.scalar(n.getF64Type(), coefficients.front());
  for (int64_t k = 1; k < std::ssize(coefficients); ++k)
    sum = n.add(
        sum, n.mul(n.unary(ScalarOp::Cos, n.mul(angles, k)), coefficients[k]));
  n.yield(n.fold(n.cast(sum, n.typeAttr("output_datatype", n.getF32Type()))));
}

static void convertHannWindow(NodeBuilder &n) {
  yieldCosineWindow(n, {0.5, -0.5});
}

static void convertHammingWindow(NodeBuilder &n) {
  if (n.opset() < 29 && !n.hasAttr("alpha") && !n.hasAttr("beta"))
    yieldCosineWindow(n, {25.0 / 46, -21.0 / 46});
  else
    yieldCosineWindow(n,
                      {n.floatAttr("alpha", 0.54), -n.floatAttr("beta", 0.46)});
}

static void convertBlackmanWindow(NodeBuilder &n) {
  yieldCosineWindow(n, {0.42, -0.5, 0.08});
}

static void convertMelWeightMatrix(NodeBuilder &n) {
  enum Input : uint8_t { Filters, Length, SampleRate, LowEdge, HighEdge };
  // The mel scale is proportional to log(1 + hertz / corner).
  constexpr double corner = 700;
  int64_t filters = n.knownInt(Filters);
  int64_t length = n.knownInt(Length);
  if (!n.expectList({filters, length}, "num_mel_bins, dft_length", 2, 0))
    return;
  Type real = n.getF64Type();
  auto number = [&](size_t i) { return n.cast(n.scalarInput(i), real); };
  auto toMel = [&](Value hertz) {
    return n.log(n.add(n.div(hertz, corner), 1));
  };
  Value low = toMel(number(LowEdge));
  Value step = n.div(n.sub(toMel(number(HighEdge)), low), filters + 2);
  Value mels = n.add(n.mul(ramp(n, filters + 2, real), step), low);
  Value hertz = n.mul(n.sub(n.exp(mels), 1), corner);
  Value edges = n.unary(ScalarOp::Floor,
                        n.div(n.mul(hertz, length + 1), number(SampleRate)));

  Value bins = unsqueeze(n, ramp(n, (length / 2) + 1, real), 1);
  Value left = n.sliceAxis(edges, 0, 0, filters);
  Value center = n.sliceAxis(edges, 0, 1, filters);
  Value right = n.sliceAxis(edges, 0, 2, filters);
  Value rising = n.div(n.sub(bins, left), n.max(n.sub(center, left), 1));
  Value falling = n.div(n.sub(right, bins), n.max(n.sub(right, center), 1));
  Value slopes = n.max(n.select(n.lt(bins, center), rising, falling), 0);
  n.yield(n.fold(n.cast(n.select(n.eq(bins, center), 1, slopes),
                        n.typeAttr("output_datatype", n.getF32Type()))));
}

OpFamily getSignalOps() {
  constexpr StringLiteral window = "output_datatype periodic";

  static const OpEntry ops[] = {
      {"BlackmanWindow", 17, 1, convertBlackmanWindow, window, computed},
      {"DFT", 17, 3, convertDFT, "axis inverse onesided",
       "Known: `dft_length`, `axis`. Fixed: the length, of up to 4,194,304."},
      {"HammingWindow", 17, 1, convertHammingWindow,
       "alpha beta output_datatype periodic", computed},
      {"HannWindow", 17, 1, convertHannWindow, window, computed},
      {"MelWeightMatrix", 17, 5, convertMelWeightMatrix, "output_datatype",
       "Known: `num_mel_bins`, `dft_length`."},
      {"STFT", 17, 4, convertSTFT, "onesided",
       "Known: `frame_step`, `frame_length`. Frames as for DFT."},
  };
  return ops;
}

} // namespace gcomp::onnx
