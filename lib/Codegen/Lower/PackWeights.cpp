//===- PackWeights.cpp - Constants in reading order -----------------------===//

#include "CostModel.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Dialect/Graph/StridedCopy.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

namespace gcomp {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// With fewer rows on either side, a copy costs more than it saves.
constexpr int64_t minSideToPack = 96;

/// The elements of `data` that `map` selects, as a flat tensor.
static HostTensor copyView(const HostTensor &data, const StridedMap &map) {
  if (map.isIdentity(data.size()))
    return data;
  int64_t width = elementBytes(data.getElementType());
  return HostTensor::create(
      data.getType().clone({map.size()}), [&](MutableArrayRef<char> bytes) {
        copyStrided(bytes.data(), &data.getBytes()[map.getOffset() * width],
                    width, map.getSizes(), map.getStrides());
      });
}

/// `[batch, k, n]` as `[batch, panels, k, width]`, with zeros after column n.
static HostTensor packPanels(const HostTensor &data, const StridedMap &map,
                             ArrayRef<int64_t> shape, int64_t width) {
  int64_t k = shape[1];
  int64_t n = shape[2];
  int64_t panels = llvm::divideCeilSigned(n, width);
  int64_t bytes = elementBytes(data.getElementType());
  std::optional<HostTensor> dense;
  auto copyPanel = [&](char *to, StridedMap panel) {
    const HostTensor *from = &data;
    if (std::optional<StridedMap> direct = panel.then(map)) {
      panel = *direct;
    } else {
      if (!dense)
        dense = copyView(data, map);
      from = &*dense;
    }
    copyStrided(to, &from->getBytes()[panel.getOffset() * bytes], bytes,
                panel.getSizes(), panel.getStrides());
  };

  auto type = data.getType().clone({shape[0], panels, k, width});
  return HostTensor::create(type, [&](MutableArrayRef<char> packed) {
    for (int64_t i = 0; i < shape[0] * panels; ++i) {
      int64_t column = i % panels * width;
      int64_t used = std::min(width, n - column);
      char *to = &packed[i * k * width * bytes];
      copyPanel(to, {{k, used}, {n, 1}, i / panels * k * n + column});
      // Spread a narrow last panel's rows to the full width.
      for (int64_t row = k - 1; used < width && row >= 0; --row) {
        char *start = to + row * width * bytes;
        std::memmove(start, to + row * used * bytes, used * bytes);
        std::memset(start + used * bytes, 0, (width - used) * bytes);
      }
    }
  });
}

namespace {
/// Rearranges constants, and frees each original as its last reader goes, so
/// that the weights are not all held twice.
class Packer {
public:
  Packer(ModuleOp module, const CostModel &costs)
      : costs(costs), weights(module) {}

  void packOperand(ContractionOp matmul);
  void straighten(ViewOp view);

private:
  Value createConstant(GraphBuilder &b, ElementsAttr value) {
    b.setListener(&weights);
    return ConstantOp::create(b, value);
  }

