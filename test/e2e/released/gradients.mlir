module {
  func.func @main(%arg0: tensor<2xf32> {graph.name = "x"}, %arg1: tensor<2xf32> {graph.name = "w"}, %arg2: tensor<2xf32> {graph.name = "weights"}) -> (tensor<2xf32> {graph.name = "dx"}, tensor<2xf32> {graph.name = "dw"}, tensor<2xf32> {graph.name = "seeded"}, tensor<2xf32> {graph.name = "slope"}) {
    %0:2 = graph.grad @terms(%arg0, %arg1) {graph.outputs = ["dx", "dw"], wrt = array<i64: 0, 1>} : (tensor<2xf32>, tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
    %1 = graph.grad @terms(%arg0, %arg1, %arg2) {graph.outputs = ["seeded"], seed = true, wrt = array<i64: 1>} : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %2 = graph.closure attributes {graph.inputs = ["v"], graph.outputs = ["bowl"]} : (tensor<2xf32>) -> tensor<2xf32> {
    ^bb0(%arg3: tensor<2xf32>):
      %4 = graph.mul %arg3, %arg3 {graph.outputs = ["v3"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %5 = graph.mul %4, %arg1 {graph.outputs = ["v4"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      graph.yield %5 : tensor<2xf32>
    }
    %3 = graph.grad(%2, %arg0) {graph.outputs = ["slope"], wrt = array<i64: 0>} : ((tensor<2xf32>) -> tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %0#0, %0#1, %1, %3 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  }
  func.func private @terms(%arg0: tensor<2xf32> {graph.name = "x"}, %arg1: tensor<2xf32> {graph.name = "w"}) -> (tensor<2xf32> {graph.name = "v2"}) {
    %0 = graph.grad_mode  {enabled = false, graph.outputs = ["frozen"]} : () -> tensor<2xf32> {
      %3 = graph.mul %arg0, %arg0 {graph.outputs = ["v0"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      graph.yield %3 : tensor<2xf32>
    }
    %1 = graph.grad_mode  {enabled = true, graph.outputs = ["live"]} : () -> tensor<2xf32> {
      %3 = graph.mul %arg0, %arg1 {graph.outputs = ["v1"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      graph.yield %3 : tensor<2xf32>
    }
    %2 = graph.mul %0, %1 {graph.outputs = ["v2"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %2 : tensor<2xf32>
  }
}
