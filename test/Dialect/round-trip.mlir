// RUN: gcomp-opt %s | gcomp-opt | FileCheck %s

// CHECK-LABEL: func.func @main
func.func @main(%x: tensor<1x2xf32>, %n: tensor<i64>) -> tensor<1x2xf32> {
  // CHECK: graph.constant dense<2.000000e+00> : tensor<2x2xf32>
  %w = graph.constant dense<2.0> : tensor<2x2xf32>
  // CHECK: graph.closure : (tensor<1x2xf32>) -> tensor<1x2xf32> {
  %f = graph.closure : (tensor<1x2xf32>) -> tensor<1x2xf32> {
  ^bb0(%v: tensor<1x2xf32>):
    %p = graph.matmul %v, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
    // CHECK: graph.softmax %{{.*}} {axis = 0 : i64}
    %s = graph.softmax %p {axis = 0} : (tensor<1x2xf32>) -> tensor<1x2xf32>
    graph.yield %s : tensor<1x2xf32>
  }
  // CHECK: graph.for %arg1, %arg0
  %y = graph.for %n, %x : (tensor<i64>, tensor<1x2xf32>) -> tensor<1x2xf32> {
  ^bb0(%i: tensor<i64>, %s: tensor<1x2xf32>):
    // CHECK: graph.call(%{{.*}}, %{{.*}})
    %t = graph.call(%f, %s) : ((tensor<1x2xf32>) -> tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    graph.yield %t : tensor<1x2xf32>
  }
  return %y : tensor<1x2xf32>
}
