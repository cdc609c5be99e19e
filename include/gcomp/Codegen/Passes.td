//===- Passes.td - The passes of code generation -----------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

defvar MachineOption = Option<"machine", "machine", "const ::gcomp::Machine *",
    [{::gcomp::findMachine("sse2")}], "The kind of CPU, as Machine.cpp names it">;

class CodegenPass<string flag> : Pass<flag, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::gcomp::exec::ExecDialect", "::gcomp::graph::GraphDialect"];
}

def ReducePrecision : CodegenPass<"reduce-precision"> {
  let summary = "Rounds constant weights to fewer bits, for `--precision`";
  let description = [{
    With `bf16`, the weights of a `matmul` or `conv` become a cast of bf16. With
    `int8` and `int4`, those of a `matmul` become codes times a scale for each
    output or each block of 32, and its input is rounded to 8 bits likewise. A
    table that holds the same weights follows them; those then have at least 8
    bits, and their input stays. A remark gives the reason for weights that stay.
  }];
  let options = [Option<"precision", "precision", "std::string", [{"bf16"}],
                        "bf16, int8 or int4">];
}

def LowerQuantized : CodegenPass<"lower-quantized"> {
  let summary = "Computes quantised layers on their integers";
  let description = [{
    Expects `simplify` to have run, and `assign-layouts` to follow. An operand is
    quantised if it is bytes that are cast, less a zero point, times a scale. A
    `matmul` of two, or a `conv` with such constant weights, multiplies the bytes,
    and applies zero points and scales afterwards. Weights of 4 bits or in blocks give
    an `exec.matmul` with `blocks`. Pools read bytes, and a `gather` decodes only
    its rows. Before a new quantisation, scales and biases are divided in place of
    each element. A remark gives the reason for each product that stays float.
  }];
  let options = [MachineOption];
}

def MarkKnownIndices : CodegenPass<"mark-known-indices"> {
  let summary = "Notes what constant indices tell about a gather or scatter";
  let description = [{
    Where the indices follow from constants alone, and are neither negative nor
    out of range, the op gets `exec.indices`. It then checks nothing at run time.
    If they rise in even runs, it reads only the first index of each vector.
  }];
}

def FormAttention : CodegenPass<"form-attention"> {
  let summary = "Joins two products and the softmax between them";
  let description = [{
    The scores may be scaled, capped by a tanh, shifted for each key, and hidden
    outside a range of keys for each query. If a range hides some, the ops become
    an `exec.attention`, which never stores them. A remark gives the reason where
    the ops stay as they are.
  }];
}

def MergeProducts : CodegenPass<"merge-products"> {
  let summary = "Joins products of one input into a wider one";
  let description = [{
    Expects channels last. Like `matmul`s or convolutions of one input with
    constant weights become one, and so do the biases and activations that all of
    them go on to. That is done where it fills the vectors better, or where the
    parts of the result can be read as they lie.
  }];
  let options = [MachineOption];
}

def ExpandComposites : CodegenPass<"expand-composites"> {
  let summary = "Writes softmax, means, convolutions and pools as primitives";
  let description = [{
    Expects `assign-layouts` to have run. A convolution becomes a
    `matmul` over a view of its windows or, for 3 x 3 with constant weights where
    that is cheaper, a Winograd transform around one. Depthwise convolutions and
    pools become reductions over such a view, large pools one axis at a time. A
    `tree_ensemble` becomes tables to walk. Afterwards no op but `constant` has an
    empty result, and nothing is summed in 16 bits.
  }];
  let options = [
    MachineOption,
    Option<"winograd", "winograd", "bool", "true",
           "Use Winograd's algorithm where it pays">];
}

def FormViews : CodegenPass<"form-views"> {
  let summary = "Turns data movement into strided views";
  let description = [{
    Expects `expand-composites` to have run. Every reshape, transpose, broadcast
    and slice becomes an `exec.view`, and views of views merge. Elementwise ops
    get operands of their own shape, a `matmul` becomes an `exec.matmul` of
    `[batch, m, k]` by `[batch, k, n]`, and ops along axes work on axis 1 of
    `[outer, size, inner]`. An `argsort` becomes an `exec.sort` of only as many
    positions as its users slice off. An `exec.copy` keeps a gather of rows
    apart from the transposes around it.
  }];
}

def NarrowProducts : CodegenPass<"narrow-products"> {
  let summary = "Lets kernels read narrow operands as they are";
  let description = [{
    Expects `form-views` to have run. An `exec.matmul` takes the constant bytes
    or 16-bit floats that its right operand was cast from, and in an integer
    product the bytes of both operands. The windows of a pool or of a depthwise
    convolution are taken of bytes too. Where an input is rounded to bf16, a
    residual from one ReLU to the next adds the rounded one, unless the model has
    a loop or a state, or uses some weights twice.
  }];
  let options = [
    MachineOption,
    Option<"bf16", "bf16", "bool", "false",
           "Round the input of bf16 weights, if the CPU multiplies bf16">];
}

