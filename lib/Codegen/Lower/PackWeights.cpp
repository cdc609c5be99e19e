//===- PackWeights.cpp - Constants in reading order -----------------------===//

#include "ByteProducts.h"
#include "CostModel.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Dialect/Graph/Quantize.h"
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
/// For bytes, so few rows already make up for it.
constexpr int64_t minRowsToPackBytes = 8;
/// A smaller table is worth its own copy, whose rows lie together.
constexpr int64_t minTiedBytes = int64_t{256} * 1024;
/// With fewer columns, steps of k share a vector instead of a word.
constexpr int64_t minPairedColumns = 8;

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
/// How a matrix lies in its panels.
struct Packing {
  int64_t pitch, group;
};

/// Rearranges constants, and frees each original as its last reader goes, so
/// that the weights are not all held twice.
class Packer {
public:
  Packer(ModuleOp module, const CostModel &costs);

  void packOperands(ContractionOp matmul);
  void straighten(ViewOp view);

private:
  Value createConstant(GraphBuilder &b, ElementsAttr value) {
    b.setListener(&weights);
    return ConstantOp::create(b, value);
  }
  ElementsAttr pack(Value matrix, Packing packing);
  void tieTables(const HostTensor &data, const StridedMap &map,
                 ArrayRef<int64_t> shape, ElementsAttr panels, int64_t group);
  int64_t boundOf(ElementsAttr panels);

  const CostModel &costs;
  HeldWeights weights;
  /// The gathers of rows from large constants.
  SmallVector<GatherOp> lookups;
  /// Panels by the constant and view that they hold, for unrolled loops.
  std::map<std::tuple<const void *, const void *, const void *>, ElementsAttr>
      packed;
  DenseMap<Attribute, int64_t> bounds;
  /// The panels that serve as tables too.
  DenseSet<Value> tied;
};
} // namespace

Packer::Packer(ModuleOp module, const CostModel &costs)
    : costs(costs), weights(module) {
  module.walk([&](GatherOp op) {
    Value table = op.getData();
    if (getConstant(table) && rankOf(table) == 2 &&
        resolveAxis(op.getAxis(), 2) == 0 &&
        tensorBytes(table.getType()) >= minTiedBytes)
      lookups.push_back(op);
  });
}

/// The rows of the right operand that share a word. No CPU has a say, so that
/// all can read one copy.
static int64_t chooseGroup(ContractionOp matmul) {
  Type right = elementOf(matmul.getRight());
  Type sums = matmul.getAccumulator();
  if (matmul.hasBlocks() ||
      (right.isSignlessInteger(CHAR_BIT) && sums.isSignlessInteger(32) &&
       isByte(elementOf(matmul.getLeft())) &&
       matmul.getK() % bytesPerWord == 0))
    return bytesPerWord;
  return right.isBF16() && sums.isF32() && matmul.getK() % 2 == 0 &&
                 matmul.getN() >= minPairedColumns
             ? 2
             : 1;
}

/// Rows that lie far apart compete for a few sets of the cache, so a panel that
/// many tiles read is worth a copy. Bytes are multiplied faster in one.
static void packAtRunTime(ContractionOp matmul, const CostModel &costs) {
  Value right = matmul.getRight();
  int64_t k = matmul.getK();
  int64_t n = matmul.getN();
  int64_t width = costs.panelWidth(elementOf(right), k, n);
  int64_t pitch = width;
  int64_t group = chooseGroup(matmul) == bytesPerWord ? bytesPerWord : 1;
  auto view = right.getDefiningOp<ViewOp>();
  if (view && view.getMap().repeats())
    return;
  if (group > 1) {
    if (matmul.getM() < minRowsToPackBytes)
      return;
    pitch = static_cast<int64_t>(
        llvm::alignTo(width, costs.lanes(elementOf(right))));
  } else if (std::min(matmul.getM(), k) < minSideToPack || n % width != 0 ||
             (n == width && (!view || view.isReshape()))) {
    return;
  }
  GraphBuilder b(matmul);
  int64_t batch = matmul.getBatch();
  int64_t count = llvm::divideCeilSigned(n, width);
  Value panels =
      createView(b, b.pad(right, 0, {0, 0, 0}, {0, 0, count * pitch - n}),
                 StridedMap::transpose({batch, k / group, group, count, pitch},
                                       {0, 3, 1, 4, 2}),
                 {batch, count, k, pitch});
  matmul.getRightMutable().assign(CopyOp::create(b, panels.getType(), panels));
  matmul.setPanelsAttr(PanelsAttr::get(b.getContext(), width, group, 0));
}

/// The columns of a panel, which are mostly those of a tile. Where CPUs share
/// it, it is one of the widest vectors: a tile takes part of that, or several
/// panels. To save the zeros of a last panel, a single one may hold all.
static int64_t chooseWidth(ContractionOp matmul, int64_t lanes,
                           const CostModel &costs) {
  int64_t n = matmul.getN();
  int64_t width = costs.machine.sharesWeights ? std::min(n, lanes)
                                              : costs.tileColumns(matmul);
  return costs.machine.compactWeights && n % width != 0 ? n : width;
}

