//===- VerifySchedule.cpp - A schedule must fit its kernel ----------------===//
//
// Emitters follow a schedule without question. So whatever would make them
// skip an element, or leave their scratch memory or stack, is an error here.
//
//===----------------------------------------------------------------------===//

#include "gcomp/Dialect/Exec/Sweep.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp::exec {

static bool divides(int64_t part, int64_t whole) {
  return part > 0 && whole % part == 0;
}

static bool isWithin(int64_t value, int64_t limit) {
  return value >= 1 && value <= limit;
}

/// Whether `terms` takes each of `count` terms once.
static bool covers(TermsAttr terms, int64_t count) {
  return terms && divides(terms.getRun(), count) && terms.getRestart() >= 0 &&
         isWithin(terms.getTurns(), terms.getRun()) &&
         isWithin(terms.getChains(), terms.getRun());
}

/// Whether each of the extents of `op` has a count, for a part of `size`.
static bool fitsExtents(KernelOp kernel, Operation *op, int64_t size) {
  auto extents = op->getAttrOfType<ArrayAttr>(extentsAttr);
  return !extents || llvm::all_of(extents, [&](Attribute entry) {
    auto extent = dyn_cast<ExtentAttr>(entry);
    if (!extent || !isWithin(extent.getInput() + 1, kernel.getNumOperands()))
      return false;
    Value count = kernel.getOperand(extent.getInput());
    return countOf(count) == 1 && elementOf(count).isSignlessInteger(64) &&
           divides(extent.getPeriod(), size) && extent.getScale() > 0 &&
           isWithin(extent.getAdd() + 1, extent.getDivisor());
  });
}

/// Whether every number of rows that may be left of a line finds a tile that
/// ends within it.
static bool endsLines(TilesAttr nest) {
  int64_t rest = nest.getLine() % nest.getRows();
  int64_t below = 0;
  for (ShortTileAttr tile : nest.getShortTiles()) {
    if (tile.getRows() <= below || tile.getRows() >= nest.getRows() ||
        (below < rest && tile.getRows() > rest) ||
        !covers(tile.getTerms(), nest.getTerms().getRun()))
      return false;
    below = tile.getRows();
  }
  return below >= rest || nest.getShortTiles().empty();
}

static bool keepsVectorsInPanels(ContractionOp product, TilesAttr nest) {
  auto endsWithVector = [&](int64_t columns) {
    return columns >= product.getN() || columns % nest.getLanes() == 0;
  };
  int64_t width = product.getPanels()->getWidth();
  return width == nest.getColumns() ||
         (endsWithVector(width) && endsWithVector(nest.getColumns()));
}

static bool multipliesWords(ContractionOp product, TilesAttr nest) {
  Type left = elementOf(product.getLeft());
  Type right = elementOf(product.getRight());
  int64_t word = product.getGroup() * product.getStepsPerRow();
  if (product.getGroup() * elementBytes(right) != 4 ||
      product.getPitch() % nest.getLanes() != 0 ||
      !divides(word, nest.getDepth()))
    return false;
  if (product.hasLeftBlocks())
    return nest.getDepth() * shapeOf(product.getLeftSums()).back() ==
           product.getK();
  if (isFloat(left))
    return nest.getDepth() == word && product.getAccumulator().isF32() &&
           (right.isBF16() || product.hasBlocks());
  return left.isInteger(8) && right.isSignlessInteger(8) &&
         product.getAccumulator().isSignlessInteger(32);
}

namespace {
/// Each check gives the rule that a nest breaks, or nothing.
struct NestChecker {
  KernelOp kernel;
  ScheduleAttr schedule;
  Value source;

  StringRef check(Attribute nest);
  StringRef check(VectorsAttr nest);
  StringRef check(SquaresAttr nest);
  StringRef check(RowsAttr nest);
  StringRef check(RowPassAttr pass, int64_t count, int64_t &scratchUsed);
  StringRef check(TilesAttr nest);
  StringRef check(AttendAttr nest);
  StringRef check(WalksAttr nest);
  StringRef check(SortAttr nest);

