//===- FusionPlan.cpp - Which ops share a kernel --------------------------===//
//
// Ops are visited from the last to the first, so all users of an op have their
// kernel when its turn comes. Each user has noted the frame in which it reads
// the op: its kernel, and how the elements read relate to that kernel's result.
// An op with a single frame, in which no element is read twice, joins that
// kernel. No cycle can arise, and nothing is computed twice but a large mask or
// the like, which takes less time to compute than to load.
//
//===----------------------------------------------------------------------===//

#include "Fusion/FusionPlan.h"

#include "CostModel.h"
#include "KernelOps.h"

#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Remarks.h"

#include <deque>
#include <map>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Operands in one kernel. This bounds its code, its pointers and the depth of
/// the emitters' recursion.
constexpr int64_t maxKernelSize = 256;
/// Views that did not merge each cost divisions, so a long chain is cut.
constexpr int64_t maxViewDepth = 6;
/// Shorter runs of elements are not worth a vector of their own.
constexpr int64_t minRun = 8;
/// A tensor of this many elements does not stay in any private cache.
constexpr int64_t minUncachedCount = int64_t{1} << 21;

/// Whether vectors along rows of `n` elements stay evenly spaced under `map`.
static bool keepsVectors(const StridedMap &map, int64_t n) {
  return map.innerSize() % n == 0 ||
         (map.innerSize() % widestVector == 0 && n % widestVector == 0);
}

/// Whether `value` is, within a few steps, a function of row reductions.
static bool followsRowReduction(Value value, int64_t row, int depth = 6) {
  Operation *op = stripReshapes(value).getDefiningOp();
  if (!op || !isa<ElementwiseOp>(op))
    return op && rowLengthOf(op) == row;
  return depth > 0 && llvm::any_of(op->getOperands(), [&](Value operand) {
           return followsRowReduction(operand, row, depth - 1);
         });
}

/// Whether `op` takes an instruction or two to make a large tensor out of small
/// ones, as a causal mask is made of two rows of positions.
static bool isExpansion(Operation *op, int depth = 2) {
  if (depth == 0 || elementwiseSlots(op) != 1 ||
      countOf(op->getResult(0)) < minUncachedCount)
    return false;
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    if (std::optional<HostTensor> data = getConstant(operand))
      return data->isSplat();
    if (auto view = dyn_cast_if_present<ViewOp>(source))
      return countOf(view.getSource()) * widestVector <= countOf(view) &&
             view.getMap().repeats();
    return source && (fusesAs(source, FusionKind::Position) ||
                      isExpansion(source, depth - 1));
  });
}

namespace {
struct Group;

struct Frame {
  enum Kind : uint8_t {
    Whole,    ///< Element i serves element i of the result.
    Permuted, ///< Each element serves one of the result, through `back`.
    PerRow,   ///< Element i serves row i of the result.
    Wide,     ///< Row i serves element i of the result.
    Once,     ///< In some other way, no element more than once.
    Repeated, ///< Elements may be read many times.
    Memory,   ///< The reader needs addresses, so only views may lie between.
  };

  Group *group = nullptr;
  Kind kind = Whole;
  int64_t row = 0;
  int64_t viewDepth = 0;
  bool inReduction = false;
  /// A mask that was stored for this reader would be written whole.
  bool takesMasks = false;
  std::optional<StridedMap> back;
  /// For a piece of a concat that is the root: where its elements go.
  std::optional<StridedMap> placement = std::nullopt;
};

struct Group {
  Operation *root = nullptr;
  Frame *whole = nullptr;
  /// The elements that the loop nest visits.
  int64_t count = 0;
  int64_t size = 0;
  int64_t row = 0;
  Frame *wide = nullptr;
  std::map<int64_t, Frame *> perRow;
  bool hasAnchor = false;
  /// There are loops or branches, which do not belong in an epilogue.
  bool hasControl = false;
};

class Planner {
public:
  explicit Planner(bool viewsOnly) : viewsOnly(viewsOnly) {}

  void visit(Block &block);
  FusionPlan takePlan();

private:
  Frame *addFrame(Frame frame) {
    return &frames.emplace_back(std::move(frame));
  }
  Frame *derive(Frame *parent, Frame::Kind kind);
  Frame *perRowFrame(Group &group, int64_t row);
  Frame *throughView(Frame *parent, ViewOp view);

  void visitKernelOp(Operation *op);
  Frame *startKernel(Operation *op);
  /// Why `op` cannot be computed in `frame`; empty if it can.
  StringRef refuse(Operation *op, const Frame &frame);
  /// Notes in which frames `op`, computed in `frame`, reads its operands.
  void readOperands(Operation *op, Frame *frame);
  void readReductionOperand(Operation *op, Frame *frame);
  void readLookupOperands(Operation *op, Frame *frame);
  void readPlacedOperands(Operation *op, Frame *frame);
  void read(ValueRange values, Frame *frame) {
    for (Value value : values)
      reads[value].insert(frame);
  }

