//===- ControlFlowPasses.td - Closures, calls and loops ----*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

class ControlFlowPass<string flag> : Pass<flag, "::mlir::ModuleOp">;

def LiftClosuresPass : ControlFlowPass<"lift-closures"> {
  let summary = "Turns closures into functions that take a context";
  let description = [{
    A closure's body becomes a private function. The values that it captures,
    each once and in order of first use, are packed into a context tuple, which
    the function takes first and unpacks. The lifted body loses its dead and its
    repeated nodes.

    Of the pair (function, context), only the context exists at run time: a
    function is specialised for the closures that it is passed. A closure that
    is chosen at run time becomes a tuple of a tag and each candidate's context,
    and a call of it becomes a branch on that tag.

    Afterwards no value is a closure, every `call` and `grad` names a function,
    and every function is reached from an entry. Recursion, a context that could
    contain itself, and a tuple or closure in an entry's signature are errors.
  }];
}

def FlattenTuplesPass : ControlFlowPass<"flatten-tuples"> {
  let summary = "Replaces each tuple by the tensors that it holds";
  let description = [{
    Lifts any closures first. Functions, calls, branches and loops then take and
    give a tuple's tensors in its place, and `wrt` follows its arguments.
    Afterwards every value is a tensor.
  }];
}

def LoopUnrollBudgetPass : ControlFlowPass<"loop-unroll-budget"> {
  let summary = "Unrolls loops with a known trip count, within a budget";
  let description = [{
    Lifts any closures and flattens any tuples first, and prunes a body before
    it measures it. A `for` with a constant count, or a `while` whose condition
    follows from constants, is unrolled if the nodes that this adds fit what is
    left of its nest's budget. Inner loops go first, and a call counts as the
    nodes that inlining it would give.

    A nest is an outermost loop with all that runs inside it. What it has spent
    is recorded in a `graph.nest` attribute, which later runs honour. The loops
    of a function that is called twice, or from a loop, wait until it is
    inlined. A loop that does not fit stays a loop; that is never an error.
  }];
  let options = [
    Option<"budget", "budget", "int64_t", "::gcomp::defaultUnrollBudget",
           "The most nodes to add for one nest; 0 for no limit">,
    Option<"explain", "explain", "bool", "true",
           "Say in a remark why each remaining loop stays">
  ];
}

def FunctionPruneThenInlinePass
    : ControlFlowPass<"function-prune-then-inline"> {
  let summary = "Inlines what each call needs of its callee, and drops the rest";
  let description = [{
    Lifts any closures and flattens any tuples first. Starting from an entry's
    results and its `assert`s, finds the nodes, arguments, branch results and
    carried values that are needed, for each call on its own, and clones those
    alone. An `if` with a constant condition gives way to one branch, a loop
    with no trips to its inputs, and a carried value that never changes to its
    first value.

    Afterwards there is no `call` and no dead node, and the only functions are
    entries and the callees of `grad` ops. Nothing moves into or out of a
    `grad_mode`. A call tree that would add over a million nodes is an error,
    found before anything is cloned.
  }];
  let options = [
    Option<"pruneFirst", "prune-first", "bool", "true",
           "If false, inline whole bodies and prune afterwards">
  ];
}

def UnrollAndInlinePass : ControlFlowPass<"unroll-and-inline"> {
  let summary = "Repeats unrolling, inlining and simplifying to a fixed point";
  let description = [{
    Runs `loop-unroll-budget`, `function-prune-then-inline` and `simplify` in
    rounds, since inlining reveals trip counts and unrolling reveals constant
    branches. Expects no `grad` or `grad_mode`. Afterwards there are only
    entries, made of tensor ops, `if`, `for`, `while` and `assert` on tensors.
  }];
  let options = [
    Option<"budget", "budget", "int64_t", "::gcomp::defaultUnrollBudget",
           "As for loop-unroll-budget">,
    Option<"unroll", "unroll", "bool", "true", "If false, unroll nothing">,
    Option<"pruneFirst", "prune-first", "bool", "true",
           "As for function-prune-then-inline">,
    Option<"optimize", "optimize", "bool", "true", "As for simplify">
  ];
}
