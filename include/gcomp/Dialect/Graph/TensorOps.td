//===- TensorOps.td - Ops that move or combine elements ----*- tablegen -*-===//
//
// Wherever an op takes an axis, a negative one counts from the end. Sums of
// f16 and bf16 are kept in f32 and rounded once.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_GRAPH_TENSOROPS_TD
#define GCOMP_DIALECT_GRAPH_TENSOROPS_TD

include "gcomp/Dialect/Graph/GraphBase.td"

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Graph_ConstantOp
    : Graph_Op<"constant", [ConstantLike, Pure,
                            AllTypesMatch<["value", "result"]>]> {
  let summary = "a tensor known at compile time";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Graph_IotaOp : Graph_TensorOp<"iota", "Position",
    "an i64 tensor of `shape` whose elements are their index along `axis`"> {
  let arguments = (ins Graph_Sizes:$shape,
                       DefaultValuedAttr<Graph_Int, "0">:$axis);
}

def Graph_SizeOp : Graph_Op<"size", [Pure, InferTypeOpAdaptor]> {
  let summary = "the value of `size`, as an `i64[]`";
  let arguments = (ins Graph_Size:$size);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Graph_DefineSizeOp : Graph_Op<"define_size", [MemoryEffects<[MemWrite]>]> {
  let summary = "gives the name `size` the value of the `i64[]` count";
  let description = [{
    The name has a range, as in `n{0..100}`; a count outside it fails at run
    time. It holds for the rest of the body, and cannot leave it.
  }];
  let arguments = (ins Graph_Tensor:$count, Graph_Size:$size);
  let assemblyFormat = "$count attr-dict `:` type($count)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

def Graph_ReshapeOp : Graph_TensorOp<"reshape", "Composite",
    "the same elements, in row-major order, with another shape"> {
  let description = [{ One size may be -1, and is then inferred. }];
  let arguments = (ins Graph_Tensor:$x, Graph_Sizes:$shape);
}

def Graph_TransposeOp : Graph_TensorOp<"transpose", "Composite",
    "axis i of the result is axis `perm[i]` of x"> {
  let description = [{ Without `perm`, the axes are reversed. }];
  let arguments = (ins Graph_Tensor:$x, Graph_OptionalInts:$perm);
  let extraClassDeclaration = [{
    /// `perm` with its default filled in and no negative axis.
    ::llvm::SmallVector<int64_t> getPermutation();
  }];
}

def Graph_BroadcastOp : Graph_TensorOp<"broadcast", "Composite",
    "x repeated to `shape`, by NumPy's rules"> {
  let arguments = (ins Graph_Tensor:$x, Graph_Sizes:$shape);
}

def Graph_SliceOp : Graph_TensorOp<"slice", "Composite",
    "`shape[i]` elements along each axis, from `starts[i]`, `steps[i]` apart"> {
  let description = [{
    Steps default to 1 and may be negative. Every element taken lies inside x.
  }];
  let arguments = (ins Graph_Tensor:$x, Graph_Sizes:$starts,
                       Graph_Sizes:$shape, Graph_OptionalInts:$steps);
}

def Graph_PadOp : Graph_TensorOp<"pad", "Placement",
    "x surrounded by the scalar `value`"> {
  let description = [{
    Each axis gains `low[i]` elements before, `high[i]` after and `interior[i]`
    (default 0) between every two. None is negative.
  }];
  let arguments = (ins Graph_Tensor:$x, Graph_Tensor:$value, Graph_Sizes:$low,
                       Graph_Sizes:$high, Graph_OptionalInts:$interior);
}

def Graph_ConcatOp : Graph_TensorOp<"concat", "Placement",
    "the inputs joined along `axis`"> {
  let arguments = (ins Variadic<Graph_Tensor>:$inputs,
                       DefaultValuedAttr<Graph_Int, "0">:$axis);
}

def Graph_GatherOp : Graph_TensorOp<"gather", "Lookup",
    "the slices of data at `indices` along `axis`"> {
  let description = [{
    The shape of `indices` takes the place of that axis. A negative index counts
    from the end; one out of range fails at run time.
  }];
  let arguments = (ins Graph_Tensor:$data, Graph_Tensor:$indices,
                       DefaultValuedAttr<Graph_Int, "0">:$axis);
}

def Graph_ScatterOp : Graph_TensorOp<"scatter", "Update",
    "data with `updates` written where `gather` would read them"> {
  let description = [{
    Updates apply in row-major order. `reduction` is `"none"` (the last one
    wins), `"add"`, `"mul"`, `"max"` or `"min"`. Indices are as for `gather`.
  }];
  let arguments = (ins Graph_Tensor:$data, Graph_Tensor:$indices,
                       Graph_Tensor:$updates,
                       DefaultValuedAttr<Graph_Int, "0">:$axis,
                       DefaultValuedStrAttr<StrAttr, "none">:$reduction);
  let extraClassDeclaration = [{
    /// What combines an element with its update, unless it is replaced.
    std::optional<ScalarOp> getCombiner();
  }];
}

def Graph_DynamicSliceOp : Graph_TensorOp<"dynamic_slice", "Lookup",
    "the block of `shape` that begins at run-time `starts`"> {
  let description = [{
    There is one integer scalar per axis. A block that does not lie inside
    `data`, as with a negative start, fails at run time.
  }];
  let arguments = (ins Graph_Tensor:$data, Variadic<Graph_Tensor>:$starts,
                       Graph_Sizes:$shape);
}

def Graph_DynamicUpdateSliceOp
    : Graph_TensorOp<"dynamic_update_slice", "Update",
    "data with the block at run-time `starts` replaced by `update`"> {
  let description = [{ Starts are as for `dynamic_slice`. }];
  let arguments = (ins Graph_Tensor:$data, Graph_Tensor:$update,
                       Variadic<Graph_Tensor>:$starts);
}

//===----------------------------------------------------------------------===//
// Reductions and other ops along an axis
//===----------------------------------------------------------------------===//

class Graph_ReductionOp<string mnemonic, string combiner, string text>
    : Graph_TensorOp<mnemonic, "Reduction", text, [Graph_ReduceOpInterface]> {
  let description = [{
    `axes` defaults to all. With `keepdims`, reduced axes stay with size 1.
  }];
  let arguments = (ins Graph_Tensor:$x, Graph_OptionalInts:$axes,
                       Graph_Flag:$keepdims);
  let extraClassDeclaration = [{
    static ScalarOp getCombiner() { return ScalarOp::}] # combiner # [{; }
    ::llvm::SmallVector<int64_t> getReducedAxes() {
      return resolveAxes(getAxes(), rankOf(getX()));
    }
  }];
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *, std::optional<::mlir::Location> loc,
        Adaptor op, ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      return inferReduction({loc, getOperationName(), types}, getCombiner(),
                            op.getX(), op.getAxes(), op.getKeepdims());
    }
  }];
}