  bool viewsOnly;
  std::deque<Group> groups;
  std::deque<Frame> frames;
  std::map<std::pair<Frame *, const void *>, Frame *> viewFrames;
  DenseMap<Value, llvm::SmallSetVector<Frame *, 2>> reads;
  /// Values that some user needs in memory.
  DenseSet<Value> stored;
};
} // namespace

Frame *Planner::derive(Frame *parent, Frame::Kind kind) {
  Frame::Kind floor =
      parent->kind == Frame::PerRow ? Frame::Repeated : parent->kind;
  return addFrame({.group = parent->group,
                   .kind = std::max(kind, floor),
                   .viewDepth = parent->viewDepth,
                   .inReduction = parent->inReduction,
                   .takesMasks = parent->takesMasks,
                   .back = std::nullopt});
}

Frame *Planner::perRowFrame(Group &group, int64_t row) {
  if (row == 1)
    return group.whole;
  Frame *&frame = group.perRow[row];
  if (!frame) {
    frame = derive(group.whole, Frame::PerRow);
    frame->row = row;
  }
  return frame;
}

Frame *Planner::throughView(Frame *parent, ViewOp view) {
  if (view.isReshape())
    return parent;
  Group &group = *parent->group;
  StridedMap map = view.getMap();
  int64_t count = countOf(view.getSource());
  if (count == 1 && parent->kind != Frame::Memory)
    return perRowFrame(group, group.count);
  if (int64_t row = broadcastRowOf(view)) {
    if (parent->kind == Frame::Whole)
      return perRowFrame(group, row);
    if (parent->kind == Frame::Wide && row == group.row)
      return group.whole;
  }

  Frame *&frame =
      viewFrames[{parent, view->getAttrDictionary().getAsOpaquePointer()}];
  if (!frame) {
    frame = derive(parent, map.repeats() ? Frame::Repeated : Frame::Once);
    ++frame->viewDepth;
  }
  if (parent->kind == Frame::Whole && frame->kind == Frame::Once &&
      count == map.size()) {
    frame->back = map.invert(count);
    frame->kind = frame->back ? Frame::Permuted : Frame::Once;
  }
  return frame;
}

static StringRef refuseAnchor(Operation *op, const Frame &frame) {
  const Group &group = *frame.group;
  if (group.hasAnchor)
    return "its user's kernel is built around another product";
  if (group.row || group.hasControl)
    return "its user's kernel has loops or branches of its own";
  Value result = op->getResult(0);
  int64_t n = shapeOf(result).back();
  if (frame.placement && isa<ContractionOp>(op) &&
      keepsVectors(*frame.placement, n))
    return "";
  auto pad = dyn_cast<PadOp>(group.root);
  bool inOrder =
      frame.kind == Frame::Whole && (!pad || keepsVectors(placementOf(pad), n));
  bool permuted = frame.kind == Frame::Permuted && !pad &&
                  countOf(result) == group.count &&
                  keepsVectors(*frame.back, n) &&
                  (frame.back->innerStride() == 1 || n < minRun);
  return inOrder || permuted ? "" : "its user does not read it tile by tile";
}

static StringRef refuseRepeats(const Frame &frame) {
  return frame.kind == Frame::PerRow || frame.kind == Frame::Repeated
             ? "its user would compute each element many times"
             : "";
}

/// For an op that brings loops or branches with it.
static StringRef refuseControl(const Frame &frame) {
  StringRef reason = refuseRepeats(frame);
  if (reason.empty() && (frame.group->hasAnchor || frame.inReduction))
    return "its loops or branches would be repeated in its user's";
  return reason;
}

/// Whether the kernel can work through the rows of a PerRow frame.
static bool rowsFit(const Frame &frame) {
  const Group &group = *frame.group;
  // A concat has a loop nest for each piece, and none for the rows of the
  // whole.
  return !group.hasAnchor && !group.wide && !isa<ConcatOp>(group.root) &&
         (!group.row || group.row == frame.row);
}

static StringRef refuseReduction(Operation *op, const Frame &frame) {
  const Group &group = *frame.group;
  int64_t row = rowLengthOf(op);
  if (!row)
    return refuseControl(frame);
  bool fits = frame.kind == Frame::PerRow
                  ? rowsFit(frame) && row == frame.row
                  : frame.kind == Frame::Whole && !group.hasAnchor &&
                        (!group.row || (group.wide && group.row == row));
  return fits ? "" : "its user does not work through the same rows";
}

