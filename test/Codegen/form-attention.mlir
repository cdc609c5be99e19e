// RUN: gcomp-opt %s --split-input-file --form-attention | FileCheck %s

// CHECK-LABEL: func @causal
// CHECK-NOT: graph.softmax
// CHECK: exec.attention {{.*}} {scale = 2.500000e-01 : f32, softcap = 0.000000e+00 : f32}
// CHECK-NOT: graph.matmul
func.func @causal(%q: tensor<4x8xf32>, %k: tensor<8x6xf32>, %v: tensor<6x2xf32>,
                  %last: tensor<4x1xi64>) -> tensor<4x2xf32> {
  %four = graph.constant dense<4.0> : tensor<f32>
  %hidden = graph.constant dense<0xFF800000> : tensor<f32>
  %keys = graph.iota {shape = array<i64: 6>} : () -> tensor<6xi64>
  %seen = graph.le %keys, %last : (tensor<6xi64>, tensor<4x1xi64>) -> tensor<4x6xi1>
  %0 = graph.matmul %q, %k : (tensor<4x8xf32>, tensor<8x6xf32>) -> tensor<4x6xf32>
  %1 = graph.div %0, %four : (tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  %2 = graph.select %seen, %1, %hidden : (tensor<4x6xi1>, tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  %3 = graph.softmax %2 : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %4 = graph.matmul %3, %v : (tensor<4x6xf32>, tensor<6x2xf32>) -> tensor<4x2xf32>
  return %4 : tensor<4x2xf32>
}

// -----

// A finite fill gives hidden keys a weight, in a row that has no others.
// CHECK-LABEL: func @finite_fill
// CHECK-NOT: exec.attention
func.func @finite_fill(%q: tensor<4x8xf32>, %k: tensor<8x6xf32>, %v: tensor<6x2xf32>,
                       %last: tensor<4x1xi64>) -> tensor<4x2xf32> {
  %hidden = graph.constant dense<-1.0e4> : tensor<f32>
  %keys = graph.iota {shape = array<i64: 6>} : () -> tensor<6xi64>
  %seen = graph.le %keys, %last : (tensor<6xi64>, tensor<4x1xi64>) -> tensor<4x6xi1>
  %0 = graph.matmul %q, %k : (tensor<4x8xf32>, tensor<8x6xf32>) -> tensor<4x6xf32>
  %1 = graph.select %seen, %0, %hidden : (tensor<4x6xi1>, tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  %2 = graph.softmax %1 : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %3 = graph.matmul %2, %v : (tensor<4x6xf32>, tensor<6x2xf32>) -> tensor<4x2xf32>
  return %3 : tensor<4x2xf32>
}
