module {
  func.func @main(%arg0: tensor<1x4x3x2xf32> {graph.name = "x"}, %arg1: tensor<2x1x2x2xf32> {graph.name = "w"}, %arg2: tensor<1x2x4xf32> {graph.name = "s"}, %arg3: tensor<2x2x2xf32> {graph.name = "f"}) -> (tensor<1x2x2x2xf32> {graph.name = "conv"}, tensor<1x2x3xf32> {graph.name = "plain_conv"}, tensor<1x7x4x2xf32> {graph.name = "conv_transpose"}, tensor<1x2x5xf32> {graph.name = "plain_conv_transpose"}, tensor<1x2x2x2xf32> {graph.name = "max_pool"}, tensor<1x2x3xf32> {graph.name = "plain_max_pool"}, tensor<1x2x2x2xf32> {graph.name = "sum_pool"}, tensor<1x2x3xf32> {graph.name = "plain_sum_pool"}) {
    %0 = graph.conv %arg0, %arg1 {channels_last = true, dilations = array<i64: 1, 2>, graph.outputs = ["conv"], groups = 2 : i64, high = array<i64: 0, 1>, low = array<i64: 1, 0>, strides = array<i64: 2, 1>} : (tensor<1x4x3x2xf32>, tensor<2x1x2x2xf32>) -> tensor<1x2x2x2xf32>
    %1 = graph.conv %arg2, %arg3 {graph.outputs = ["plain_conv"]} : (tensor<1x2x4xf32>, tensor<2x2x2xf32>) -> tensor<1x2x3xf32>
    %2 = graph.conv_transpose %arg0, %arg1 {channels_last = true, dilations = array<i64: 1, 2>, graph.outputs = ["conv_transpose"], groups = 2 : i64, high = array<i64: 0, 1>, low = array<i64: 1, 0>, strides = array<i64: 2, 1>} : (tensor<1x4x3x2xf32>, tensor<2x1x2x2xf32>) -> tensor<1x7x4x2xf32>
    %3 = graph.conv_transpose %arg2, %arg3 {graph.outputs = ["plain_conv_transpose"]} : (tensor<1x2x4xf32>, tensor<2x2x2xf32>) -> tensor<1x2x5xf32>
    %4 = graph.max_pool %arg0 {channels_last = true, dilations = array<i64: 1, 2>, graph.outputs = ["max_pool"], high = array<i64: 0, 1>, low = array<i64: 1, 0>, strides = array<i64: 2, 1>, window = array<i64: 2, 2>} : (tensor<1x4x3x2xf32>) -> tensor<1x2x2x2xf32>
    %5 = graph.max_pool %arg2 {graph.outputs = ["plain_max_pool"], window = array<i64: 2>} : (tensor<1x2x4xf32>) -> tensor<1x2x3xf32>
    %6 = graph.sum_pool %arg0 {channels_last = true, dilations = array<i64: 1, 2>, graph.outputs = ["sum_pool"], high = array<i64: 0, 1>, low = array<i64: 1, 0>, strides = array<i64: 2, 1>, window = array<i64: 2, 2>} : (tensor<1x4x3x2xf32>) -> tensor<1x2x2x2xf32>
    %7 = graph.sum_pool %arg2 {graph.outputs = ["plain_sum_pool"], window = array<i64: 2>} : (tensor<1x2x4xf32>) -> tensor<1x2x3xf32>
    return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<1x2x2x2xf32>, tensor<1x2x3xf32>, tensor<1x7x4x2xf32>, tensor<1x2x5xf32>, tensor<1x2x2x2xf32>, tensor<1x2x3xf32>, tensor<1x2x2x2xf32>, tensor<1x2x3xf32>
  }
}
