//===- Convolution.cpp - Convolutions, and what pools share with them -----===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// A list attribute with `count` entries, which are `fallback` without it.
static Shape readList(NodeBuilder &n, StringRef name, int64_t count,
                      int64_t fallback, int64_t lowest) {
  Shape values = n.intsAttr(name);
  if (values.empty() || !n.expectList(values, name, count, lowest))
    values.assign(count, fallback);
  return values;
}

static StringRef readAutoPad(NodeBuilder &n) {
  if (n.hasAttr("auto_pad") && n.stringAttr("auto_pad").empty())
    return "NOTSET";
  return n.choiceAttr("auto_pad",
                      {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window readWindow(NodeBuilder &n, Ints sizes) {
  int64_t rank = std::ssize(sizes);
  Shape pads = readList(n, "pads", 2 * rank, 0, 0);
  Window window{Shape(sizes), readList(n, "strides", rank, 1, 1),
                readList(n, "dilations", rank, 1, 1),
                Shape(Ints(pads).take_front(rank)),
                Shape(Ints(pads).take_back(rank))};
  n.expectList(sizes, "kernel_shape", rank, 1);
  for (auto [size, dilation] : llvm::zip(sizes, window.dilations))
    n.expect(isValidShape({size, dilation}), "a window within the size limit");
  return window;
}

/// Splits `total` padding; the end gets the odd element if `upper`.
static void splitPadding(Window &window, int64_t axis, int64_t total,
                         bool upper) {
  int64_t half = llvm::divideFloorSigned(total, 2);
  window.low[axis] = upper ? half : total - half;
  window.high[axis] = total - window.low[axis];
}

Window readSlidingWindow(NodeBuilder &n, Ints sizes, Ints spatial) {
  Window window = readWindow(n, sizes);
  StringRef autoPad = readAutoPad(n);
  if (!n.expectList(sizes, "kernel_shape", std::ssize(spatial), 1) ||
      autoPad == "NOTSET")
    return window;
  for (int64_t i = 0; i < window.rank(); ++i) {
    int64_t count = llvm::divideCeilSigned(spatial[i], window.strides[i]);
    int64_t reach = ((count - 1) * window.strides[i]) + window.span(i);
    int64_t total = std::max<int64_t>(reach - spatial[i], 0);
    splitPadding(window, i, autoPad == "VALID" ? 0 : total,
                 autoPad == "SAME_UPPER");
  }
  return window;
}

Shape readFilterSizes(NodeBuilder &n, Value x, Value w) {
  if (!n.expectRank(x, "an input", 3, maxRank) ||
      !n.expectRank(w, "a filter", rankOf(x)))
    return {};
  Shape sizes(shapeOf(w).drop_front(2));
  Shape declared = n.intsAttr("kernel_shape", sizes);
  n.expect(declared == sizes, "'kernel_shape' to match the filter " +
                                  describe(w) + ", found " +
                                  formatShape(declared));
  return sizes;
}

Shape countWindows(NodeBuilder &n, const Window &window, Ints spatial) {
  Shape counts;
  for (int64_t i = 0; i < window.rank() && !n.failed(); ++i) {
    int64_t room = spatial[i] + window.low[i] + window.high[i] - window.span(i);
    n.expect(room >= 0,
             "a window that fits in the padded sizes " + formatShape(spatial));
    counts.push_back((room / window.strides[i]) + 1);
  }
  n.expect(isValidShape(join({window.sizes, counts})),
           "windows within the size limit");
  return counts;
}

Value getWindowPositions(NodeBuilder &n, const Window &window, int64_t axis,
                         int64_t count) {
  return n.add(n.mul(n.iota({window.sizes[axis], 1}), window.dilations[axis]),
               n.mul(n.iota({count}), window.strides[axis]));
}

Value convolve(NodeBuilder &n, Value x, Value w) {
  Shape sizes = readFilterSizes(n, x, w);
  if (n.failed())
    return x;
  return n.conv(x, w, readSlidingWindow(n, sizes, shapeOf(x).drop_front(2)),
                n.intAttr("group", 1));
}

Value addChannelBias(NodeBuilder &n, Value y, size_t i) {
  if (!n.has(i) || n.failed() ||
      !n.expectShape(n.input(i), "a bias", {shapeOf(y)[1]}))
    return y;
  return n.add(y, alongAxis(n, n.input(i), 1, rankOf(y)));
}

static void convertConv(NodeBuilder &n) {
  n.widen();
  n.yield(addChannelBias(n, convolve(n, n.input(0), n.input(1)), 2));
}

static void convertConvTranspose(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Value w = n.input(1);
  Window window = readWindow(n, readFilterSizes(n, x, w));
  int64_t rank = window.rank();
  Shape extra = readList(n, "output_padding", rank, 0, 0);
  StringRef autoPad = readAutoPad(n);
  Shape wanted = n.intsAttr("output_shape");
  if (std::ssize(wanted) == rank + 2)
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty())
    n.expectList(wanted, "output_shape", rank, 0);

  for (int64_t i = 0; i < rank && !n.failed(); ++i) {
    int64_t stride = window.strides[i];
    int64_t stretched = multiplySizes(shapeOf(x)[i + 2], stride);
    int64_t full = stretched - stride + window.span(i) + extra[i];
    if (!wanted.empty() || autoPad.starts_with("SAME")) {
      int64_t total = full - (wanted.empty() ? stretched : wanted[i]);
      splitPadding(window, i, std::max<int64_t>(total, 0),
                   autoPad == "SAME_UPPER");
      // A result larger than the windows reach grows at its end.
      window.high[i] += std::min<int64_t>(total, 0);
    } else if (autoPad == "VALID") {
      splitPadding(window, i, 0, true);
    }
    window.high[i] -= extra[i];
  }
  n.yield(addChannelBias(
      n, n.convTranspose(x, w, window, n.intAttr("group", 1)), 2));
}

static void convertCol2Im(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Shape image = n.knownInts(1);
  Window window = readWindow(n, n.knownInts(2));
  int64_t rank = window.rank();
  if (!n.expectRank(x, "an input", 3) ||
      !n.expectList(image, "image_shape", rank, 0))
    return;
  Shape counts = countWindows(n, window, image);
  Shape padded;
  for (int64_t i = 0; i < rank; ++i)
    padded.push_back(image[i] + window.low[i] + window.high[i]);
  if (!n.expect(isValidShape(padded), "an image within the size limit"))
    return;
  int64_t block = product(window.sizes);
  Shape planes = {shapeOf(x)[0], shapeOf(x)[1] / block};
  if (!n.expectShape(x, "columns",
                     {planes[0], planes[1] * block, product(counts)}))
    return;

  Value blocks = n.reshape(x, join({planes, window.sizes, counts}));
  Shape order = {0, 1};
  bool tiles = true;
  for (int64_t i = 0; i < rank; ++i) {
    order.append({2 + rank + i, 2 + i});
    tiles &= window.strides[i] == window.sizes[i] &&
             counts[i] * window.span(i) == padded[i] &&
             window.dilations[i] == 1;
  }
  auto yieldImage = [&](Value whole) {
    n.yield(n.slice(n.reshape(whole, join({planes, padded})),
                    join({{0, 0}, window.low}), join({planes, image})));
  };
  // Blocks that tile the image have nothing to add up.
  if (tiles)
    return yieldImage(n.transpose(blocks, order));

  Value positions = n.index(0);
  for (int64_t i = 0; i < rank; ++i) {
    Shape shape(2 * rank, 1);
    shape[i] = window.sizes[i];
    shape[rank + i] = counts[i];
    positions =
        n.add(n.mul(positions, padded[i]),
              n.reshape(getWindowPositions(n, window, i, counts[i]), shape));
  }
  yieldImage(
      n.scatter(n.splat(elementOf(x), join({planes, {product(padded)}}), 0),
                positions, blocks, 2, "add"));
}

OpFamily getConvolutionOps() {
  static const OpEntry ops[] = {
      {"Col2Im", 18, 3, convertCol2Im, "dilations pads strides",
       "Known: `image_shape`, `block_shape`."},
      {"Conv", 1, 3, convertConv,
       "auto_pad dilations group kernel_shape pads strides"},
      {"ConvTranspose", 1, 3, convertConvTranspose,
       "auto_pad dilations group kernel_shape output_padding output_shape pads "
       "strides"},
  };
  return ops;
}

} // namespace gcomp::onnx
