//===- GraphBase.td - The graph dialect, its types and bases -*- tablegen -*-=//

#ifndef GCOMP_DIALECT_GRAPH_GRAPHBASE_TD
#define GCOMP_DIALECT_GRAPH_GRAPHBASE_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::gcomp::graph";
  let summary = "Tensor programs with static shapes";
  let description = [{
    Values are immutable tensors, tuples and closures. One op is one node of
    the JSON format, under the same name and with the same attributes.
    Functions are `func.func`; the public ones are the entries of the object.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
  private:
    void addElementwiseOps();
    void addTensorOps();
    void addControlOps();

  public:
  }];
}

def Graph_Tensor : Type<CPred<"::gcomp::graph::isTensor($_self)">,
    "tensor of static shape", "::mlir::RankedTensorType">;
def Graph_Value : Type<CPred<"::gcomp::graph::isValueType($_self)">,
    "tensor, tuple or closure">;

def Graph_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "integer"> {
  let convertFromStorage = "$_self.getInt()";
}
defvar Graph_Ints = DenseI64ArrayAttr;
defvar Graph_OptionalInts = OptionalAttr<DenseI64ArrayAttr>;
defvar Graph_Flag = DefaultValuedAttr<BoolAttr, "false">;

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, traits>;

// An op from tensors to one tensor. Its inferReturnTypes() is its only shape
// rule, shared by the verifier and the importers. No op is speculatable, since
// some (`div`, `gather`) can fail at run time.
class Graph_TensorOp<string mnemonic, string text, list<Trait> traits = []>
    : Graph_Op<mnemonic, traits # [NoMemoryEffect, InferTypeOpAdaptor]> {
  let summary = text;
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
}

class Graph_Enum<string name, string text, list<string> names>
    : I32Enum<name, text, !foreach(i, !range(names),
                                   I32EnumCase<names[i], i>)> {
  let cppNamespace = "::gcomp::graph";
}

def Graph_ScalarOp : Graph_Enum<"ScalarOp", "what an elementwise op computes", [
  "Add", "Sub", "Mul", "Div", "Rem", "Pow", "Max", "Min",
  "Eq", "Ne", "Lt", "Le", "Gt", "Ge",
  "And", "Or", "Xor", "Not", "ShiftLeft", "ShiftRight",
  "Neg", "Abs", "Relu", "Floor", "Ceil", "Round", "Sqrt",
  "Exp", "Expm1", "Log", "Log1p", "Tanh", "Sigmoid", "Erf", "Sin", "Cos",
  "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh",
  "Select", "Cast", "Bitcast"]>;

def Graph_ElementwiseOpInterface : OpInterface<"ElementwiseOp"> {
  let cppNamespace = "::gcomp::graph";
  let description = [{
    Applies one scalar function to operands that broadcast as in NumPy.
  }];
  let methods = [
    InterfaceMethod<"The function.", "::gcomp::graph::ScalarOp", "getScalarOp">
  ];
}

def Graph_ReduceOpInterface : OpInterface<"ReduceOp"> {
  let cppNamespace = "::gcomp::graph";
  let description = [{ Combines the elements of a tensor along some axes. }];
  let methods = [
    InterfaceMethod<"What combines two elements; Add for a mean.",
                    "::gcomp::graph::ScalarOp", "getCombiner">,
    InterfaceMethod<"The reduced axes: ascending, and none negative.",
                    "::llvm::SmallVector<int64_t>", "getReducedAxes">,
    InterfaceMethod<"Whether reduced axes stay, with size 1.", "bool",
                    "getKeepdims">
  ];
}

#endif // GCOMP_DIALECT_GRAPH_GRAPHBASE_TD