  const CostModel &costs;
  HeldWeights weights;
  /// Panels by the constant and view that they hold, for unrolled loops.
  std::map<std::tuple<const void *, const void *, const void *>, ElementsAttr>
      packed;
};
} // namespace

static void setPanels(ContractionOp matmul, Value panels, int64_t width,
                      int64_t group = 1) {
  matmul.getRightMutable().assign(panels);
  matmul.setPanelsAttr(PanelsAttr::get(matmul.getContext(), width, group, 0));
}

/// Rows that lie far apart compete for a few sets of the cache, so a panel that
/// many tiles read is worth a copy.
static void packAtRunTime(ContractionOp matmul, const CostModel &costs) {
  Value right = matmul.getRight();
  ArrayRef<int64_t> shape = shapeOf(right);
  int64_t width = costs.panelWidth(elementOf(right), shape[1], shape[2]);
  if (std::min(shapeOf(matmul)[1], shape[1]) < minSideToPack ||
      shape[2] % width != 0)
    return;
  auto view = right.getDefiningOp<ViewOp>();
  if ((view && view.getMap().repeats()) ||
      (shape[2] == width && (!view || view.isReshape())))
    return;
  GraphBuilder b(matmul);
  int64_t count = shape[2] / width;
  Value panels = createView(
      b, right,
      StridedMap::transpose({shape[0], shape[1], count, width}, {0, 2, 1, 3}),
      {shape[0], count, shape[1], width});
  setPanels(matmul, CopyOp::create(b, panels.getType(), panels), width);
}

void Packer::packOperand(ContractionOp matmul) {
  Value right = matmul.getRight();
  SmallVector<ViewOp> views;
  Value source = right;
  for (; auto view = source.getDefiningOp<ViewOp>(); source = view.getSource())
    views.push_back(view);
  std::optional<HostTensor> data = getConstant(source);
  if (!data)
    return packAtRunTime(matmul, costs);
  if (data->isSplat() ||
      llvm::any_of(views, [](ViewOp view) { return view.getMap().repeats(); }))
    return;

  Shape shape(shapeOf(right));
  int64_t width = costs.panelWidth(elementOf(right), shape[1], shape[2]);
  // Whole vectors keep every row aligned, unless that would mostly store zeros.
  int64_t lanes = costs.lanes(elementOf(right));
  auto pitch = static_cast<int64_t>(
      width < lanes ? llvm::PowerOf2Ceil(width) : llvm::alignTo(width, lanes));
  auto isShort = [](Value x) { return elementOf(x).isSignlessInteger(16); };
  int64_t group = llvm::all_of(matmul->getOperands(), isShort) &&
                          costs.multipliesPairs(matmul)
                      ? 2
                      : 1;

  ElementsAttr original = source.getDefiningOp<ConstantOp>().getValue();
  GraphBuilder b(matmul);
  SmallVector<Attribute> maps = {b.getI64IntegerAttr(group)};
  for (ViewOp view : views)
    maps.push_back(view->getAttrDictionary());
  ElementsAttr &panels = packed[{original.getAsOpaquePointer(),
                                 b.getArrayAttr(maps).getAsOpaquePointer(),
                                 right.getType().getAsOpaquePointer()}];
  if (!panels) {
    for (; views.size() > 1; views.pop_back())
      data = copyView(*data, views.back().getMap());
    StridedMap map = views.empty() ? StridedMap::identity(data->size())
                                   : views.front().getMap();
    HostTensor rows = packPanels(*data, map, shape, pitch);
    StridedMap interleaved = StridedMap::transpose(
        {rows.size() / (group * pitch), group, pitch}, {0, 2, 1});
    panels = copyView(rows, interleaved).reshape(rows.getShape()).toAttribute();
  }

  setPanels(matmul, createConstant(b, panels), width, group);
  weights.eraseIfUnused(right);
}

void Packer::straighten(ViewOp view) {
  StridedMap map = view.getMap();
  std::optional<HostTensor> data = getConstant(view.getSource());
  if (!data || data->isSplat() || map.innerStride() == 0 ||
      map.innerStride() == 1 || view->use_empty())
    return;
  // The left operand of a matmul is read one element at a time anyway.
  if (llvm::all_of(view->getUsers(), llvm::IsaPred<ContractionOp>))
    return;

  // Broadcast axes stay in the view.
  Shape storedSizes(map.getSizes());
  for (auto [size, stride] : llvm::zip(storedSizes, map.getStrides()))
    size = stride == 0 ? 1 : size;
  StridedMap stored(storedSizes, map.getStrides(), map.getOffset());
  if (stored.repeats())
    return;
  GraphBuilder b(view);
  view.replaceAllUsesWith(createView(
      b, createConstant(b, copyView(*data, stored).toAttribute()),
      StridedMap::broadcast(storedSizes, map.getSizes()), shapeOf(view)));
  weights.eraseIfUnused(view);
}

namespace {
struct PackWeights : gcomp::impl::PackWeightsBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    Packer packer(getOperation(), costs);
    getOperation().walk([&](ContractionOp op) { packer.packOperand(op); });
    getOperation().walk([&](ViewOp op) { packer.straighten(op); });
  }
};
} // namespace
