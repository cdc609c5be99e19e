//===- SizeOps.td - Run-time sizes on padded tensors -------*- tablegen -*-===//
//
// A tensor whose sizes vary is stored at its bounds, with its elements at the
// front of each axis. The rest is dead, and may hold anything.
//
// Counts and starts are `tensor<i64>`. No op trusts them: each is clamped, so
// that the block lies inside its tensors.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_EXEC_SIZEOPS_TD
#define GCOMP_DIALECT_EXEC_SIZEOPS_TD

include "gcomp/Dialect/Exec/ExecAttrs.td"
include "gcomp/Dialect/Graph/GraphBase.td"

defvar Exec_Count = 0DTensorOf<[I64]>;

class Exec_SizeOp<string mnemonic, string fusion, list<Trait> traits>
    : Op<Exec_Dialect, mnemonic,
         traits#[Graph_FusesAs<fusion>, NoMemoryEffect]> {
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// MaskOp::create(b, x, count, fill, axis), where `fill` may be null.
def Exec_MaskOp
    : Exec_SizeOp<"mask", "Elementwise", [AllTypesMatch<["x", "result"]>]> {
  let summary = "x where the index along `axis` is below `count`, else `fill`";
  let description = [{
    Without the scalar `fill` the rest is unspecified. The op then only says
    that x is not needed there. `axis` is not negative.
  }];
  let arguments = (ins Graph_Tensor:$x, Exec_Count:$count,
      Optional<Graph_Tensor>:$fill, Graph_Int:$axis);
  let builders = [OpBuilder<
      (ins "::mlir::Value":$x, "::mlir::Value":$count, "::mlir::Value":$fill,
          "int64_t":$axis),
      [{ build($_builder, $_state, x.getType(), x, count, fill, axis); }]>];
}

def Exec_StopOp
    : Exec_SizeOp<"stop", "Elementwise", [AllTypesMatch<["x", "result"]>]> {
  let summary = "x, as the left operand of a `matmul` whose sums end early";
  let description = [{
    They take only the first `count * stride` steps of k. `limit-kernels` moves
    that to the `matmul`, as its `exec.extents`.
  }];
  let arguments = (ins Graph_Tensor:$x, Exec_Count:$count, Graph_Int:$stride);
}

// ReadBlockOp::create(b, data, starts, counts, shape)
def Exec_ReadBlockOp
    : Exec_SizeOp<"read_block", "Standalone", [SameVariadicOperandSize]> {
  let summary = "the block of `counts` elements at `starts`";
  let description = [{
    It lies at the front of a result of `shape`, whose rest is unspecified.
  }];
  let arguments = (ins Graph_Tensor:$data, Variadic<Exec_Count>:$starts,
      Variadic<Exec_Count>:$counts, Graph_Ints:$shape);
  let builders = [OpBuilder<
      (ins "::mlir::Value":$data, "::mlir::ValueRange":$starts,
          "::mlir::ValueRange":$counts, "::llvm::ArrayRef<int64_t>":$shape),
      [{ build($_builder, $_state, graph::typeOf(data).clone(shape), data,
               starts, counts, shape); }]>];
}

// WriteBlockOp::create(b, data, update, starts, counts)
def Exec_WriteBlockOp : Exec_SizeOp<"write_block", "Update",
                                    [SameVariadicOperandSize,
                                     AllTypesMatch<["data", "result"]>]> {
  let summary = "data with the first `counts` elements of `update` at `starts`";
  let description = [{ It writes nothing else. }];
  let arguments = (ins Graph_Tensor:$data, Graph_Tensor:$update,
      Variadic<Exec_Count>:$starts, Variadic<Exec_Count>:$counts);
  let builders = [OpBuilder<
      (ins "::mlir::Value":$data, "::mlir::Value":$update,
          "::mlir::ValueRange":$starts, "::mlir::ValueRange":$counts),
      [{ build($_builder, $_state, data.getType(), data, update, starts,
               counts); }]>];
}

// CompactOp::create(b, x, counts), and the same for SpreadOp.
class Exec_DenseOp<string mnemonic>
    : Exec_SizeOp<mnemonic, "Standalone", [AllTypesMatch<["x", "result"]>]> {
  let arguments = (ins Graph_Tensor:$x, Variadic<Exec_Count>:$counts);
  let builders = [OpBuilder<
      (ins "::mlir::Value":$x, "::mlir::ValueRange":$counts),
      [{ build($_builder, $_state, x.getType(), x, counts); }]>];
}

def Exec_CompactOp : Exec_DenseOp<"compact"> {
  let summary = "the first `counts` elements of x, dense and row-major";
  let description = [{
    They lie at the front of the result, and nothing else is written. Where an
    entry returns it, it writes straight into the caller's buffer.
  }];
}

def Exec_SpreadOp : Exec_DenseOp<"spread"> {
  let summary = "the inverse of `compact`";
  let description = [{
    It reads only the first `product(counts)` elements of x. The rest of the
    result is unspecified.
  }];
}

#endif // GCOMP_DIALECT_EXEC_SIZEOPS_TD
