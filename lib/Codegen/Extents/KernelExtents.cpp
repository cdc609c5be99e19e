//===- KernelExtents.cpp - The extents that limit a kernel's loops --------===//

#include "Extents/OpExtents.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static KernelOp kernelOf(Operation *op) {
  return cast<KernelOp>(isa<KernelOp>(op) ? op : op->getParentOp());
}

static int64_t findOrAddInput(KernelOp kernel, Value size) {
  for (OpOperand &input : kernel->getOpOperands())
    if (stripReshapes(input.get()) == size)
      return input.getOperandNumber();
  kernel.getInputsMutable().append(size);
  return kernel.getBody()
      .addArgument(size.getType(), size.getLoc())
      .getArgNumber();
}

void recordExtents(Operation *op, const Extents &extents) {
  SmallVector<Attribute> records;
  for (const auto &[period, count] : extents.list())
    for (const Count::Term &term : count.terms)
      records.push_back(ExtentAttr::get(
          op->getContext(), period, findOrAddInput(kernelOf(op), term.size),
          term.add, term.divisor, term.scale, term.offset));
  if (!records.empty())
    op->setAttr(extentsAttr, ArrayAttr::get(op->getContext(), records));
}

Extents getRecordedExtents(Operation *op) {
  auto records = op->getAttrOfType<ArrayAttr>(extentsAttr);
  if (!records)
    return {};
  std::map<int64_t, Count> counts;
  for (auto record : records.getAsRange<ExtentAttr>())
    counts[record.getPeriod()].terms.push_back(
        {kernelOf(op).getBody().getArgument(record.getInput()), record.getAdd(),
         record.getDivisor(), record.getScale(), record.getOffset()});
  Extents extents;
  for (const auto &[period, count] : counts)
    extents.narrow(Extents(period, count));
  return extents;
}

Extents extentsOf(KernelOp kernel, const Piece &piece) {
  Extents needed = getRecordedExtents(kernel);
  if (piece.source == kernel.getRoot())
    return needed;
  // A `concat` may have one tensor as several pieces. The first needs most.
  Operation *root = kernel.getRoot().getDefiningOp();
  for (OpOperand &operand :
       root->getOpOperands().drop_front(kernel.getUpdates()))
    if (operand.get() == piece.source)
      return neededOf(operand, needed);
  llvm_unreachable("a piece is an operand of the root");
}

Extents extentsOfAnchor(KernelOp kernel, const Piece &piece) {
  Extents needed = extentsOf(kernel, piece);
  Value anchor = kernel.getAnchor()->getResult(0);
  ViewOp view = findPermutation(anchor, piece.source);
  return view ? needed.readThrough(view.getMap(), shapeOf(anchor)) : needed;
}

Extents extentsOf(KernelOp kernel, const Sweep &sweep) {
  Piece piece = kernel.getPieces().front();
  Attribute nest = kernel.getScheduleAttr().getNests().front();
  auto rowsOf = [&](Value tensor, const Extents &needed) {
    return needed.perAxis({sweep.rows, countOf(tensor) / sweep.rows}).front();
  };
  if (auto output = dyn_cast_if_present<WinogradOutputOp>(kernel.getAnchor()))
    return rowsOf(
        output.getPatches(),
        neededOf(output.getPatchesMutable(), extentsOfAnchor(kernel, piece)));
  auto tiles = dyn_cast<TilesAttr>(nest);
  if (!tiles)
    return rowsOf(piece.source, extentsOf(kernel, piece));

  auto product = cast<ContractionOp>(kernel.getAnchor());
  int64_t line = tiles.getLine();
  Shape shape = {product.getBatch(), product.getM() / line, line,
                 product.getN()};
  SmallVector<Extents> axes = extentsOfAnchor(kernel, piece).perAxis(shape);
  axes[2] = axes[2].inParts(line, tiles.getRows());
  shape[2] = llvm::divideCeilSigned(line, tiles.getRows());
  return Extents::ofAxes(
      ArrayRef(shape).drop_back().drop_front(sweep.spansBatch),
      ArrayRef(axes).drop_back().drop_front(sweep.spansBatch));
}

} // namespace gcomp
