//===- SizePasses.td - Sizes that vary at run time ---------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def PadSizes : Pass<"pad-sizes", "::mlir::ModuleOp"> {
  let summary = "Replace sizes that vary by static shapes at their bounds";
  let description = [{
    A tensor's elements then lie at the front of each axis. The rest is dead and
    may hold anything, so an `exec.mask` stands wherever it could reach a live
    element or make an op fail. Sizes that have to agree, and whose ranges do
    not prove it, get an `assert`. A function gains an argument for each name
    that it uses, and an entry the lists that `EntrySizes` describes. An entry's
    inputs and outputs are dense, and its states are padded.

    Afterwards no type or attribute varies, and there is no `size` or
    `define_size`. A module without any is left as it is.
  }];
  let dependentDialects = ["::gcomp::exec::ExecDialect"];
}
