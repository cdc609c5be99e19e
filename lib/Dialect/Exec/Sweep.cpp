//===- Sweep.cpp - The order in which a kernel goes through memory --------===//

#include "gcomp/Dialect/Exec/Sweep.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp::exec {

namespace {
/// Row i of the work needs no more of a tensor than the `span` elements from
/// `starts` at i.
struct Rows {
  StridedMap starts;
  int64_t span;

  bool operator==(const Rows &) const = default;
};

/// Follows the rows of the work from the result back to the inputs.
class RowTracer {
public:
  explicit RowTracer(int64_t rows) : rows(rows) {}

  /// `tensor` cut into as many equal parts as there are rows.
  std::optional<Rows> evenRows(Value tensor) const;
  /// Notes a read of `tensor`; without `needed`, it may be of any element.
  void read(Value tensor, const std::optional<Rows> &needed);
  void readOperands(Operation *op);
  std::optional<Rows> lookup(Value tensor) const {
    return found.lookup(tensor);
  }

private:
  int64_t rows;
  DenseMap<Value, std::optional<Rows>> found;
};
} // namespace

/// What `map` selects for each run of `length` positions.
static std::optional<Rows> cutIntoRows(const StridedMap &map, int64_t length) {
  Shape sizes(map.getSizes());
  Shape strides(map.getStrides());
  int64_t span = 1;
  while (length > 1) {
    int64_t part = std::min(length, sizes.back());
    if (length % part != 0 || sizes.back() % part != 0 || strides.back() < 0)
      return std::nullopt;
    span += (part - 1) * strides.back();
    length /= part;
    sizes.back() /= part;
    strides.back() *= part;
    if (sizes.back() == 1) {
      sizes.pop_back();
      strides.pop_back();
    }
  }
  return Rows{{sizes, strides, map.getOffset()}, span};
}

/// `rows` as an access to `tensor`, if they move forward.
static std::optional<Access> accessOf(const std::optional<Rows> &rows,
                                      Value tensor) {
  if (!rows)
    return std::nullopt;
  int64_t covered = 0;
  int64_t halo = 0;
  for (auto [size, stride] : llvm::reverse(
           llvm::zip(rows->starts.getSizes(), rows->starts.getStrides()))) {
    if (stride <= covered)
      return std::nullopt;
    halo = std::max(halo, rows->span - (stride - covered));
    covered += (size - 1) * stride;
  }
  return Access{rows->starts, halo, countOf(tensor)};
}

std::optional<Rows> RowTracer::evenRows(Value tensor) const {
  if (countOf(tensor) == 0 || countOf(tensor) % rows != 0)
    return std::nullopt;
  int64_t length = countOf(tensor) / rows;
  return Rows{{rows, length}, length};
}

void RowTracer::read(Value tensor, const std::optional<Rows> &needed) {
  auto [entry, isNew] = found.try_emplace(tensor, needed);
  if (!isNew && entry->second != needed)
    entry->second.reset();
}

void RowTracer::readOperands(Operation *op) {
  Value result = op->getResult(0);
  std::optional<Rows> own = lookup(result);
  bool isEven = own && own == evenRows(result);
  auto view = dyn_cast<ViewOp>(op);
  for (Value operand : op->getOperands()) {
    if (isa<ElementwiseOp>(op) || (view && view.isReshape()) ||
        (isa<MaskOp>(op) && operand == op->getOperand(0)))
      read(operand, own);
    else if (isEven && view)
      read(operand, cutIntoRows(view.getMap(), own->span));
    else if (isEven && isa<ReduceOp>(op) &&
             own->span % shapeOf(operand)[2] == 0)
      read(operand, evenRows(operand));
    else
      read(operand, std::nullopt);
  }
}

static int64_t patchesOf(Value patches) {
  return product(shapeOf(patches).take_front(3));
}

static Sweep oneRowEach(int64_t rows) {
  return {StridedMap::identity(rows), rows};
}

static Sweep sweepTiles(ContractionOp product, TilesAttr nest, Value end) {
  bool spansBatch = hasInterleavedBatch(product, end);
  int64_t rows = product.getM() * (spansBatch ? 1 : product.getBatch());
  int64_t line = nest.getLine();
  return {{{rows / line, divideCeilSigned(line, nest.getRows())},
           {line, nest.getRows()}},
          rows,
          spansBatch};
}

