module {
  func.func @main(%arg0: tensor<2x3xf32> {graph.name = "x"}, %arg1: tensor<3xi64> {graph.name = "at"}, %arg2: tensor<i64> {graph.name = "k"}, %arg3: tensor<f32> {graph.name = "fill"}) -> (tensor<2x3xi64> {graph.name = "argsort"}, tensor<2x3xi64> {graph.name = "ascending"}, tensor<2x2x3xf32> {graph.name = "broadcast"}, tensor<2x6xf32> {graph.name = "concat"}, tensor<4x3xf32> {graph.name = "stacked"}, tensor<2x3xf32> {graph.name = "cumprod"}, tensor<2x3xf32> {graph.name = "cumsum"}, tensor<2x3xf32> {graph.name = "row_products"}, tensor<2x3xf32> {graph.name = "row_sums"}, tensor<1x2xf32> {graph.name = "dynamic_slice"}, tensor<2x3xf32> {graph.name = "dynamic_update_slice"}, tensor<2x3xf32> {graph.name = "gather"}, tensor<3xf32> {graph.name = "row"}, tensor<2x3xi64> {graph.name = "iota"}, tensor<2x2xi64> {graph.name = "row_numbers"}, tensor<3x2xf32> {graph.name = "transpose"}, tensor<2x3x2xf32> {graph.name = "permuted"}, tensor<2x2xf32> {graph.name = "matmul"}, tensor<3x6xf32> {graph.name = "pad"}, tensor<6xi64> {graph.name = "padded"}, tensor<2x1xf32> {graph.name = "reduce_max"}, tensor<2x1xf32> {graph.name = "reduce_mean"}, tensor<2x1xf32> {graph.name = "reduce_min"}, tensor<2x1xf32> {graph.name = "reduce_prod"}, tensor<2x1xf32> {graph.name = "reduce_sum"}, tensor<f32> {graph.name = "total"}, tensor<3x2xf32> {graph.name = "reshape"}, tensor<2x3xf32> {graph.name = "scatter_none"}, tensor<2x3xf32> {graph.name = "scatter_add"}, tensor<2x3xf32> {graph.name = "scatter_mul"}, tensor<2x3xf32> {graph.name = "scatter_max"}, tensor<2x3xf32> {graph.name = "scatter_min"}, tensor<2x2xf32> {graph.name = "slice"}, tensor<1x2xf32> {graph.name = "corner"}, tensor<2x3xf32> {graph.name = "softmax"}, tensor<2x3xf32> {graph.name = "row_softmax"}) {
    %0 = graph.argsort %arg0 {axis = 0 : i64, descending = true, graph.outputs = ["argsort"]} : (tensor<2x3xf32>) -> tensor<2x3xi64>
    %1 = graph.argsort %arg0 {graph.outputs = ["ascending"]} : (tensor<2x3xf32>) -> tensor<2x3xi64>
    %2 = graph.broadcast %arg0 {graph.outputs = ["broadcast"], shape = array<i64: 2, 2, 3>} : (tensor<2x3xf32>) -> tensor<2x2x3xf32>
    %3 = graph.concat %arg0, %arg0 {axis = 1 : i64, graph.outputs = ["concat"]} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
    %4 = graph.concat %arg0, %arg0 {graph.outputs = ["stacked"]} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
    %5 = graph.cumprod %arg0 {axis = 0 : i64, graph.outputs = ["cumprod"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %6 = graph.cumsum %arg0 {axis = 0 : i64, graph.outputs = ["cumsum"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %7 = graph.cumprod %arg0 {graph.outputs = ["row_products"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %8 = graph.cumsum %arg0 {graph.outputs = ["row_sums"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %9 = graph.dynamic_slice %arg0, %arg2, %arg2 {graph.outputs = ["dynamic_slice"], shape = array<i64: 1, 2>} : (tensor<2x3xf32>, tensor<i64>, tensor<i64>) -> tensor<1x2xf32>
    %10 = graph.constant dense<0> : tensor<i64>
    %11 = graph.dynamic_update_slice %arg0, %9, %10, %arg2 {graph.outputs = ["dynamic_update_slice"]} : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i64>, tensor<i64>) -> tensor<2x3xf32>
    %12 = graph.gather %arg0, %arg1 {axis = 1 : i64, graph.outputs = ["gather"]} : (tensor<2x3xf32>, tensor<3xi64>) -> tensor<2x3xf32>
    %13 = graph.gather %arg0, %arg2 {graph.outputs = ["row"]} : (tensor<2x3xf32>, tensor<i64>) -> tensor<3xf32>
    %14 = graph.iota  {axis = 1 : i64, graph.outputs = ["iota"], shape = array<i64: 2, 3>} : () -> tensor<2x3xi64>
    %15 = graph.iota  {graph.outputs = ["row_numbers"], shape = array<i64: 2, 2>} : () -> tensor<2x2xi64>
    %16 = graph.transpose %arg0 {graph.outputs = ["transpose"]} : (tensor<2x3xf32>) -> tensor<3x2xf32>
    %17 = graph.transpose %2 {graph.outputs = ["permuted"], perm = array<i64: 0, 2, 1>} : (tensor<2x2x3xf32>) -> tensor<2x3x2xf32>
    %18 = graph.matmul %arg0, %16 {graph.outputs = ["matmul"]} : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
    %19 = graph.pad %arg0, %arg3 {graph.outputs = ["pad"], high = array<i64: 0, 1>, interior = array<i64: 0, 1>, low = array<i64: 1, 0>} : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x6xf32>
    %20 = graph.pad %arg1, %arg2 {graph.outputs = ["padded"], high = array<i64: 2>, low = array<i64: 1>} : (tensor<3xi64>, tensor<i64>) -> tensor<6xi64>
    %21 = graph.reduce_max %arg0 {axes = array<i64: 1>, graph.outputs = ["reduce_max"], keepdims = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %22 = graph.reduce_mean %arg0 {axes = array<i64: 1>, graph.outputs = ["reduce_mean"], keepdims = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %23 = graph.reduce_min %arg0 {axes = array<i64: 1>, graph.outputs = ["reduce_min"], keepdims = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %24 = graph.reduce_prod %arg0 {axes = array<i64: 1>, graph.outputs = ["reduce_prod"], keepdims = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %25 = graph.reduce_sum %arg0 {axes = array<i64: 1>, graph.outputs = ["reduce_sum"], keepdims = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %26 = graph.reduce_sum %arg0 {graph.outputs = ["total"]} : (tensor<2x3xf32>) -> tensor<f32>
    %27 = graph.reshape %arg0 {graph.outputs = ["reshape"], shape = array<i64: 3, -1>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
    %28 = graph.scatter %arg0, %arg1, %8 {axis = 1 : i64, graph.outputs = ["scatter_none"]} : (tensor<2x3xf32>, tensor<3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %29 = graph.scatter %arg0, %arg1, %8 {axis = 1 : i64, graph.outputs = ["scatter_add"], reduction = "add"} : (tensor<2x3xf32>, tensor<3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %30 = graph.scatter %arg0, %arg1, %8 {axis = 1 : i64, graph.outputs = ["scatter_mul"], reduction = "mul"} : (tensor<2x3xf32>, tensor<3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %31 = graph.scatter %arg0, %arg1, %8 {axis = 1 : i64, graph.outputs = ["scatter_max"], reduction = "max"} : (tensor<2x3xf32>, tensor<3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %32 = graph.scatter %arg0, %arg1, %8 {axis = 1 : i64, graph.outputs = ["scatter_min"], reduction = "min"} : (tensor<2x3xf32>, tensor<3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %33 = graph.slice %arg0 {graph.outputs = ["slice"], shape = array<i64: 2, 2>, starts = array<i64: 0, 2>, steps = array<i64: 1, -2>} : (tensor<2x3xf32>) -> tensor<2x2xf32>
    %34 = graph.slice %arg0 {graph.outputs = ["corner"], shape = array<i64: 1, 2>, starts = array<i64: 1, 1>} : (tensor<2x3xf32>) -> tensor<1x2xf32>
    %35 = graph.softmax %arg0 {axis = 0 : i64, graph.outputs = ["softmax"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %36 = graph.softmax %arg0 {graph.outputs = ["row_softmax"]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36 : tensor<2x3xi64>, tensor<2x3xi64>, tensor<2x2x3xf32>, tensor<2x6xf32>, tensor<4x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<1x2xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xi64>, tensor<2x2xi64>, tensor<3x2xf32>, tensor<2x3x2xf32>, tensor<2x2xf32>, tensor<3x6xf32>, tensor<6xi64>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<f32>, tensor<3x2xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x2xf32>, tensor<1x2xf32>, tensor<2x3xf32>, tensor<2x3xf32>
  }
}
