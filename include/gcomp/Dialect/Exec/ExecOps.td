//===- ExecOps.td - Views, kernels and buffers -------------*- tablegen -*-===//

#ifndef GCOMP_DIALECT_EXEC_EXECOPS_TD
#define GCOMP_DIALECT_EXEC_EXECOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::gcomp::exec";
  let summary = "How a graph is executed";
  let description = [{
    The ops that code generation adds to a graph. They are no part of the stored
    formats, and may change in any release.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def Exec_ArenaAttr : AttrDef<Exec_Dialect, "Arena"> {
  let mnemonic = "arena";
  let summary = "a buffer at a byte offset in the workspace";
  let parameters = (ins "int64_t":$offset);
  let assemblyFormat = "`<` $offset `>`";
}

def Exec_ParameterAttr : AttrDef<Exec_Dialect, "Parameter"> {
  let mnemonic = "parameter";
  let summary = "one of the buffers that the caller passes";
  let parameters = (ins "int64_t":$position);
  let assemblyFormat = "`<` $position `>`";
}

def Exec_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "integer"> {
  let convertFromStorage = "$_self.getInt()";
}

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits # [NoMemoryEffect]> {
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
}

def Exec_ViewOp : Exec_Op<"view"> {
  let summary = "the elements of `source` that a StridedMap selects";
  let description = [{
    Stands for any reshape, transpose, broadcast or slice, and for the
    overlapping windows of a convolution. Outside a kernel, after fusion, it is
    always a reshape, and shares the buffer of its source.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source, DenseI64ArrayAttr:$sizes,
                       DenseI64ArrayAttr:$strides,
                       DefaultValuedAttr<Exec_Int, "0">:$offset);
  let extraClassDeclaration = [{
    StridedMap getMap() { return {getSizes(), getStrides(), getOffset()}; }
    bool isReshape() { return getMap().isIdentity(graph::countOf(getSource())); }
  }];
  let hasVerifier = 1;
}

def Exec_WinogradInputOp : Exec_Op<"winograd_input"> {
  let summary = "transforms patches of an image for a 3 x 3 convolution";
  let description = [{
    `image` is `[batch, height, width, channels]`, padded with zeros by `low`
    and as far as needed after. The result is `[batch, rows, columns, (tile +
    2)^2, channels]`, for a grid of patches that lie `tile` apart.
  }];
  let arguments = (ins 4DTensorOf<[F32]>:$image, Exec_Int:$tile,
                       DenseI64ArrayAttr:$low);
}

def Exec_WinogradOutputOp : Exec_Op<"winograd_output"> {
  let summary = "turns transformed patches back into an image";
  let description = [{
    `patches` is shaped like the result of `winograd_input`. Each gives `tile`
    by `tile` pixels, of which those outside the result are dropped.
  }];
  let arguments = (ins TensorRankOf<[F32], [5]>:$patches, Exec_Int:$tile);
}

def Exec_KernelOp : Exec_Op<"kernel", [IsolatedFromAbove]> {
  let summary = "ops that run as one loop nest, with one result in memory";
  let description = [{
    The result may take over the buffer of any input listed in `reusable`. With
    `updates` it must take over that of input 0, and changes only part of it.
    With `row`, the kernel works through rows of that many elements, computing
    some values once for each.

    With `bands`, its work is always done in that many consecutive shares. If its
    body consists of such kernels, it takes each share through all of them.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$reusable,
                       UnitAttr:$updates,
                       DefaultValuedAttr<Exec_Int, "0">:$row,
                       DefaultValuedAttr<Exec_Int, "0">:$bands);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) $body
  }];
  let extraClassDeclaration = [{
    /// The value in the body that becomes the result.
    ::mlir::Value getRoot() { return getBody().front().back().getOperand(0); }
    /// The body's main ops, such as `matmul_add_relu`.
    std::string describe();
  }];
  let hasRegionVerifier = 1;
}

def Exec_CopyOp : Exec_Op<"copy", [AllTypesMatch<["source", "result"]>]> {
  let summary = "the same tensor in another buffer";
  let description = [{
    Before fusion, it keeps the views on its two sides from merging, so that the
    tensor is stored in just this order.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

#endif // GCOMP_DIALECT_EXEC_EXECOPS_TD