  int64_t lanesFor(Type element) const {
    return vectorLanes(schedule.getVectorBytes(), element);
  }
  template <typename Op>
  Op opAt(int64_t position) {
    int64_t last = kernel.getPositionOf(&kernel.getBody().front().back());
    return position >= 0 && position < last
               ? dyn_cast<Op>(kernel.getOpAt(position))
               : Op();
  }
};
} // namespace

StringRef NestChecker::check(VectorsAttr nest) {
  if (!isWithin(nest.getLanes(),
                maxVectorsAtOnce * lanesFor(elementOf(source))))
    return "has too many lanes";
  if (!divides(nest.getRun(), countOf(source)) ||
      !divides(nest.getLine(), countOf(source) / nest.getRun()) ||
      nest.getLength() < 1 || nest.getGroup() < 1)
    return "does not divide its piece into lines of runs";
  return "";
}

StringRef NestChecker::check(SquaresAttr nest) {
  int64_t lanes = nest.getLanes();
  if (lanes != lanesFor(elementOf(source)) ||
      std::ssize(nest.getTurned()) * lanes > maxStagedVectors)
    return "turns more than fits its stack";
  if (!divides(nest.getRun(), countOf(source)) ||
      !divides(nest.getHeight(), countOf(source) / nest.getRun()))
    return "does not divide its piece into matrices";
  for (int64_t position : nest.getTurned())
    if (auto view = opAt<ViewOp>(position);
        !view || countOf(view) != countOf(source))
      return "turns what is no view of the size of its piece";
  return "";
}

StringRef NestChecker::check(RowPassAttr pass, int64_t count,
                             int64_t &scratchUsed) {
  int64_t row = kernel.getRow();
  Value passed = source;
  if (std::optional<int64_t> position = pass.getReduction()) {
    auto reduction = opAt<ReduceOp>(*position);
    if (!reduction || countOf(reduction->getResult(0)) != count)
      return "names no reduction of its rows";
    passed = reduction->getOperand(0);
  }
  if (countOf(passed) != count * row || !covers(pass.getTerms(), row) ||
      !llvm::isPowerOf2_64(pass.getLanes()) ||
      pass.getLanes() > maxVectorsAtOnce * lanesFor(elementOf(passed)))
    return "does not divide its rows into runs of vectors";
  for (int64_t position : pass.getPerRow())
    if (auto view = opAt<ViewOp>(position);
        !view || countOf(view.getSource()) != count)
      return "names no view of one element for each row";
  if (pass.getKept().size() != pass.getOffsets().size())
    return "needs an offset for each value that it keeps";
  for (auto [position, offset] : llvm::zip(pass.getKept(), pass.getOffsets())) {
    auto op = opAt<TensorOp>(position);
    if (!op || countOf(op->getResult(0)) != count * row)
      return "keeps what does not consist of its rows";
    int64_t bytes = row * elementBytes(elementOf(op->getResult(0)));
    if (offset < 0 || offset + bytes > schedule.getScratch())
      return "keeps a row outside its scratch memory";
    scratchUsed += bytes;
  }
  return "";
}

StringRef NestChecker::check(RowsAttr nest) {
  if (nest.getPasses().empty() || (nest.getPasses().back().getReduction() &&
                                   countOf(source) != nest.getCount()))
    return "has no pass that gives its piece";
  int64_t scratchUsed = 0;
  for (RowPassAttr pass : nest.getPasses())
    if (StringRef rule = check(pass, nest.getCount(), scratchUsed);
        !rule.empty())
      return rule;
  return scratchUsed > schedule.getScratch()
             ? "keeps more rows than its scratch memory holds"
             : "";
}

