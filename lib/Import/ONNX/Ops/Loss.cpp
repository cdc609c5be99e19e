//===- Loss.cpp - Classification losses -----------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// The negative log-likelihood of the targets in input 1, with the class
/// weights in input 2. Classes run along axis 1 of `scores`.
static Value getLoss(NodeBuilder &n, Value scores) {
  Value targets = n.indexInput(1);
  if (!n.expectFloats(scores) || !n.expectRank(scores, "scores", 2, maxRank))
    return scores;
  n.expectShape(targets, "targets",
                joinSizes({sizeOf(scores, 0), sizesFrom(scores, 2)}));
  if (n.has(2))
    n.expectShape(n.input(2), "weights", sizeOf(scores, 1));

  Value counted = n.splat(n.getI1Type(), sizesOf(targets), 1);
  if (n.hasAttr("ignore_index")) {
    counted = n.ne(targets, n.index(n.intAttr("ignore_index")));
    targets = n.select(counted, targets, 0);
  }
  Value weights = n.has(2) ? n.gather(n.input(2), targets, 0)
                           : n.scalar(elementOf(scores), 1);
  Value picked =
      squeeze(n, gatherElements(n, scores, unsqueeze(n, targets, 1), 1), 1);
  Value losses = n.select(counted, n.neg(n.mul(picked, weights)), 0);

  StringRef reduction = n.choiceAttr("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  Shape axes = axisRange(0, rankOf(losses));
  Value total = n.sum(losses, axes);
  if (reduction == "sum")
    return total;
  return n.div(total, n.sum(n.select(counted, weights, 0), axes));
}

static void convertNegativeLogLikelihoodLoss(NodeBuilder &n) {
  n.widen();
  n.yield(getLoss(n, n.input(0)));
}

static void convertSoftmaxCrossEntropyLoss(NodeBuilder &n) {
  n.widen();
  Value logProbabilities = logSoftmax(n, n.input(0), 1);
  n.yield({getLoss(n, logProbabilities), logProbabilities});
}

OpFamily getLossOps() {
  static const OpEntry ops[] = {
      {"NegativeLogLikelihoodLoss", 12, 3, convertNegativeLogLikelihoodLoss,
       "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", 12, 3, convertSoftmaxCrossEntropyLoss,
       "ignore_index reduction"},
  };
  return ops;
}

} // namespace gcomp::onnx
