//===- ExecOps.cpp - Views, kernels and buffers ---------------------------===//

#include "gcomp/Dialect/Exec/ExecOps.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "gcomp/Dialect/Exec/ExecDialect.cpp.inc"

namespace gcomp::exec {

template <typename T>
static mlir::FailureOr<llvm::SmallVector<T>>
parseList(mlir::AsmParser &parser) {
  llvm::SmallVector<T> list;
  auto parseOne = [&]() -> mlir::ParseResult {
    mlir::FailureOr<T> element = mlir::FieldParser<T>::parse(parser);
    if (succeeded(element))
      list.push_back(*element);
    return mlir::failure(failed(element));
  };
  if (parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square,
                                     parseOne))
    return mlir::failure();
  return list;
}

template <typename T>
static void printList(mlir::AsmPrinter &printer, llvm::ArrayRef<T> list) {
  printer << '[';
  llvm::interleaveComma(list, printer);
  printer << ']';
}

} // namespace gcomp::exec

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Exec/ExecAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/ExecOps.cpp.inc"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::exec {

void ExecDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "gcomp/Dialect/Exec/ExecAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Exec/ExecOps.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Exec/SizeOps.cpp.inc"
      >();
}

LogicalResult ViewOp::verify() {
  if (getSizes().size() != getStrides().size() ||
      product(getSizes()) != countOf(getResult()) ||
      elementOf(getSource()) != elementOf(getResult()))
    return emitOpError("expects sizes and strides that make up its result");
  auto [low, high] = getMap().reach();
  if (low < 0 || high >= countOf(getSource()))
    return emitOpError("reads outside its source");
  return success();
}

/// `matrix` gives the shape in which so many rows of the right side are stored.
static bool blocksFit(ContractionOp op, function_ref<Shape(int64_t)> matrix) {
  auto sizeOf = [&](Value parameter, int64_t axis) -> int64_t {
    int64_t count =
        rankOf(parameter) < 3 ? 0 : shapeOf(parameter).take_back(2)[axis];
    return count > 0 && op.getK() % count == 0 ? op.getK() / count : 0;
  };
  bool isInteger = elementOf(op.getLeft()).isSignlessInteger(8);
  if (op.getBlocks().size() != (isInteger ? 4 : 2) || op.getBatch() != 1 ||
      !op.getAccumulator().isF32() ||
      !elementOf(op.getRight()).isUnsignedInteger(8))
    return false;
  int64_t word = 4 * op.getStepsPerRow();
  int64_t size = sizeOf(op.getScales(), 0);
  if (size == 0 || size % word != 0 ||
      shapeOf(op.getScales()) != ArrayRef(matrix(op.getK() / size)) ||
      shapeOf(op.getZeros()) != shapeOf(op.getScales()))
    return false;
  if (!isInteger)
    return true;
  int64_t run = sizeOf(op.getLeftSums(), 1);
  return run > 0 && run % word == 0 && size % run == 0 &&
         elementOf(op.getLeftSums()).isSignlessInteger(32) &&
         llvm::all_of(op.getBlocks().drop_front(2), [&](Value parameter) {
           int64_t own = sizeOf(parameter, 1);
           return own > 0 && own % run == 0 &&
                  countOf(parameter) == op.getM() * (op.getK() / own);
         });
}

LogicalResult ContractionOp::verify() {
  if (rankOf(getResult()) != 3 ||
      shapeOf(getLeft()).drop_back() != shapeOf(getResult()).drop_back())
    return emitOpError("expects a row of the result for each on the left");
  if (!isElementType(getAccumulator()) || isHalf(getAccumulator()))
    return emitOpError("cannot sum in ") << getAccumulator();
  int64_t rows = getK() / getStepsPerRow();
  PanelsAttr panels = getPanelsAttr();
  if (panels) {
    int64_t width = panels.getWidth();
    if (width < 1 || rankOf(getRight()) != 4 || width > getPitch())
      return emitOpError("expects panels that hold their width");
    if (getGroup() < 1 || rows % getGroup() != 0)
      return emitOpError("expects whole groups of rows in its panels");
  }
  auto matrix = [&](int64_t height) -> Shape {
    if (!panels)
      return {getBatch(), height, getN()};
    return {getBatch(), llvm::divideCeilSigned(getN(), panels.getWidth()),
            height, getPitch()};
  };
  if (shapeOf(getRight()) != ArrayRef(matrix(rows)))
    return emitOpError("expects a right operand of ")
           << formatShape(matrix(rows));
  if ((hasBlocks() || getNibbles()) && !blocksFit(*this, matrix))
    return emitOpError("expects blocks that fit its operands");
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  Block &body = getBody().front();
  if (!llvm::equal(body.getArgumentTypes(), getOperandTypes()) ||
      body.back().getNumOperands() != 1 || getRoot().getType() != getType())
    return emitOpError("expects a body from its inputs to its result");
  return getSchedule() ? verifySchedule() : success();
}

Operation *KernelOp::getAnchor() {
  for (Operation &op : getBody().front())
    if (fusesAs(&op, FusionKind::Anchor))
      return &op;
  return nullptr;
}

bool KernelOp::needsOwnNest() {
  if (Operation *anchor = getAnchor())
    return !isa<ContractionOp>(anchor);
  Operation *root = getRoot().getDefiningOp();
  return fusesAs(root, FusionKind::Standalone) ||
         (fusesAs(root, FusionKind::Update) &&
          !isa<DynamicUpdateSliceOp>(root));
}