StringRef NestChecker::check(TilesAttr nest) {
  auto product = dyn_cast_if_present<ContractionOp>(
      kernel.getAnchorOf(Piece::whole(source)));
  if (!product)
    return "has tiles, but no product";
  if (nest.getLanes() != lanesFor(product.getAccumulator()) ||
      nest.getColumns() < 1 ||
      !isWithin(nest.getRows(),
                maxStagedVectors /
                    divideCeilSigned(nest.getColumns(), nest.getLanes())))
    return "has a tile that does not fit its stack";
  if (product.getPanels() && !keepsVectorsInPanels(product, nest))
    return "has tiles whose vectors would straddle two panels";
  if (!divides(nest.getLine(), product.getM()) ||
      !divides(nest.getDepth(), product.getK()) ||
      !covers(nest.getTerms(), product.getK() / nest.getDepth()) ||
      nest.getBlock() < 1)
    return "does not divide the product into lines and runs";
  if (!endsLines(nest))
    return "has short tiles that do not fit the ends of its lines";
  if (nest.getTurned() && (product.getPanels() ||
                           product.getK() * nest.getColumns() *
                                   elementBytes(elementOf(product.getRight())) >
                               schedule.getScratch()))
    return "turns a panel outside its scratch memory";
  if (product->hasAttr(extentsAttr) && nest.getDepth() > 1)
    return "cannot end its sums after any step";
  if (product.getGroup() > 1 || product.hasBlocks())
    return multipliesWords(product, nest)
               ? ""
               : "cannot multiply the groups of rows as words of 32 bits";
  bool inPanels = product.getPanels() && isa<BlockArgument>(product.getRight());
  if (!inPanels && (nest.getDepth() > 1 || nest.getPrefetch()))
    return "needs the addresses of panels";
  if (nest.getDepth() > 1 &&
      (nest.getColumns() < product.getN() ||
       nest.getDepth() * product.getPitch() > nest.getLanes()))
    return "shares a vector among more steps than fit";
  return "";
}

StringRef NestChecker::check(AttendAttr nest) {
  if (nest.getLanes() < 1 || nest.getVectors() < 1 ||
      !divides(nest.getTile(), nest.getBlock()))
    return "does not divide a block of keys into tiles";
  auto op = cast<AttentionOp>(kernel.getAnchor());
  if (!llvm::isPowerOf2_64(nest.getSpread()) ||
      !divides(nest.getSpread(), nest.getLanes()) ||
      op.getDepth() % nest.getSpread() != 0 ||
      op.getWidth() % nest.getSpread() != 0)
    return "spreads a query unevenly";
  if (nest.getPrefetch() &&
      (op.getDepth() != op.getWidth() || op.getKeyCount() < nest.getBlock() ||
       op.getDepth() % widestVector != 0))
    return "fetches ahead what are not equal rows of whole cache lines";
  if (AttentionScratch(op, nest).bytes > schedule.getScratch())
    return "attends outside its scratch memory";
  return "";
}

StringRef NestChecker::check(WalksAttr nest) {
  if (nest.getBlock() < 1 || !divides(nest.getLanes(), nest.getBlock()))
    return "does not divide a block of rows into lanes";
  return "";
}

StringRef NestChecker::check(SortAttr nest) {
  auto op = source.getDefiningOp<SortOp>();
  int64_t size = shapeOf(op.getX())[1];
  int64_t spare = nest.getCapacity() - op.getCount();
  bool buffers = nest.getCapacity() == size ||
                 (nest.getCapacity() < size && spare >= nest.getLanes());
  bool fits = nest.getRadix() ? buffers && !nest.getAcross() : spare >= 1;
  if (!fits || nest.getLanes() != lanesFor(elementOf(op.getX())))
    return "has no room for the items of its sort";
  if (SortScratch(op, nest).bytes > schedule.getScratch())
    return "sorts outside its scratch memory";
  return "";
}

