module {
  func.func @main(%arg0: tensor<2xf32> {graph.name = "x"}, %arg1: tensor<i64> {graph.name = "n"}, %arg2: tensor<f32> {graph.name = "gain"}) -> (tensor<2xf32> {graph.name = "call"}, tensor<2xf32> {graph.name = "if"}, tensor<2xf32> {graph.name = "for"}, tensor<i64> {graph.name = "while"}) {
    %0 = graph.constant dense<0> : tensor<i64>
    %1 = graph.ge %arg1, %0 {graph.outputs = ["v2"]} : (tensor<i64>, tensor<i64>) -> tensor<i1>
    graph.assert %1 {message = "n is \22negative\22"} : tensor<i1>
    %2 = graph.constant dense<100> : tensor<i64>
    %3 = graph.lt %arg1, %2 {graph.outputs = ["v3"]} : (tensor<i64>, tensor<i64>) -> tensor<i1>
    graph.assert %3 : tensor<i1>
    %4 = graph.closure attributes {graph.inputs = ["v"], graph.outputs = ["scale"]} : (tensor<2xf32>) -> tensor<2xf32> {
    ^bb0(%arg3: tensor<2xf32>):
      %13 = graph.mul %arg3, %arg2 {graph.outputs = ["v4"]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      graph.yield %13 : tensor<2xf32>
    }
    %5 = graph.neg %arg0 {graph.outputs = ["v5"]} : (tensor<2xf32>) -> tensor<2xf32>
    %6 = graph.tuple %arg0, %5 {graph.outputs = ["v6"]} : (tensor<2xf32>, tensor<2xf32>) -> tuple<tensor<2xf32>, tensor<2xf32>>
    %7 = graph.call @apply(%4, %6) {graph.outputs = ["call"]} : ((tensor<2xf32>) -> tensor<2xf32>, tuple<tensor<2xf32>, tensor<2xf32>>) -> tensor<2xf32>
    %8 = graph.constant dense<2> : tensor<i64>
    %9 = graph.gt %arg1, %8 {graph.outputs = ["v9"]} : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %10 = graph.if %9 {graph.outputs = ["if"]} : (tensor<i1>) -> tensor<2xf32> {
      %13 = graph.constant dense<1.000000e+00> : tensor<f32>
      %14 = graph.add %arg0, %13 {graph.outputs = ["v7"]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      graph.yield %14 : tensor<2xf32>
    } else {
      %13 = graph.constant dense<1.000000e+00> : tensor<f32>
      %14 = graph.sub %arg0, %13 {graph.outputs = ["v8"]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      graph.yield %14 : tensor<2xf32>
    }
    %11 = graph.for %arg1, %arg0 {graph.inputs = ["trip", "s"], graph.outputs = ["for"]} : (tensor<i64>, tensor<2xf32>) -> tensor<2xf32> {
    ^bb0(%arg3: tensor<i64>, %arg4: tensor<2xf32>):
      %13 = graph.call(%4, %arg4) {graph.outputs = ["v10"]} : ((tensor<2xf32>) -> tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %14 = graph.cast %arg3 {graph.outputs = ["v11"], to = f32} : (tensor<i64>) -> tensor<f32>
      %15 = graph.add %13, %14 {graph.outputs = ["v12"]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      graph.yield %15 : tensor<2xf32>
    }
    %12 = graph.while %arg1 {graph.inputs = ["m", "m"], graph.outputs = ["while"]} : (tensor<i64>) -> tensor<i64> {
    ^bb0(%arg3: tensor<i64>):
      %13 = graph.constant dense<40> : tensor<i64>
      %14 = graph.lt %arg3, %13 {graph.outputs = ["v13"]} : (tensor<i64>, tensor<i64>) -> tensor<i1>
      graph.yield %14 : tensor<i1>
    } do {
    ^bb0(%arg3: tensor<i64>):
      %13 = graph.constant dense<2> : tensor<i64>
      %14 = graph.mul %arg3, %13 {graph.outputs = ["v14"]} : (tensor<i64>, tensor<i64>) -> tensor<i64>
      %15 = graph.constant dense<1> : tensor<i64>
      %16 = graph.add %14, %15 {graph.outputs = ["v15"]} : (tensor<i64>, tensor<i64>) -> tensor<i64>
      graph.yield %16 : tensor<i64>
    }
    return %7, %10, %11, %12 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<i64>
  }
  func.func private @apply(%arg0: (tensor<2xf32>) -> tensor<2xf32> {graph.name = "f"}, %arg1: tuple<tensor<2xf32>, tensor<2xf32>> {graph.name = "pair"}) -> (tensor<2xf32> {graph.name = "v1"}) {
    %0:2 = graph.untuple %arg1 {graph.outputs = ["a", "b"]} : (tuple<tensor<2xf32>, tensor<2xf32>>) -> (tensor<2xf32>, tensor<2xf32>)
    %1 = graph.call(%arg0, %0#0) {graph.outputs = ["v0"]} : ((tensor<2xf32>) -> tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %2 = graph.sub %1, %0#1 {graph.outputs = ["v1"]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %2 : tensor<2xf32>
  }
}