StringRef Planner::refuse(Operation *op, const Frame &frame) {
  const Group &group = *frame.group;
  if (frame.kind == Frame::Memory)
    return "its user reads it from memory";
  if (group.root->getBlock() != op->getBlock())
    return "its user is inside a loop or a branch";
  if (group.size + op->getNumOperands() > maxKernelSize)
    return "its user's kernel is full";

  Value result = op->getResult(0);
  switch (fusionKindOf(op)) {
  case FusionKind::Elementwise:
    if (frame.kind == Frame::PerRow &&
        (countOf(result) == 1 ||
         (rowsFit(frame) && followsRowReduction(result, frame.row))))
      return "";
    return refuseRepeats(frame);
  case FusionKind::Lookup:
    return refuseRepeats(frame);
  case FusionKind::Placement:
    if (StringRef reason = refuseControl(frame); !reason.empty())
      return reason;
    return uniformRunOf(op) < minRun ? "its pieces are shorter than a vector"
                                     : "";
  case FusionKind::Reduction:
    return refuseReduction(op, frame);
  case FusionKind::Anchor:
    return refuseAnchor(op, frame);
  case FusionKind::Update:
  case FusionKind::Standalone:
    return "it writes its result in an order of its own";
  case FusionKind::Store:
    return "its user is faster with the elements in this order";
  case FusionKind::Position:
  case FusionKind::View:
  case FusionKind::Composite:
    break;
  }
  llvm_unreachable("views join every kernel, and composites are gone");
}

void Planner::readReductionOperand(Operation *op, Frame *frame) {
  Group &group = *frame->group;
  Frame *operand = nullptr;
  if (int64_t row = viewsOnly ? 0 : rowLengthOf(op)) {
    group.row = row;
    if (frame->kind == Frame::Whole && !group.wide)
      group.wide = derive(frame, Frame::Wide);
    operand = frame->kind == Frame::Whole ? group.wide : group.whole;
  } else {
    group.hasControl = true;
    operand = derive(frame, Frame::Once);
    operand->inReduction = true;
  }
  read(op->getOperands(), operand);
}

void Planner::readLookupOperands(Operation *op, Frame *frame) {
  OperandRange operands = op->getOperands();
  if (isDynamicView(op)) {
    read(operands.front(), derive(frame, Frame::Once));
    return read(operands.drop_front(), derive(frame, Frame::Memory));
  }
  for (Value operand : operands) {
    Frame *own = derive(frame, countOf(op->getResult(0)) > countOf(operand)
                                   ? Frame::Repeated
                                   : Frame::Once);
    own->takesMasks = operand == operands.back();
    read(operand, own);
  }
}

void Planner::readPlacedOperands(Operation *op, Frame *frame) {
  Group &group = *frame->group;
  if (auto pad = dyn_cast<PadOp>(op)) {
    // As a root it only places the result of the rest of the kernel.
    group.hasControl |= op != group.root;
    read(pad.getX(), op == group.root ? frame : derive(frame, Frame::Once));
    return read(pad.getValue(), derive(frame, Frame::Memory));
  }
  group.hasControl |= op != group.root;
  for (const Piece &piece : piecesOf(cast<ConcatOp>(op))) {
    Frame *own = derive(frame, Frame::Once);
    if (op == group.root)
      own->placement = piece.placement;
    read(piece.source, own);
  }
}

void Planner::readOperands(Operation *op, Frame *frame) {
  Group &group = *frame->group;
  OperandRange operands = op->getOperands();
  if (!isa<ViewOp>(op))
    group.size += static_cast<int64_t>(operands.size());

  switch (fusionKindOf(op)) {
  case FusionKind::Position:
    return;
  case FusionKind::View:
    return read(operands, throughView(frame, cast<ViewOp>(op)));
  case FusionKind::Elementwise:
  case FusionKind::Store:
    if (isHint(op))
      return read(operands.front(), frame);
    if (frame->kind == Frame::PerRow && countOf(op->getResult(0)) > 1)
      group.row = frame->row;
    if (isa<MaskOp>(op)) {
      read(operands.back(), derive(frame, Frame::Memory));
      operands = operands.take_front();
    }
    return read(operands, frame);
  case FusionKind::Lookup:
    return readLookupOperands(op, frame);
  case FusionKind::Placement:
    return readPlacedOperands(op, frame);
  case FusionKind::Reduction:
    return readReductionOperand(op, frame);
  case FusionKind::Update:
    stored.insert(operands.front());
    operands = operands.drop_front();
    [[fallthrough]];
  case FusionKind::Anchor:
  case FusionKind::Standalone:
    group.hasAnchor = true;
    frame = derive(frame, Frame::Memory);
    frame->takesMasks = isa<SortOp, ScatterOp>(op);
    return read(operands, frame);
  case FusionKind::Composite:
    llvm_unreachable("the pass has checked that none is left");
  }
}