SmallVector<Piece> KernelOp::getPieces() {
  Value root = getRoot();
  if (auto pad = root.getDefiningOp<PadOp>())
    return {{pad.getX(), placementOf(pad)}};
  if (auto copy = root.getDefiningOp<CopyOp>())
    return {Piece::whole(copy.getSource())};
  if (auto update = root.getDefiningOp<DynamicUpdateSliceOp>())
    return {
        {update.getUpdate(),
         StridedMap::block(shapeOf(root), {}, shapeOf(update.getUpdate()))}};
  auto concat = root.getDefiningOp<ConcatOp>();
  if (!concat)
    return {Piece::whole(root)};
  return piecesOf(concat);
}

Operation *KernelOp::getAnchorOf(const Piece &piece) {
  // An epilogue leads nowhere but to its own piece.
  Operation *anchor = getAnchor();
  for (Operation *op = anchor; op && op->getNumResults() > 0;
       op = *op->user_begin())
    if (op->getResult(0) == piece.source)
      return anchor;
  return nullptr;
}

SmallVector<std::pair<Operation *, int64_t>> KernelOp::getUnorderedSums() {
  SmallPtrSet<Operation *, 4> ordered;
  for (Attribute nest : getScheduleAttr().getNests()) {
    if (isa<TilesAttr>(nest))
      ordered.insert(getAnchor());
    if (auto rows = dyn_cast<RowsAttr>(nest))
      for (RowPassAttr pass : rows.getPasses())
        if (pass.getReduction())
          ordered.insert(getOpAt(*pass.getReduction()));
  }
  SmallVector<std::pair<Operation *, int64_t>> sums;
  for (Operation &op : getBody().front())
    if (isa<ReduceOp, ContractionOp>(op) && !ordered.contains(&op))
      sums.emplace_back(&op, countTerms(&op));
  return sums;
}

Operation *KernelOp::getOpAt(int64_t position) {
  return &*std::next(getBody().front().begin(), position);
}

int64_t KernelOp::getPositionOf(Operation *op) {
  return std::distance(getBody().front().begin(), op->getIterator());
}

std::string KernelOp::describe() {
  // Enough to tell kernels apart in a profile, and still fit a column.
  constexpr size_t maxWords = 5;
  SetVector<StringRef> words;
  getBody().walk([&](Operation *op) {
    if (!isa<ViewOp, CopyOp, KernelOp>(op) && op->getNumResults() > 0 &&
        !op->hasTrait<OpTrait::ConstantLike>() && words.size() < maxWords)
      words.insert(op->getName().stripDialect());
  });
  if (words.empty())
    return getInputs().empty() ? "fill" : "copy";
  return llvm::join(words, "_");
}

int64_t countTerms(Operation *op) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return countOf(scatter.getIndices());
  if (auto product = dyn_cast<ContractionOp>(op))
    return product.getK();
  return isa<ReduceOp, SortOp>(op) ? shapeOf(op->getOperand(0))[1] : 0;
}

int64_t vectorLanes(int64_t vectorBytes, Type element) {
  return std::max<int64_t>(
      vectorBytes / std::max<int64_t>(elementBytes(element), 4), 1);
}

ViewOp findPermutation(Value anchor, Value end) {
  if (countOf(anchor) == 1)
    return {};
  for (Value value = anchor; value != end;) {
    Operation *user = *value.getUsers().begin();
    if (auto view = dyn_cast<ViewOp>(user); view && !view.isReshape())
      return view;
    value = user->getResult(0);
  }
  return {};
}

bool hasInterleavedBatch(ContractionOp matmul, Value end) {
  auto swapsFirstTwo = [](ViewOp view, ArrayRef<int64_t> shape) {
    return view && countOf(view) == countOf(view.getSource()) &&
           view.getMap() == StridedMap::transpose(shape, {1, 0, 2});
  };
  ArrayRef<int64_t> left = shapeOf(matmul.getLeft());
  return swapsFirstTwo(matmul.getLeft().getDefiningOp<ViewOp>(),
                       {left[1], left[0], left[2]}) &&
         swapsFirstTwo(findPermutation(matmul, end), shapeOf(matmul));
}

SmallVector<Piece> piecesOf(ConcatOp concat) {
  SmallVector<Piece> pieces;
  Shape starts(rankOf(concat), 0);
  int64_t axis = resolveAxis(concat.getAxis(), rankOf(concat));
  for (Value piece : concat.getInputs()) {
    pieces.push_back(
        {piece, StridedMap::block(shapeOf(concat), starts, shapeOf(piece))});
    starts[axis] += shapeOf(piece)[axis];
  }
  return pieces;
}

StridedMap placementOf(PadOp pad) {
  Shape steps = valuesOr(pad.getInterior(), rankOf(pad), 0);
  for (int64_t &step : steps)
    ++step;
  return StridedMap::block(shapeOf(pad), pad.getLow(), shapeOf(pad.getX()),
                           steps);
}

Value createView(ImplicitLocOpBuilder &builder, Value source, StridedMap map,
                 ArrayRef<int64_t> shape) {
  while (auto inner = source.getDefiningOp<ViewOp>()) {
    std::optional<StridedMap> merged = map.then(inner.getMap());
    if (!merged)
      break;
    map = *merged;
    source = inner.getSource();
  }
  if (shapeOf(source) == shape && map.isIdentity(countOf(source)))
    return source;
  return ViewOp::create(builder, typeOf(source).clone(shape), source,
                        map.getSizes(), map.getStrides(), map.getOffset());
}

Value createReshape(ImplicitLocOpBuilder &builder, Value source,
                    ArrayRef<int64_t> shape) {
  if (shapeOf(source) == shape)
    return source;
  return createView(builder, source, StridedMap::identity(product(shape)),
                    shape);
}

Value stripReshapes(Value value) {
  while (auto view = value.getDefiningOp<ViewOp>()) {
    if (!view.isReshape())
      break;
    value = view.getSource();
  }
  return value;
}

} // namespace gcomp::exec
