// Values are known by the names that the text gives them.
// RUN: gcomp %s --emit json -o - | FileCheck %s
// RUN: gcomp %s --emit json -o - --output hidden | FileCheck %s --check-prefix=CHOSEN

// CHECK: "inputs": [{"name": "x", "type": "f32[2]"}]
// CHECK: {"op": "neg", "inputs": ["x"], "outputs": ["hidden"]}
// CHECK: "outputs": [{"value": "t0", "name": "output0"}]
// CHOSEN: {{^ *}}"outputs": ["hidden"]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %hidden = graph.neg %x : (tensor<2xf32>) -> tensor<2xf32> loc(#loc)
  %0 = graph.exp %hidden : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
#loc = loc("model.py":3:1)
