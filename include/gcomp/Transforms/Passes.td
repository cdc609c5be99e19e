//===- Passes.td - The passes from graph ops to graph ops --*- tablegen -*-===//

include "gcomp/Transforms/ControlFlowPasses.td"
include "gcomp/Transforms/GradientPasses.td"
include "gcomp/Transforms/SizePasses.td"
include "gcomp/Transforms/TensorPasses.td"