/// A table whose rows are the columns of a matrix, which `map` selects from
/// `data`, becomes a view of the matrix's panels.
void Packer::tieTables(const HostTensor &data, const StridedMap &map,
                       ArrayRef<int64_t> shape, ElementsAttr panels,
                       int64_t group) {
  std::optional<StridedMap> columns =
      StridedMap::transpose(shape, {0, 2, 1}).then(map);
  auto type = data.getType().clone({shape[2], shape[1]});
  for (GatherOp op : lookups) {
    Value old = op.getData();
    std::optional<HostTensor> table = getConstant(old);
    if (!table || !columns || shape[0] != 1 || table->getType() != type ||
        table->getBytes() != copyView(data, *columns).getBytes())
      continue;
    GraphBuilder b(op);
    ArrayRef<int64_t> stored = panels.getShapedType().getShape();
    Value rows = createView(
        b, *tied.insert(createConstant(b, panels)).first,
        StridedMap::transpose({stored[1], stored[2] / group, stored[3], group},
                              {0, 2, 1, 3}),
        {stored[1] * stored[3], stored[2]});
    op.getDataMutable().assign(createView(
        b, rows, StridedMap::identity(table->size()), type.getShape()));
    weights.eraseIfUnused(old);
  }
}

ElementsAttr Packer::pack(Value matrix, Packing packing) {
  auto [pitch, group] = packing;
  Builder b(matrix.getContext());
  SmallVector<ViewOp> views;
  SmallVector<Attribute> choices = {b.getDenseI64ArrayAttr({pitch, group})};
  Value source = matrix;
  for (; auto view = source.getDefiningOp<ViewOp>();
       source = view.getSource()) {
    views.push_back(view);
    choices.push_back(view->getAttrDictionary());
  }
  ElementsAttr original = source.getDefiningOp<ConstantOp>().getValue();
  ElementsAttr &panels = packed[{original.getAsOpaquePointer(),
                                 b.getArrayAttr(choices).getAsOpaquePointer(),
                                 matrix.getType().getAsOpaquePointer()}];
  if (panels)
    return panels;
  ArrayRef<int64_t> shape = shapeOf(matrix);
  HostTensor data = HostTensor::of(original);
  if (data.isSplat())
    return panels =
               data.reshape({shape[0], llvm::divideCeilSigned(shape[2], pitch),
                             shape[1], pitch})
                   .toAttribute();
  for (; views.size() > 1; views.pop_back())
    data = copyView(data, views.back().getMap());
  StridedMap map = views.empty() ? StridedMap::identity(data.size())
                                 : views.front().getMap();
  HostTensor rows = packPanels(data, map, shape, pitch);
  StridedMap interleaved = StridedMap::transpose(
      {rows.size() / (group * pitch), group, pitch}, {0, 2, 1});
  panels = copyView(rows, interleaved).reshape(rows.getShape()).toAttribute();
  tieTables(data, map, shape, panels, group);
  return panels;
}

int64_t Packer::boundOf(ElementsAttr panels) {
  auto [entry, isNew] = bounds.try_emplace(panels, 1);
  HostTensor data = HostTensor::of(panels);
  int bound = 1;
  for (char byte : data.getBytes().take_front(isNew ? data.size() : 0))
    bound = std::max(bound, std::abs(static_cast<int8_t>(byte)));
  return entry->second = std::max<int64_t>(entry->second, bound);
}

void Packer::packOperands(ContractionOp matmul) {
  Value right = matmul.getRight();
  std::optional<HostTensor> data = getConstant(stripViews(right));
  if (!data)
    return packAtRunTime(matmul, costs);
  bool isCompact = data->isSplat();
  for (Value x = right; auto view = x.getDefiningOp<ViewOp>();
       x = view.getSource())
    isCompact |= view.getMap().repeats();
  if (isCompact && !matmul.hasBlocks())
    return;

  int64_t group = chooseGroup(matmul);
  int64_t lanes = costs.storedLanes(elementOf(right));
  int64_t width = chooseWidth(matmul, lanes, costs);
  // Whole vectors keep every row aligned, unless that would mostly store zeros.
  // Words need them.
  auto pitch = static_cast<int64_t>(llvm::alignTo(width, lanes));
  if (group == 1 && costs.machine.compactWeights)
    pitch = width;
  else if (group == 1 && width < lanes)
    pitch = static_cast<int64_t>(llvm::PowerOf2Ceil(width));
  GraphBuilder b(matmul);
  int64_t bound = 0;
  for (OpOperand &operand :
       matmul->getOpOperands().slice(1, matmul.hasBlocks() ? 3 : 1)) {
    Value matrix = operand.get();
    ElementsAttr panels =
        pack(matrix, {pitch, operand.getOperandNumber() == 1 ? group : 1});
    if (group == bytesPerWord && !matmul.hasBlocks())
      bound = boundOf(panels);
    operand.set(createConstant(b, panels));
    weights.eraseIfUnused(matrix);
  }
  matmul.setPanelsAttr(PanelsAttr::get(b.getContext(), width, group, bound));
}

void Packer::straighten(ViewOp view) {
  StridedMap map = view.getMap();
  std::optional<HostTensor> data = getConstant(view.getSource());
  if (!data || data->isSplat() || map.innerStride() == 0 ||
      map.innerStride() == 1 || view->use_empty() ||
      tied.contains(view.getSource()))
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
    getOperation().walk([&](ContractionOp op) { packer.packOperands(op); });
    getOperation().walk([&](ViewOp op) { packer.straighten(op); });
  }
};
} // namespace
