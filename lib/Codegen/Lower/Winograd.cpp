//===- Winograd.cpp - 3 x 3 convolution with fewer products ---------------===//
//
// F(2x2, 3x3) takes 16 products where the direct way takes 36, and F(4x4, 3x3)
// takes 36 for 144. The price is larger weights and two transforms. The
// matching transforms of the image are in Emit/WinogradEmitter.cpp.
//
//===----------------------------------------------------------------------===//

#include "Lower/Rewriting.h"
#include "Lower/Windows.h"
#include "WinogradPoints.h"

#include "gcomp/Dialect/Exec/ExecOps.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// Fewer channels do not fill the vectors of the transforms.
constexpr int64_t minChannels = 16;

/// The side of the output tile that is cheapest, or 0 for the direct way.
static int64_t chooseTile(ConvOp conv, const CostModel &costs) {
  ArrayRef<int64_t> shape = shapeOf(conv);
  double in = shapeOf(conv.getW())[1];
  double out = shape[3];
  int64_t best = 0;
  double lowest = costs.productSlots(elementOf(conv),
                                     product(shape.drop_back()), 9 * in, out);
  for (int64_t tile : {2, 4}) {
    double patches = shape[0] * divideCeilSigned(shape[1], tile) *
                     divideCeilSigned(shape[2], tile);
    double cost = (tile + 2) * (tile + 2) *
                  (costs.productSlots(elementOf(conv), patches, in, out) +
                   costs.transformSlots(patches * (in + out)));
    if (cost < lowest) {
      lowest = cost;
      best = tile;
    }
  }
  return best;
}

using FilterRow = std::array<double, 3>;

/// The row for the point `p`, when the points are 0, ±p and ±other.
static constexpr FilterRow rowAt(double p, double other) {
  double scale = 2 * p * p * (p * p - other * other);
  return {1 / scale, p / scale, p * p / scale};
}

static ArrayRef<FilterRow> filterTransform(int64_t tile) {
  constexpr double p = winogradNear;
  constexpr double q = winogradFar;
  static constexpr std::array<FilterRow, 4> small = {
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  static constexpr std::array<FilterRow, 6> large = {
      {{1 / (p * p * q * q), 0, 0},
       rowAt(p, q),
       rowAt(-p, q),
       rowAt(q, p),
       rowAt(-q, p),
       {0, 0, 1}}};
  return tile == 2 ? ArrayRef<FilterRow>(small) : ArrayRef<FilterRow>(large);
}

/// G w G^T for each pair of channels: `[out, in, 3, 3]` to `[points, out, in]`.
static HostTensor transformFilter(const HostTensor &filter, int64_t tile) {
  ArrayRef<FilterRow> g = filterTransform(tile);
  int64_t pairs = filter.size() / 9;
  auto type =
      filter.getType().clone({std::ssize(g) * std::ssize(g),
                              filter.getShape()[0], filter.getShape()[1]});
  auto dot = [](const FilterRow &row, double a, double b, double c) {
    return row[0] * a + row[1] * b + row[2] * c;
  };
  // A pair's results lie far apart, so they are written for many pairs at once.
  constexpr int64_t batch = 64;
  return HostTensor::create(type, [&](MutableArrayRef<char> bytes) {
    std::array<std::array<float, batch>, 36> points{};
    for (int64_t first = 0; first < pairs; first += batch) {
      int64_t count = std::min(batch, pairs - first);
      for (int64_t pair = 0; pair < count; ++pair) {
        std::array<float, 9> w{};
        std::memcpy(w.data(), &filter.getBytes()[(first + pair) * sizeof(w)],
                    sizeof(w));
        size_t point = 0;
        for (const FilterRow &left : g) {
          FilterRow half = {dot(left, w[0], w[3], w[6]),
                            dot(left, w[1], w[4], w[7]),
                            dot(left, w[2], w[5], w[8])};
          for (const FilterRow &right : g)
            points[point++][pair] =
                static_cast<float>(dot(right, half[0], half[1], half[2]));
        }
      }
      for (int64_t point = 0; point < type.getDimSize(0); ++point)
        std::memcpy(&bytes[(point * pairs + first) * sizeof(float)],
                    points[point].data(), count * sizeof(float));
    }
  });
}

Value expandWinograd(GraphBuilder &b, ConvOp conv, const CostModel &costs) {
  Window window = conv.getGeometry();
  ArrayRef<int64_t> shape = shapeOf(conv);
  int64_t in = shapeOf(conv.getW())[1];
  if (!elementOf(conv).isF32() || conv.getGroups() != 1 ||
      !window.channelsLast || window.sizes != Shape{3, 3} ||
      window.strides != Shape{1, 1} || window.dilations != Shape{1, 1} ||
      std::min(in, shape.back()) < minChannels ||
      !isValidShape({shape[0], shape[1], shape[2], std::max(in, shape[3]), 16}))
    return {};
  int64_t tile = chooseTile(conv, costs);
  std::optional<HostTensor> filter =
      tile ? getRearrangedConstant(conv.getW()) : std::nullopt;
  if (!filter)
    return {};

  int64_t points = (tile + 2) * (tile + 2);
  Shape grid = {shape[0], divideCeilSigned(shape[1], tile),
                divideCeilSigned(shape[2], tile), points, in};
  Value image = storeImage(b, conv.getX());
  Value patches = exec::WinogradInputOp::create(b, typeOf(conv).clone(grid),
                                                image, tile, window.low);
  patches = b.transpose(b.reshape(patches, {-1, points, in}), {1, 0, 2});
  Value w = b.constant(transformFilter(filter->expand(), tile));
  Value products = b.matmul(patches, b.transpose(w, {0, 2, 1}));
  grid.back() = shape.back();
  products = b.reshape(b.transpose(products, {1, 0, 2}), grid);
  // Stored patch by patch, so that a band of patches is one range of memory.
  products = exec::CopyOp::create(b, products.getType(), products);
  return exec::WinogradOutputOp::create(b, conv.getType(), products, tile);
}

} // namespace gcomp
