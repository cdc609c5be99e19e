//===- Branches.cpp - If --------------------------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../Advice.h"
#include "../GraphImporter.h"
#include "LooseAxes.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static StringRef getBranchName(bool taken) {
  return taken ? "then_branch" : "else_branch";
}

/// The outputs of a branch, with null for those that are not wanted, or nothing
/// after an error.
static std::optional<Values> importBranch(NodeBuilder &n, bool taken) {
  const Graph *body = n.graphAttr(getBranchName(taken));
  if (n.failed() ||
      !n.expect(body->outputs.size() >= n.outputCount(),
                "branches with " + Twine(n.outputCount()) + " outputs, found " +
                    Twine(body->outputs.size())))
    return std::nullopt;
  return n.getImporter().importBody(n, *body, {},
                                    [&](size_t i) { return n.wants(i); });
}

/// The same, at the end of `block`.
static std::optional<Values> importBranch(NodeBuilder &n, bool taken,
                                          Block *block) {
  OpBuilder::InsertionGuard guard(n);
  n.setInsertionPointToEnd(block);
  return importBranch(n, taken);
}

/// Makes it a failure at run time to take a branch that has `error`.
static void forbidBranch(NodeBuilder &n, Value cond, bool taken,
                         const Diagnostic &error) {
  std::string branch = "its " + getBranchName(taken).str();
  auto check = AssertOp::create(
      n, taken ? n.unary(ScalarOp::Not, cond) : cond,
      "node '" + n.getNode().name + "' takes " + branch +
          ", which does not fit the shapes that it was compiled for");
  Diagnostic warning(n.getLoc(), DiagnosticSeverity::Warning);
  warning << branch + " does not fit these shapes, so a call that takes it " +
                 "fails; the condition " + describeSources(cond);
  warning.attachNote(error.getLocation()) << error.str();
  n.getImporter().warnIfKept(check, std::move(warning));
}

static void yieldEither(NodeBuilder &n, Value cond, ArrayRef<Block *> blocks,
                        Values first, Values second) {
  llvm::erase(first, Value());
  llvm::erase(second, Value());
  for (auto [a, b] : llvm::zip(first, second)) {
    if (a.getType() == b.getType())
      continue;
    std::string what = "the branches give " + describe(a) + " and " +
                       describe(b) + ", and the condition";
    if (!LooseAxes::canCarry(a, b))
      n.failAsUnknown(cond, what);
    if (!n.mayVary(cond, what))
      return;
  }
  LooseAxes loose;
  loose.add(first, second);
  for (auto [block, values] :
       llvm::zip_equal(blocks, std::array{&first, &second})) {
    OpBuilder::InsertionGuard guard(n);
    n.setInsertionPointToEnd(block);
    *values = loose.pack(n, *values);
    YieldOp::create(n, *values);
  }
  auto op = IfOp::create(n, ValueRange(first).getTypes(), cond);
  moveBlock(blocks[0], op.getThenBody());
  moveBlock(blocks[1], op.getElseBody());
  Values results = loose.unpack(n, op.getResults());
  Values outputs(n.outputCount());
  unsigned next = 0;
  for (auto [i, output] : llvm::enumerate(outputs))
    if (n.wants(i))
      output = results[next++];
  n.yield(outputs);
}

/// A model may hold a branch for each size of its input, and pick one by
/// another input. Then only one of them fits, and to take the other is the
/// caller's mistake. Any other error in a branch is gcomp's to report.
static void convertIf(NodeBuilder &n) {
  Value cond = getCondition(n, n.input(0));
  if (std::optional<int64_t> known = findKnown(n, cond)) {
    if (std::optional<Values> results = importBranch(n, *known != 0))
      n.yield(*results);
    else
      n.fail();
    return;
  }

  GraphImporter &importer = n.getImporter();
  std::array blocks = {importer.createScratchBlock(),
                       importer.createScratchBlock()};
  std::optional<Values> first = importBranch(n, true, blocks[0]);
  std::optional<Diagnostic> misfit;
  if (!first && importer.hasMisfit())
    misfit = importer.takeError();
  std::optional<Values> second;
  if (first || misfit)
    second = importBranch(n, false, blocks[1]);
  if (first && second) {
    yieldEither(n, cond, blocks, *first, *second);
    return;
  }
  if (first && importer.hasMisfit())
    misfit = importer.takeError();
  const std::optional<Values> &fitting = first ? first : second;
  if (!misfit || !fitting) {
    n.fail();
    return;
  }
  forbidBranch(n, cond, !first, *misfit);
  inlineBlock(n, blocks[first ? 0 : 1]);
  n.yield(*fitting);
}

OpFamily getBranchOps() {
  static const OpEntry ops[] = {
      {"If", 1, 1, convertIf, "else_branch then_branch",
       "Known: the condition, if the branches give different ranks."},
  };
  return ops;
}

} // namespace gcomp::onnx