Frame *Planner::startKernel(Operation *op) {
  Group &group = groups.emplace_back();
  group.root = op;
  group.count = countOf(isa<PadOp>(op) ? op->getOperand(0) : op->getResult(0));
  group.whole = addFrame({.group = &group, .back = std::nullopt});
  return group.whole;
}

/// Whether a register tile can load whole vectors of its right operand.
static bool hasDenseRows(ContractionOp matmul) {
  auto view = matmul.getRight().getDefiningOp<ViewOp>();
  int64_t n = shapeOf(matmul).back();
  if (!view || n == 1 || matmul.getPanels() ||
      matmul->hasAttr(readsColumnsAttr))
    return true;
  auto below = stripReshapes(view.getSource()).getDefiningOp<ViewOp>();
  return llvm::all_of(ArrayRef({view, below}), [&](ViewOp part) {
    return !part || (llvm::is_contained({0, 1}, part.getMap().innerStride()) &&
                     (part != view || keepsVectors(part.getMap(), n)));
  });
}

/// Whether each of `readers` had better compute `op` than load it.
static bool isCheaperToRepeat(Operation *op, ArrayRef<Frame *> readers,
                              bool viewsOnly) {
  if (isa<MaskOp>(op) && llvm::all_of(readers, std::mem_fn(&Frame::takesMasks)))
    return true;
  return !viewsOnly && isExpansion(op) &&
         llvm::none_of(readers, [](Frame *frame) {
           return frame->kind == Frame::Memory || frame->kind == Frame::PerRow;
         });
}

void Planner::visitKernelOp(Operation *op) {
  Value result = op->getResult(0);
  llvm::SmallSetVector<Frame *, 2> readers = std::move(reads[result]);
  reads.erase(result);
  bool needed = stored.contains(result);
  if (auto matmul = dyn_cast<ContractionOp>(op);
      matmul && !hasDenseRows(matmul))
    stored.insert(matmul.getRight());
  // Counts may limit the loops of other kernels too.
  if (isa<MaskOp, StopOp>(op))
    stored.insert(op->getOperand(1));
  if (std::optional<BlockCopy> copy = BlockCopy::of(op))
    stored.insert_range(copy->counts);
  auto view = dyn_cast<ViewOp>(op);
  bool sharesBuffer = view ? view.isReshape() : isHint(op);
  if (sharesBuffer && needed) {
    stored.insert(op->getOperand(0));
    needed = false;
  }

  StringRef reason;
  if (needed) {
    reason = "it is needed in memory";
  } else if (readers.empty()) {
    return;
  } else if (view || isHint(op) || fusesAs(op, FusionKind::Position) ||
             isDynamicView(op)) {
    // Each kernel gets its own copy of these.
    if (!sharesBuffer && llvm::any_of(readers, [](Frame *frame) {
          return frame->viewDepth >= maxViewDepth;
        }))
      reason = "it lies beneath too many other views";
  } else if (isCheaperToRepeat(op, readers.getArrayRef(), viewsOnly)) {
    // And of these.
  } else if (viewsOnly) {
    reason = "fusion is off";
  } else if (readers.size() > 1) {
    reason = "it is read by several kernels, or in several orders";
  } else {
    reason = refuse(op, *readers.front());
  }

  if (!reason.empty()) {
    if (!needed && !viewsOnly)
      remarkMissed(op->getLoc(), "fusion", "'{0}' ends a kernel: {1}",
                   op->getName().stripDialect(), reason);
    return readOperands(op, startKernel(op));
  }
  for (Frame *frame : readers) {
    if (isDynamicView(op)) {
      frame = derive(frame, Frame::Once);
      ++frame->viewDepth;
    }
    readOperands(op, frame);
  }
}

void Planner::visit(Block &block) {
  for (Operation &op : llvm::reverse(block)) {
    if (isa<TensorOp>(op)) {
      visitKernelOp(&op);
      continue;
    }
    stored.insert_range(op.getOperands());
    for (Region &region : op.getRegions())
      visit(region.front());
  }
}

FusionPlan Planner::takePlan() {
  FusionPlan plan;
  for (const Group &group : groups) {
    plan.kernels.push_back({group.root, group.row});
    plan.roots.insert(group.root);
  }
  return plan;
}

FusionPlan planFusion(func::FuncOp function, bool viewsOnly) {
  Planner planner(viewsOnly);
  planner.visit(function.front());
  return planner.takePlan();
}

} // namespace gcomp
