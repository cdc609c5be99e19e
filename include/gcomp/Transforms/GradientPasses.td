//===- GradientPasses.td - Derivatives ---------------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def Differentiate : Pass<"differentiate", "::mlir::ModuleOp"> {
  let summary = "Replace each `grad` by a forward pass and a backward closure";
  let description = [{
    Reverse mode, innermost `grad` first. Before each level, closures are lifted
    and calls inlined, so that callees and trip counts are known. A `grad`
    becomes its callee's body, under grad mode, and a call of a backward closure
    that captures the forward values it needs. An `if` gives the closure of the
    branch that ran. A loop saves its carried values on each trip, and the
    backward loop runs the body again from them.

    Only values that lead from an argument in `wrt` to the result get backward
    ops. If a loop on that path has no constant trip count, that is an error.

    Afterwards there is no `grad` or `grad_mode`. Run `lift-closures` next.
  }];
  let options = [
    Option<"pruneFirst", "prune-first", "bool", "true",
           "As for function-prune-then-inline">,
    Option<"optimize", "optimize", "bool", "true",
           "As for simplify, which runs on each callee first">
  ];
  let dependentDialects = ["::gcomp::graph::GraphDialect"];
}