def Graph_ReduceSumOp : Graph_ReductionOp<"reduce_sum", "Add",
    "the sum; 0 for no elements">;
def Graph_ReduceMeanOp : Graph_ReductionOp<"reduce_mean", "Add",
    "the sum divided by the count; for no elements NaN, or 0 for integers">;
def Graph_ReduceProdOp : Graph_ReductionOp<"reduce_prod", "Mul",
    "the product; 1 for no elements">;
def Graph_ReduceMaxOp : Graph_ReductionOp<"reduce_max", "Max",
    "the largest, or NaN; for no elements -inf, or the lowest integer">;
def Graph_ReduceMinOp : Graph_ReductionOp<"reduce_min", "Min",
    "the smallest, or NaN; for no elements inf, or the highest integer">;

class Graph_AxisOp<string mnemonic, string fusion, string text>
    : Graph_TensorOp<mnemonic, fusion, text> {
  let arguments = (ins Graph_Tensor:$x,
                       DefaultValuedAttr<Graph_Int, "-1">:$axis);
}

def Graph_SoftmaxOp : Graph_AxisOp<"softmax", "Composite",
    "exp(x) divided by its sum along `axis`, computed without overflow">;
def Graph_CumsumOp : Graph_AxisOp<"cumsum", "Standalone",
    "running sums along `axis`, each including its own element">;
def Graph_CumprodOp : Graph_AxisOp<"cumprod", "Standalone",
    "running products along `axis`, each including its own element">;

def Graph_ArgsortOp : Graph_TensorOp<"argsort", "Standalone",
    "the i64 indices that sort x along `axis`"> {
  let description = [{
    Equal elements keep their order. NaN is larger than every number.
  }];
  let arguments = (ins Graph_Tensor:$x,
                       DefaultValuedAttr<Graph_Int, "-1">:$axis,
                       Graph_Flag:$descending);
}

//===----------------------------------------------------------------------===//
// Products and windows
//===----------------------------------------------------------------------===//

def Graph_MatmulOp : Graph_TensorOp<"matmul", "Composite",
    "matrix product, by NumPy's rules for vectors and batches"> {
  let arguments = (ins Graph_Tensor:$a, Graph_Tensor:$b);
}

class Graph_WindowOp<string mnemonic, string text, dag own>
    : Graph_TensorOp<mnemonic, "Composite", text> {
  string geometry = [{
    x is `[batch, channels, spatial...]`, or with `channels_last`
    `[batch, spatial..., channels]`, and so is the result. `strides` and
    `dilations` (default 1) and the padding `low` and `high` (default 0) have
    one entry per spatial axis.
  }];
  let description = geometry;
  let arguments = !con((ins Graph_Tensor:$x), own,
                       (ins Graph_OptionalInts:$strides,
                            Graph_OptionalInts:$dilations,
                            Graph_OptionalInts:$low, Graph_OptionalInts:$high,
                            Graph_Flag:$channels_last));
  let extraClassDeclaration = [{
    /// The attributes, with their defaults filled in.
    Window getGeometry();
  }];
}

defvar Graph_Filter = (ins Graph_Tensor:$w,
                           DefaultValuedAttr<Graph_Int, "1">:$groups);

def Graph_ConvOp : Graph_WindowOp<"conv",
    "cross-correlation with w, which is `[out, in / groups, window...]`",
    Graph_Filter>;

def Graph_ConvTransposeOp : Graph_WindowOp<"conv_transpose",
    "the transpose of `conv`; w is `[in, out / groups, window...]`",
    Graph_Filter> {
  let description = geometry # [{
    Here `low` and `high` are cut from the result, whose size along an axis is
    `(size - 1) * stride + (window - 1) * dilation + 1 - low - high`. Negative
    ones add zeros.
  }];
}

def Graph_MaxPoolOp : Graph_WindowOp<"max_pool",
    "`reduce_max` over each `window`; padding never wins",
    (ins Graph_Ints:$window)>;

def Graph_SumPoolOp : Graph_WindowOp<"sum_pool",
    "the sum over each `window`; divide it for an average",
    (ins Graph_Ints:$window)>;

#endif // GCOMP_DIALECT_GRAPH_TENSOROPS_TD
