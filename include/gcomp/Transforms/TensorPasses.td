//===- TensorPasses.td - Passes over tensor ops ------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def Simplify : Pass<"simplify", "::mlir::ModuleOp"> {
  let summary = "Fold constants, and remove repeated, dead and needless ops";
  let description = [{
    Accepts any graph. It folds constants within a budget, and never expands a
    splat or a large `broadcast` or `iota`; weights that die are freed. It
    merges equal ops, removes dead ones, applies identities that hold for every
    IEEE value, and hoists invariant ops that cannot fail out of loops.

    The 8- and 16-bit weights of a product or a `gather` are not folded into wider
    ones, except at -O0.

    Two rewrites change rounding: `pow` by 2, 3 or -1 becomes multiplication or
    division, and a constant per-channel scale and shift after a `conv` or
    `matmul` move into its constant weights and its bias.

    Nothing is merged or moved across a `grad_mode` or a closure. While the
    module holds a `grad_mode`, identities are not applied either, since `x * 1`
    computed with the mode off is a constant and `x` is not.

    Without `optimize`, as at -O0, it folds constants and removes dead ops. All
    else applies only to integer and boolean results of up to 64 elements, which
    may decide a branch or a trip count.
  }];
  let options = [
    Option<"optimize", "optimize", "bool", "true",
           "If false, leave the arithmetic as it was written">
  ];
  let dependentDialects = ["::gcomp::graph::GraphDialect"];
}

def AssignLayouts : Pass<"assign-layouts", "::mlir::ModuleOp"> {
  let summary = "Keep channels last from one convolution to the next";
  let description = [{
    Expects no `grad`. Afterwards every convolution and pool is `channels_last`,
    and each `conv_transpose` has become convolutions of stride 1, one for each
    phase of its output. Filters stay `[out, in / groups, window...]`. Only a
    pool or depthwise convolution with no other window beside it stays as it is,
    and such a 1 x 1 convolution becomes a `matmul`.

    The ops in between work on the permuted tensors, so transposes remain only
    where a tensor meets a function's signature, a `matmul` or the values that
    control flow carries. Run `simplify` next, to fold those of constants.

    Where all phases of a `conv_transpose` have at most 16 output channels
    together, from 16 or more inputs, its filter gains zero taps, so that the
    phases share one convolution and fill its vectors. An infinite input then
    gives NaN in the outputs that those taps reach, less than a stride further.
  }];
  let options = [
    Option<"optimize", "optimize", "bool", "true",
           "If false, as at -O0, add no zero taps and put all channels last">
  ];
  let dependentDialects = ["::gcomp::graph::GraphDialect"];
}
