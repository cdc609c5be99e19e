//===- GraphBase.td - The graph dialect, its types and bases -*- tablegen -*-=//

#ifndef GCOMP_DIALECT_GRAPH_GRAPHBASE_TD
#define GCOMP_DIALECT_GRAPH_GRAPHBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::gcomp::graph";
  let summary = "Tensor programs with bounded shapes";
  let description = [{
    Values are immutable tensors, tuples and closures. One op is one node of
    the JSON format, under the same name and with the same attributes.
    Functions are `func.func`; the public ones are the entries of the object.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let hasConstantMaterializer = 1;
  let useDefaultAttributePrinterParser = 1;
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

def Graph_SizesAttr : AttrDef<Graph_Dialect, "Sizes"> {
  let mnemonic = "sizes";
  let summary = "sizes that may vary at run time";
  let description = [{
    As the encoding of a tensor type, whose shape then holds their bounds:
    `tensor<8x2xf32, #graph.sizes<"batch{1..8}", 2>>`.
  }];
  let parameters = (ins AttrOrTypeParameter<"Sizes", "">:$sizes,
                        AttrOrTypeParameter<"Shape", "">:$bounds);
  let genAccessors = 0;
  let skipDefaultBuilders = 1;
  let builders = [AttrBuilder<(ins "::llvm::ArrayRef<Size>":$sizes), [{
    return $_get($_ctxt, Sizes(sizes), boundsOf(sizes));
  }]>];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<Size> getSizes() const;
    ::llvm::ArrayRef<int64_t> getBounds() const;
  }];
}

// An array of integers, or the attribute above if one of them varies. Its plain
// accessor gives the bounds, and sizesOf() the sizes.
def Graph_Sizes : Attr<CPred<"::gcomp::graph::isSizeList($_self)">, "sizes"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::llvm::ArrayRef<int64_t>";
  let convertFromStorage = "::gcomp::graph::boundsOf($_self)";
  let constBuilderCall = "$_builder.getDenseI64ArrayAttr($0)";
}

def Graph_Size : Attr<CPred<"::gcomp::graph::isOneSize($_self)">, "one size"> {
  let storageType = "::gcomp::graph::SizesAttr";
  let returnType = "::gcomp::graph::Size";
  let convertFromStorage = "$_self.getSizes().front()";
  let constBuilderCall =
      "::gcomp::graph::SizesAttr::get($_builder.getContext(), $0)";
}

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, traits>;

class Graph_Enum<string name, string text, list<string> names>
    : I32Enum<name, text, !foreach(i, !range(names),
                                   I32EnumCase<names[i], i>)> {
  let cppNamespace = "::gcomp::graph";
}

// How an op reads its operands and writes its result, which is all that fusion
// needs to know of it.
def Graph_FusionKind : Graph_Enum<"FusionKind", "how an op joins a kernel", [
  "Elementwise", // Element i comes from element i of each operand.
  "Position",    // Elements follow from their positions alone.
  "View",        // Elements of the operand, at places known in advance.
  "Lookup",      // Elements of the first operand, at places that the others give.
  "Placement",   // The operands, each in its own part of the result.
  "Reduction",   // Each element combines a line of the operand.
  "Anchor",      // Reads memory, and hands tiles to an elementwise epilogue.
  "Update",      // Reads memory, and changes part of its first operand in place.
  "Standalone",  // Reads memory, and writes its result in an order of its own.
  "Store",       // Its operand, which must reach memory in just this order.
  "Composite"    // Rewritten as other ops before fusion.
]>;

def Graph_TensorOpInterface : OpInterface<"TensorOp"> {
  let cppNamespace = "::gcomp::graph";
  let description = [{ Computes one tensor from tensors, and has no body. }];
  let methods = [
    InterfaceMethod<"How it joins a kernel.", "::gcomp::graph::FusionKind",
                    "getFusionKind">
  ];
}

class Graph_FusionTrait<string kind>
    : ParamNativeOpTrait<"FusesAs", "::gcomp::graph::FusionKind::" # kind> {
  let cppNamespace = "::gcomp::graph";
}

// Makes an op a TensorOp, of one of the kinds above.
class Graph_FusesAs<string kind>
    : TraitList<[Graph_TensorOpInterface, Graph_FusionTrait<kind>]>;

// An op from tensors to one tensor. Its inferReturnTypes() is its only shape
// rule, shared by the verifier and the importers. No op is speculatable, since
// some (`div`, `gather`) can fail at run time.
class Graph_TensorOp<string mnemonic, string fusion, string text,
                     list<Trait> traits = []>
    : Graph_Op<mnemonic, traits # [Graph_FusesAs<fusion>, NoMemoryEffect,
                                   InferTypeOpAdaptor]> {
  let summary = text;
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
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