/// The steps of the kernel's one nest.
static std::optional<Sweep> findSteps(KernelOp kernel, Value source) {
  Operation *anchor = kernel.getAnchor();
  return TypeSwitch<Attribute, std::optional<Sweep>>(
             kernel.getScheduleAttr().getNests().front())
      .Case([&](TilesAttr nest) {
        return sweepTiles(cast<ContractionOp>(anchor), nest, source);
      })
      .Case([&](RowsAttr nest) { return oneRowEach(nest.getCount()); })
      .Case([&](VectorsAttr nest) {
        return oneRowEach(countOf(source) / nest.getRun() / nest.getLine());
      })
      .Default([&](Attribute) -> std::optional<Sweep> {
        if (auto output = dyn_cast_if_present<WinogradOutputOp>(anchor))
          return oneRowEach(patchesOf(output.getPatches()));
        if (source.getDefiningOp<WinogradInputOp>())
          return oneRowEach(patchesOf(source));
        return std::nullopt;
      });
}

std::optional<Sweep> Sweep::of(KernelOp kernel) {
  ScheduleAttr schedule = kernel.getScheduleAttr();
  Value root = kernel.getRoot();
  if (!schedule || kernel.getUpdates() ||
      isa<KernelOp, ConcatOp>(root.getDefiningOp()))
    return std::nullopt;
  Piece piece = kernel.getPieces().front();
  std::optional<Sweep> sweep = findSteps(kernel, piece.source);
  if (!sweep || sweep->steps() < 2)
    return std::nullopt;

  // An anchor's own nest decides the order, and its epilogue follows.
  Operation *anchor = isa<VectorsAttr>(schedule.getNests().front())
                          ? nullptr
                          : kernel.getAnchor();
  auto product = dyn_cast_if_present<ContractionOp>(anchor);
  bool inOrder = !anchor || sweep->spansBatch ||
                 (product && !findPermutation(product, piece.source));
  RowTracer tracer(sweep->rows);
  std::optional<Rows> written =
      inOrder ? tracer.evenRows(piece.source) : std::nullopt;
  if (written)
    sweep->write = accessOf(cutIntoRows(piece.placement, written->span), root);
  tracer.read(piece.source, written);

  Operation *transposition =
      sweep->spansBatch ? product.getLeft().getDefiningOp() : nullptr;
  Block &body = kernel.getBody().front();
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (&op == anchor) {
      Value first = op.getOperand(0);
      if (transposition)
        first = transposition->getOperand(0);
      tracer.read(first, tracer.evenRows(first));
      for (Value other : op.getOperands().drop_front())
        tracer.read(other, std::nullopt);
    } else if (isa<PadOp, CopyOp>(op) && op.getResult(0) == root) {
      for (Value fill : op.getOperands().drop_front())
        tracer.read(fill, std::nullopt);
    } else if (&op != transposition || !op.hasOneUse()) {
      tracer.readOperands(&op);
    }
  }
  for (Value input : body.getArguments())
    sweep->reads.push_back(accessOf(tracer.lookup(input), input));
  return sweep;
}

bool Chain::append(KernelOp kernel) {
  std::optional<Sweep> sweep = Sweep::of(kernel);
  if (!sweep)
    return false;
  if (!kernels.empty()) {
    KernelOp last = kernels.back();
    if (!sweeps.back().write || !last->hasOneUse() ||
        *last->user_begin() != kernel)
      return false;
    const std::optional<Access> &read =
        sweep->reads[last->use_begin()->getOperandNumber()];
    if (!read)
      return false;
    links.push_back(*read);
  }
  kernels.push_back(kernel);
  sweeps.push_back(std::move(*sweep));
  return true;
}

SmallVector<int64_t> Chain::liveCounts(int64_t height) const {
  HostArithmetic b;
  SmallVector<int64_t> counts(links.size(), 0);
  for (int64_t step = 0; step < steps(); step += height) {
    SmallVector<int64_t> from = beginnings(b, step);
    SmallVector<int64_t> to = ends(b, step + height);
    SmallVector<int64_t> done = step ? ends(b, step) : from;
    for (auto [i, most] : llvm::enumerate(counts))
      most = std::max(
          most, sweeps[i].writtenBefore(b, to[i]) -
                    sweeps[i].writtenBefore(b, std::min(from[i], done[i])));
  }
  return counts;
}

} // namespace gcomp::exec
