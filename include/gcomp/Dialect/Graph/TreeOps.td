//===- TreeOps.td - Decision trees -------------------------*- tablegen -*-===//

#ifndef GCOMP_DIALECT_GRAPH_TREEOPS_TD
#define GCOMP_DIALECT_GRAPH_TREEOPS_TD

include "gcomp/Dialect/Graph/GraphBase.td"

// The links are attributes, so that the shape rule can prove that every walk
// ends at a leaf. No values in the operands can change that.
def Graph_TreeEnsembleOp : Graph_TensorOp<"tree_ensemble", "Composite",
    "for each row of x, the sum of the leaves that it reaches from `roots`"> {
  let description = [{
    x is `[rows, columns]`, `thresholds` is `[branches]` and `leaves` is
    `[count, width]`, all `f32` or all `f64`. The nodes are the branches, then
    the leaves, numbered from 0. Branch i leads to node `left[i]` if the row's
    column `features[i]` is at most `thresholds[i]`, or is NaN while
    `missing_left[i]` (default 0) is 1, and else to node `right[i]`. Both are
    above i. `roots` is cut into `groups` equal runs with a sum each, so the
    result is `[rows, groups * width]`. Sums are kept in `f64`, in the order of
    `roots`. `reduction` may be `"max"` or `"min"` instead.
  }];
  let arguments = (ins Graph_Tensor:$x, Graph_Tensor:$thresholds,
                       Graph_Tensor:$leaves, Graph_Ints:$roots,
                       Graph_Ints:$features, Graph_Ints:$left,
                       Graph_Ints:$right, Graph_OptionalInts:$missing_left,
                       DefaultValuedAttr<Graph_Int, "1">:$groups,
                       DefaultValuedStrAttr<StrAttr, "add">:$reduction);
}

#endif // GCOMP_DIALECT_GRAPH_TREEOPS_TD
