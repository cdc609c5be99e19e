//===- ControlOps.td - Closures, calls, branches and loops -*- tablegen -*-===//
//
// A body is one block that ends in `graph.yield`, and may use any value in
// scope around it.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_GRAPH_CONTROLOPS_TD
#define GCOMP_DIALECT_GRAPH_CONTROLOPS_TD

include "gcomp/Dialect/Graph/GraphBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def Graph_YieldOp : Graph_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "ends a body with its outputs";
  let arguments = (ins Variadic<Graph_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Graph_ClosureOp : Graph_Op<"closure", [NoMemoryEffect]> {
  let summary = "a function value, which captures what its `body` uses";
  let results = (outs FunctionType:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword `:` type($result) $body";
  let hasRegionVerifier = 1;
}

// Without `callee`, the first operand is the closure to apply.
class Graph_ApplyOp<string mnemonic, dag own = (ins)> : Graph_Op<mnemonic,
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con((ins Variadic<Graph_Value>:$inputs,
                            OptionalAttr<FlatSymbolRefAttr>:$callee), own);
  let results = (outs Variadic<Graph_Value>:$outputs);
  let assemblyFormat = [{
    ($callee^)? `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
  code calleeAccess = [{
    /// The closure that is applied; null if `callee` names a function.
    ::mlir::Value getClosure() {
      return getCallee() || getInputs().empty() ? nullptr : getInputs().front();
    }
    /// The inputs without the closure.
    ::mlir::OperandRange getArguments() {
      return getInputs().drop_front(getClosure() ? 1 : 0);
    }
  }];
  let extraClassDeclaration = calleeAccess;
}

def Graph_CallOp : Graph_ApplyOp<"call"> {
  let summary = "applies `callee`: a closure in scope, else a function";
}

def Graph_TupleOp : Graph_Op<"tuple", [Pure, InferTypeOpAdaptor]> {
  let summary = "packs values into one";
  let arguments = (ins Variadic<Graph_Value>:$values);
  let results = (outs AnyTuple:$result);
  let assemblyFormat = "$values attr-dict `:` functional-type($values, results)";
}

def Graph_UntupleOp : Graph_Op<"untuple", [Pure, InferTypeOpAdaptor]> {
  let summary = "the values that a tuple holds";
  let arguments = (ins AnyTuple:$tuple);
  let results = (outs Variadic<Graph_Value>:$values);
  let assemblyFormat = "$tuple attr-dict `:` functional-type($tuple, results)";
}

class Graph_RegionOp<string mnemonic>
    : Graph_Op<mnemonic, [RecursiveMemoryEffects]> {
  let results = (outs Variadic<Graph_Value>:$outputs);
  let hasRegionVerifier = 1;
  string signature =
      "operands attr-dict `:` functional-type(operands, results) ";
}

def Graph_IfOp : Graph_RegionOp<"if"> {
  let summary = "runs `then` or `else`, as the `bool[]` cond says";
  let arguments = (ins Graph_Tensor:$cond);
  let regions = (region SizedRegion<1>:$then_body, SizedRegion<1>:$else_body);
  let assemblyFormat = signature # "$then_body `else` $else_body";
}

def Graph_ForOp : Graph_RegionOp<"for"> {
  let summary = "runs `body` `count` times";
  let description = [{
    `count` is an `i64[]`; below 1 there are no trips. The body takes the trip's
    number, from 0, and the carried values, and gives the next carried values.
  }];
  let arguments = (ins Graph_Tensor:$count, Variadic<Graph_Value>:$carried);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = signature # "$body";
}

def Graph_WhileOp : Graph_RegionOp<"while"> {
  let summary = "runs `body` for as long as `cond` gives true";
  let description = [{
    Both take the carried values. `cond` gives a `bool[]`, and `body` the next
    carried values.
  }];
  let arguments = (ins Variadic<Graph_Value>:$carried);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
  let assemblyFormat = signature # "$cond `do` $body";
}

def Graph_AssertOp : Graph_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "fails at run time, with `message`, unless the `bool[]` is true";
  let description = [{
    With `of_sizes` the status is `GCOMP_ERROR_SIZE`, and not one of its own.
  }];
  let arguments = (ins Graph_Tensor:$cond,
      DefaultValuedStrAttr<StrAttr, "assertion failed">:$message,
      Graph_Flag:$of_sizes);
  let assemblyFormat = "$cond attr-dict `:` type($cond)";
  let hasVerifier = 1;
}

def Graph_GradOp : Graph_ApplyOp<"grad",
    (ins Graph_Ints:$wrt, Graph_Flag:$seed)> {
  let summary = "gradients of the sum of `callee`'s first result";
  let description = [{
    There is one result for each argument position in `wrt`. With `seed`, a last
    input, of the type of that first result, weights the sum.
  }];
}

def Graph_GradModeOp : Graph_RegionOp<"grad_mode"> {
  let summary = "runs `body` with grad mode `enabled` or not";
  let description = [{
    The mode holds for all that runs inside, called functions and closures
    included. Values computed with it off are constants to a gradient.
  }];
  let arguments = (ins BoolAttr:$enabled);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = signature # "$body";
}

#endif // GCOMP_DIALECT_GRAPH_CONTROLOPS_TD
