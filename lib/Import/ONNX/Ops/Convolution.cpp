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

void SlidingWindow::setPadding(int64_t axis, const Size &atStart,
                               const Size &atEnd) {
  before[axis] = atStart;
  after[axis] = atEnd;
  low[axis] = std::max<int64_t>(atStart.lowest(), 0);
  high[axis] = std::max<int64_t>(atEnd.lowest(), 0);
}

Value SlidingWindow::slide(
    NodeBuilder &n, Value x, double fill,
    function_ref<Value(Value, const Window &)> op) const {
  if (n.failed())
    return x;
  Sizes first(2);
  Sizes last(2);
  for (int64_t i = 0; i < rank(); ++i) {
    first.push_back(before[i] - low[i]);
    last.push_back(after[i] - high[i]);
  }
  return op(n.pad(x, fill, first, last), *this);
}

SlidingWindow readSlidingWindow(NodeBuilder &n, Ints sizes, Value x) {
  SlidingWindow window{readWindow(n, sizes), {}, {}};
  window.before = toSizes(window.low);
  window.after = toSizes(window.high);
  Sizes spatial = sizesFrom(x, 2);
  StringRef autoPad = readAutoPad(n);
  if (!n.expectList(sizes, "kernel_shape", std::ssize(spatial), 1) ||
      autoPad == "NOTSET")
    return window;
  for (int64_t i = 0; i < window.rank(); ++i) {
    Size count = spatial[i].ceilDiv(window.strides[i]);
    Size reach = (count - 1) * window.strides[i] + window.span(i);
    Size total = autoPad == "VALID" ? 0 : Size::max(reach - spatial[i], 0);
    Size half = total.floorDiv(2);
    Size first = autoPad == "SAME_UPPER" ? half : total - half;
    window.setPadding(i, first, total - first);
  }
  return window;
}

Shape readFilterSizes(NodeBuilder &n, Value x, Value w) {
  if (!n.expectRank(x, "an input", 3, maxRank) ||
      !n.expectRank(w, "a filter", rankOf(x)))
    return {};
  Shape sizes = n.fixedShape(w);
  sizes.erase(sizes.begin(), sizes.begin() + 2);
  Shape declared = n.intsAttr("kernel_shape", sizes);
  n.expect(declared == sizes, "'kernel_shape' to match the filter " +
                                  describe(w) + ", found " +
                                  formatShape(declared));
  return sizes;
}

Sizes countWindows(NodeBuilder &n, const Window &window, SizeRef spatial) {
  Sizes counts;
  for (int64_t i = 0; i < window.rank() && !n.failed(); ++i) {
    Size room = spatial[i] + window.low[i] + window.high[i] - window.span(i);
    n.expectAtMost(0, room,
                   "a window that fits in the padded sizes " +
                       formatSizes(spatial));
    counts.push_back(room.floorDiv(window.strides[i]) + 1);
  }
  n.expect(isValidShape(join({window.sizes, boundsOf(counts)})),
           "windows within the size limit");
  return counts;
}

Value getWindowPositions(NodeBuilder &n, const Window &window, int64_t axis,
                         const Size &count) {
  return n.add(n.mul(n.iota({window.sizes[axis], 1}), window.dilations[axis]),
               n.mul(n.iota({count}), window.strides[axis]));
}

Value convolve(NodeBuilder &n, Value x, Value w) {
  Shape sizes = readFilterSizes(n, x, w);
  if (n.failed())
    return x;
  return readSlidingWindow(n, sizes, x)
      .slide(n, x, 0, [&](Value padded, const Window &window) {
        return n.conv(padded, w, window, n.intAttr("group", 1));
      });
}

Value addChannelBias(NodeBuilder &n, Value y, size_t i) {
  if (!n.has(i) || n.failed() ||
      !n.expectShape(n.input(i), "a bias", sizeOf(y, 1)))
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
    // How far the windows reach past a stride for each element.
    int64_t total = window.span(i) + extra[i] - stride;
    if (!wanted.empty())
      total += multiplySizes(n.fixedSize(x, i + 2), stride) - wanted[i];
    if (!wanted.empty() || autoPad.starts_with("SAME")) {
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
  Sizes image = n.sizesInput(1);
  Window window = readWindow(n, n.knownInts(2));
  int64_t rank = window.rank();
  if (!n.expectRank(x, "an input", 3) ||
      !n.expectList(image, "image_shape", rank, 0))
    return;
  Sizes counts = countWindows(n, window, image);
  Sizes padded;
  for (int64_t i = 0; i < rank; ++i)
    padded.push_back(image[i] + window.low[i] + window.high[i]);
  if (!n.expect(isValidShape(boundsOf(padded)),
                "an image within the size limit"))
    return;
  int64_t block = product(window.sizes);
  Sizes planes = {sizeOf(x, 0), sizeOf(x, 1).floorDiv(block)};
  if (!n.expectShape(x, "columns",
                     {planes[0], planes[1] * block, productOf(counts)}))
    return;

  Value blocks = n.reshape(x, joinSizes({planes, window.sizes, counts}));
  Shape order = {0, 1};
  bool tiles = true;
  for (int64_t i = 0; i < rank; ++i) {
    order.append({2 + rank + i, 2 + i});
    tiles &= window.strides[i] == window.sizes[i] &&
             counts[i] * window.span(i) == padded[i] &&
             window.dilations[i] == 1;
  }
  auto yieldImage = [&](Value whole) {
    n.yield(n.slice(n.reshape(whole, joinSizes({planes, padded})),
                    joinSizes({{0, 0}, window.low}),
                    joinSizes({planes, image})));
  };
  // Blocks that tile the image have nothing to add up.
  if (tiles)
    return yieldImage(n.transpose(blocks, order));

  Value positions = n.index(0);
  for (int64_t i = 0; i < rank; ++i) {
    Sizes shape(2 * rank, 1);
    shape[i] = window.sizes[i];
    shape[rank + i] = counts[i];
    positions =
        n.add(n.mul(positions, n.index(padded[i])),
              n.reshape(getWindowPositions(n, window, i, counts[i]), shape));
  }
  yieldImage(n.scatter(
      n.splat(elementOf(x), joinSizes({planes, {productOf(padded)}}), 0),
      positions, blocks, 2, "add"));
}

OpFamily getConvolutionOps() {
  static const OpEntry ops[] = {
      {"Col2Im", 18, 3, convertCol2Im, "dilations pads strides",
       "Known: `block_shape`. Sizes from data need a [bound](#bounds)."},
      {"Conv", 1, 3, convertConv,
       "auto_pad dilations group kernel_shape pads strides",
       "Fixed: the filter."},
      {"ConvTranspose", 1, 3, convertConvTranspose,
       "auto_pad dilations group kernel_shape output_padding output_shape pads "
       "strides",
       "Fixed: the filter, and the image if there is an `output_shape`."},
  };
  return ops;
}

} // namespace gcomp::onnx