StringRef NestChecker::check(Attribute nest) {
  Operation *root = kernel.getRoot().getDefiningOp();
  if (isa<OwnAttr, AttendAttr, WalksAttr, SortAttr>(nest) !=
          kernel.needsOwnNest() ||
      isa<AttendAttr>(nest) !=
          isa_and_nonnull<AttentionOp>(kernel.getAnchor()) ||
      isa<WalksAttr>(nest) != isa<WalkTreesOp>(root) ||
      isa<SortAttr>(nest) != isa<SortOp>(root))
    return "is not the kind that the kernel's ops need";
  if (isa<RowsAttr>(nest) != (kernel.getRow() > 0))
    return "must go through rows if, and only if, the kernel does";
  return TypeSwitch<Attribute, StringRef>(nest)
      .Case<VectorsAttr, SquaresAttr, RowsAttr, TilesAttr, AttendAttr,
            WalksAttr, SortAttr>([&](auto nest) { return check(nest); })
      .Case([](OwnAttr) { return ""; })
      .Default(StringRef("is no loop nest"));
}

static LogicalResult verifyBands(KernelOp kernel, ScheduleAttr schedule) {
  Chain chain;
  int64_t used = 0;
  for (Operation &op : kernel.getBody().front().without_terminator()) {
    auto part = dyn_cast<KernelOp>(op);
    if (!part || !chain.append(part))
      return op.emitOpError("cannot take turns with the kernel before it");
    used = std::max(used, part.getScheduleAttr().getScratch());
  }
  ArrayRef<Attribute> nests = schedule.getNests();
  auto nest = nests.size() == 1 ? dyn_cast<BandsAttr>(nests.front()) : nullptr;
  if (!nest || nest.getHeight() < 1 ||
      nest.getOffsets().size() + 1 != chain.size() ||
      kernel.getRoot().getDefiningOp() != chain.getKernels().back())
    return kernel.emitOpError(
        "expects bands, with a buffer between each two parts");
  SmallVector<int64_t> live = chain.liveCounts(nest.getHeight());
  int64_t ring = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    KernelOp part = chain.getKernels()[i];
    SmallVector<int64_t> rings = {i < live.size() && !part.getRings().empty()
                                      ? part.getRings().front()
                                      : 0};
    for (Value input : part.getInputs())
      rings.push_back(isa<OpResult>(input) ? ring : 0);
    if (part.getRings() != ArrayRef(rings))
      return part.emitOpError(
          "expects rings just between it and its neighbours");
    if (i == live.size())
      break;
    ring = rings.front();
    int64_t offset = nest.getOffsets()[i];
    int64_t end = offset + ring * elementBytes(elementOf(part));
    if (ring < live[i] || offset < used || end > schedule.getScratch())
      return part.emitOpError("has no room for a band of ")
             << live[i] << " elements";
    used = end;
  }
  return success();
}

LogicalResult KernelOp::verifySchedule() {
  ScheduleAttr schedule = getScheduleAttr();
  if (schedule.getTasks() < 1 || schedule.getScratch() < 0)
    return emitOpError("expects at least one task, and no negative scratch");
  if (getRoot().getDefiningOp<KernelOp>())
    return verifyBands(*this, schedule);
  if (getBand() < 0 ||
      (getBand() > 0) != isa<KernelOp>((*this)->getParentOp()) ||
      (getBand() > 0) == getRings().empty())
    return emitOpError(
        "must have a band and rings if, and only if, it is nested");
  if (!fitsExtents(*this, *this, countOf(getResult())))
    return emitOpError("expects extents that fit its result and its inputs");
  for (Operation &op : getBody().front())
    if (!fitsExtents(*this, &op, countTerms(&op)))
      return op.emitOpError("expects extents that fit its terms");
  SmallVector<Piece> pieces = getPieces();
  if (pieces.size() != schedule.getNests().size())
    return emitOpError("expects a nest for each piece of its result");
  for (auto [piece, nest] : llvm::zip(pieces, schedule.getNests())) {
    StringRef rule = NestChecker{*this, schedule, piece.source}.check(nest);
    if (!rule.empty())
      return emitOpError("has a nest that ") << rule;
  }

  for (auto [op, count] : getUnorderedSums()) {
    auto terms = op->getAttrOfType<TermsAttr>(termsAttr);
    if (!covers(terms, count) || terms.getRun() != count ||
        (isa<ContractionOp>(op) && terms.getChains() > 1))
      return op->emitOpError("needs an order that has its terms as one run");
  }
  return success();
}

} // namespace gcomp::exec
