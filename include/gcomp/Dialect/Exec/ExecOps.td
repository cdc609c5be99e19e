//===- ExecOps.td - Views, kernels and buffers -------------*- tablegen -*-===//

#ifndef GCOMP_DIALECT_EXEC_EXECOPS_TD
#define GCOMP_DIALECT_EXEC_EXECOPS_TD

include "gcomp/Dialect/Exec/ExecAttrs.td"
include "gcomp/Dialect/Graph/GraphBase.td"

def Exec_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "integer"> {
  let convertFromStorage = "$_self.getInt()";
}

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits # [NoMemoryEffect]> {
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
}

def Exec_ViewOp : Exec_Op<"view", [Graph_FusesAs<"View">]> {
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

def Exec_ContractionOp : Exec_Op<"matmul", [Graph_FusesAs<"Anchor">]> {
  let summary = "`[batch, m, k]` times `[batch, k, n]`";
  let description = [{
    The elements of each operand are cast to `accumulator`, and multiplied and
    summed in that type. The sums are cast to the result's type. `right` may be
    stored in `panels`.

    With `blocks`, `right` holds unsigned codes. The first two are a scale and a
    zero point for each block of k in each column, `[1, k / size, n]` or in
    panels, and an element stands for `(code - zero) * scale`. With `nibbles`,
    each four bytes of a column hold eight codes, the first four in their low
    halves. If `left` is `i8`, two more follow: a scale for each of its own
    blocks, and the `i32` sum of each run of it that lies in one block of either
    operand, both `[1, m, k / size]`.
  }];
  let arguments = (ins 3DTensorOf<[AnyType]>:$left, AnyStaticShapeTensor:$right,
                       Variadic<AnyStaticShapeTensor>:$blocks,
                       TypeAttr:$accumulator,
                       OptionalAttr<Exec_PanelsAttr>:$panels, UnitAttr:$nibbles);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$result, "::mlir::Value":$left,
                   "::mlir::Value":$right, "::mlir::Type":$accumulator,
                   "PanelsAttr":$panels), [{
      build($_builder, $_state, result, left, right, {}, accumulator, panels);
    }]>];
  let extraClassDeclaration = [{
    int64_t getBatch() { return graph::shapeOf(getResult())[0]; }
    int64_t getM() { return graph::shapeOf(getResult())[1]; }
    int64_t getN() { return graph::shapeOf(getResult())[2]; }
    int64_t getK() { return graph::shapeOf(getLeft())[2]; }
    int64_t getGroup() { return getPanels() ? getPanels()->getGroup() : 1; }
    /// The steps of k that one row of `right` holds.
    int64_t getStepsPerRow() { return getNibbles() ? 2 : 1; }
    bool hasBlocks() { return !getBlocks().empty(); }
    bool hasLeftBlocks() { return getBlocks().size() > 2; }
    ::mlir::Value getScales() { return getBlocks()[0]; }
    ::mlir::Value getZeros() { return getBlocks()[1]; }
    ::mlir::Value getLeftScales() { return getBlocks()[2]; }
    ::mlir::Value getLeftSums() { return getBlocks()[3]; }
    /// The steps of k in a block of `right`.
    int64_t getBlockSize() {
      return getK() / graph::shapeOf(getScales()).drop_back().back();
    }
    /// The elements from one row of `right`, or of a panel, to the next.
    int64_t getPitch() { return graph::shapeOf(getRight()).back(); }
  }];
  let hasVerifier = 1;
}

def Exec_WinogradInputOp
    : Exec_Op<"winograd_input", [Graph_FusesAs<"Standalone">]> {
  let summary = "transforms patches of an image for a 3 x 3 convolution";
  let description = [{
    `image` is `[batch, height, width, channels]`, padded with zeros by `low`
    and as far as needed after. The result is `[batch, rows, columns, (tile +
    2)^2, channels]`, for a grid of patches that lie `tile` apart.
  }];
  let arguments = (ins 4DTensorOf<[F32]>:$image, Exec_Int:$tile,
                       DenseI64ArrayAttr:$low);
}

def Exec_WinogradOutputOp
    : Exec_Op<"winograd_output", [Graph_FusesAs<"Anchor">]> {
  let summary = "turns transformed patches back into an image";
  let description = [{
    `patches` is shaped like the result of `winograd_input`. Each gives `tile`
    by `tile` pixels, of which those outside the result are dropped.
  }];
  let arguments = (ins TensorRankOf<[F32], [5]>:$patches, Exec_Int:$tile);
}