def PackWeights : CodegenPass<"pack-weights"> {
  let summary = "Stores constants in the order that kernels read them";
  let description = [{
    Expects `form-views` to have run. The constant right operand of a `matmul`
    is stored in panels as wide as the register tile, with bytes in fours along k
    and bf16 in twos. A large `gather` of the same weights reads those panels.
    Other constants that are read with a stride are stored transposed. The
    originals are freed. A large right operand that is not constant is copied into panels at run time.
  }];
  let options = [MachineOption];
}

def SplitProducts : CodegenPass<"split-products"> {
  let summary = "Takes deep products a block of k at a time";
  let description = [{
    Expects `form-views` to have run. Where a panel of the right operand does not
    fit the cache, the product becomes the sum of a batch of shallow ones.
  }];
  let options = [MachineOption];
}

def DropMasks : CodegenPass<"drop-masks"> {
  let summary = "Removes the masks whose fill nothing reads";
  let description = [{
    Expects `form-views` to have run, and `fusion` to follow. Going backwards from
    masks and block copies, it finds which part of each tensor is needed at run
    time. A use that needs only the live part of a mask reads its operand instead.
    A product whose operands are masked along k gets an `exec.stop` in their place.
    One that may have few rows reads a computed right operand where it lies.
  }];
}

def Fusion : CodegenPass<"fusion"> {
  let summary = "Groups ops into kernels";
  let description = [{
    Expects `form-views` to have run. An op joins the kernel of its users if
    they are all in one, and that kernel would compute each of its elements
    once: elementwise chains, reductions with their producers and consumers, a
    `matmul` with its epilogue. Views join every kernel that reads them. A remark
    gives the reason for each op that starts a kernel instead.
  }];
  let options = [Option<"viewsOnly", "views-only", "bool", "false",
                        "Give every other op a kernel of its own">];
}

def LimitKernels : CodegenPass<"limit-kernels"> {
  let summary = "Tells each kernel which part of its result is needed";
  let description = [{
    Expects `fusion` to have run. Where sizes vary, they are computed as early as
    possible. Kernels, and sums and sorts of masked terms, then get `exec.extents`, at
    which their loops may end. Afterwards there is no `exec.stop`, and no mask
    without a fill. A remark names each kernel that is needed whole at any size.
  }];
}

def ScheduleKernels : CodegenPass<"schedule-kernels"> {
  let summary = "Decides how each kernel is emitted";
  let description = [{
    Expects `fusion` to have run. Each kernel gets a `schedule`: its loop nests
    with their vectors, tiles and order, its scratch memory and its tasks. The
    verifier checks that against the body. Later passes only read it.
  }];
  let options = [
    MachineOption,
    Option<"optimize", "optimize", "bool", "true",
           "Use vectors and tiles; otherwise plain scalar loops">];
}

def BandKernels : CodegenPass<"band-kernels"> {
  let summary = "Runs kernels band by band, so large tensors stay in cache";
  let description = [{
    Expects `schedule-kernels` to have run. Where a tensor too large for the cache
    passes from one kernel to the next and nowhere else, and both go through it
    from front to back, they become one kernel. That holds for the scores of
    attention, and for an image between convolutions, whose windows then overlap
    by a halo. The tensor is never whole in memory, at any length.
  }];
  let options = [MachineOption];
}

def PlanMemory : CodegenPass<"plan-memory"> {
  let summary = "Gives every tensor a buffer";
  let description = [{
    Expects `fusion` to have run. Tensors share a place in one arena when their
    lifetimes allow. Loop-carried values, updates, state and outputs stay in
    place, and an `exec.copy` remains only where the old value is still needed.
  }];
}

def EmitKernels : CodegenPass<"emit-kernels"> {
  let summary = "Emits loops and vector code";
  let description = [{
    Expects `schedule-kernels` and `plan-memory` to have run. Each distinct kernel
    becomes a function of `scf`, `arith` and `vector` ops over pointers, and each entry a function that
    calls them.
  }];
  let options = [
    MachineOption,
    Option<"optimize", "optimize", "bool", "true",
           "Inline elementary functions; otherwise call the C library">,
    Option<"trace", "trace", "bool", "false", "Launch every kernel by name">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def LowerToLLVM : CodegenPass<"lower-to-llvm"> {
  let summary = "Converts what `emit-kernels` left to the LLVM dialect";
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect"];
}