def Exec_AttentionOp : Exec_Op<"attention", [Graph_FusesAs<"Anchor">]> {
  let summary = "`softmax(queries times keys) times values`, in a batch";
  let description = [{
    `queries` is `[batch, rows, depth]`, `keys` is `[batch, keys, depth]`, and
    `values` is `[batch, keys, width]`. Only the first `count` keys exist, and a
    row sees those from its `first` to its `last`. A score is the product times
    `scale`; unless `softcap` is 0, its tanh times that; and then plus the `bias`
    of its key. A bias of -inf hides even a NaN.
  }];
  let arguments = (ins 3DTensorOf<[F32]>:$queries, 3DTensorOf<[F32]>:$keys,
                       3DTensorOf<[F32]>:$values, 0DTensorOf<[I64]>:$count,
                       2DTensorOf<[I64]>:$first, 2DTensorOf<[I64]>:$last,
                       Optional<2DTensorOf<[F32]>>:$bias, F32Attr:$scale,
                       F32Attr:$softcap);
  let extraClassDeclaration = [{
    int64_t getBatch() { return graph::shapeOf(getQueries())[0]; }
    int64_t getRows() { return graph::shapeOf(getQueries())[1]; }
    int64_t getDepth() { return graph::shapeOf(getQueries())[2]; }
    int64_t getKeyCount() { return graph::shapeOf(getValues())[1]; }
    int64_t getWidth() { return graph::shapeOf(getValues())[2]; }
  }];
  let hasVerifier = 1;
}

def Exec_WalkTreesOp : Exec_Op<"walk_trees", [Graph_FusesAs<"Standalone">]> {
  let summary = "`tree_ensemble` on tables of unsigned words, with f64 results";
  let description = [{
    `trees` is `[groups, count, 2]`: the first slot and the depth of each.
    `nodes` is `[slots, 2]`: a bound and a link. The low half of the link names
    a column of `keys`, and the high half says how many slots further the walk
    goes on, or one more if that key is above the bound. A leaf has the link 0,
    and its row of `leaves` as the bound. Column 0 of `keys` is 0.

    The walks of one row take at most `steps`, counting one for each leaf.
  }];
  let arguments = (ins 2DTensorOf<[UI32, UI64]>:$keys,
                       2DTensorOf<[UI32, UI64]>:$nodes,
                       3DTensorOf<[I32]>:$trees, 2DTensorOf<[F32, F64]>:$leaves,
                       StrAttr:$reduction, Exec_Int:$steps);
}

def Exec_SortOp : Exec_Op<"sort", [Graph_FusesAs<"Standalone">]> {
  let summary = "the first positions that `argsort` would give";
  let description = [{
    `x` is `[outer, size, inner]`, and the result `[outer, count, inner]`.
  }];
  let arguments = (ins 3DTensorOf<[AnyType]>:$x, UnitAttr:$descending);
  let extraClassDeclaration = [{
    int64_t getCount() { return graph::shapeOf(getResult())[1]; }
  }];
  let hasVerifier = 1;
}

def Exec_KernelOp : Exec_Op<"kernel", [IsolatedFromAbove]> {
  let summary = "ops that run as one loop nest, with one result in memory";
  let description = [{
    The result may take over the buffer of any input listed in `reusable`. With
    `updates` it must take over that of input 0, and changes only part of it.
    With `row`, the kernel works through rows of that many elements, computing
    some values once for each.

    With `band`, it is part of another kernel, which calls it for ranges of about
    that many steps of its Sweep. `rings` then has an entry for the result and for
    each input. Unless that is 0, the tensor's buffer holds only so many elements,
    and positions wrap around.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$reusable,
                       UnitAttr:$updates,
                       DefaultValuedAttr<Exec_Int, "0">:$row,
                       DefaultValuedAttr<Exec_Int, "0">:$band,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$rings,
                       OptionalAttr<Exec_ScheduleAttr>:$schedule);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) $body
  }];
  let extraClassDeclaration = [{
    /// The value in the body that becomes the result.
    ::mlir::Value getRoot() { return getBody().front().back().getOperand(0); }
    /// The op that hands tiles to the rest of the body, or null.
    ::mlir::Operation *getAnchor();
    /// The same, if it is part of `piece`.
    ::mlir::Operation *getAnchorOf(const Piece &piece);
    /// Whether its main op can only be computed by an emitter of its own.
    bool needsOwnNest();
    /// What the loop nests compute, one for each.
    ::llvm::SmallVector<Piece> getPieces();
    /// The reductions and products whose terms the scheduled nests leave to
    /// `termsAttr`, each with the number of them.
    ::llvm::SmallVector<std::pair<::mlir::Operation *, int64_t>>
    getUnorderedSums();
    /// The op at a position in the body, and the reverse.
    ::mlir::Operation *getOpAt(int64_t position);
    int64_t getPositionOf(::mlir::Operation *op);
    /// The body's main ops, such as `matmul_add_relu`.
    std::string describe();
    /// Checks that the schedule fits the body, and stays within its memory.
    ::llvm::LogicalResult verifySchedule();
  }];
  let hasRegionVerifier = 1;
}

def Exec_CopyOp : Exec_Op<"copy", [Graph_FusesAs<"Store">,
                                   AllTypesMatch<["source", "result"]>]> {
  let summary = "the same tensor in another buffer";
  let description = [{
    Before fusion, it keeps the views on its two sides from merging, so that the
    tensor is stored in just this order.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

#endif // GCOMP_DIALECT_EXEC_EXECOPS_TD
