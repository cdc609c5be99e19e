// RUN: gcomp-opt %s --form-views --narrow-products="machine=avx512-bf16 bf16" --pack-weights=machine=sse2 | FileCheck %s --check-prefixes=CHECK,PAIRS
// RUN: gcomp-opt %s --form-views --narrow-products="machine=avx2 bf16" --pack-weights=machine=sse2 | FileCheck %s --check-prefixes=CHECK,DECODED

// CHECK-LABEL: @bytes
// CHECK: graph.constant dense<{{\[+}}1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15], [4, 8, 12, -16{{\]+}}>
// CHECK: exec.matmul {{.*}} {accumulator = i32, panels = #exec.panels<width = 4, group = 4, bound = 16>}
// CHECK-SAME: (tensor<1x5x4xui8>, tensor<1x1x4x4xi8>) -> tensor<1x5x4xi32>
func.func @bytes(%bytes: tensor<5x4xui8>) -> tensor<5x4xi32> {
  %x = graph.cast %bytes {to = i32} : (tensor<5x4xui8>) -> tensor<5x4xi32>
  %codes = graph.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12], [13, 14, 15, -16]]> : tensor<4x4xi8>
  %w = graph.cast %codes {to = i32} : (tensor<4x4xi8>) -> tensor<4x4xi32>
  %y = graph.matmul %x, %w : (tensor<5x4xi32>, tensor<4x4xi32>) -> tensor<5x4xi32>
  return %y : tensor<5x4xi32>
}

// CHECK-LABEL: @halves
// CHECK: exec.matmul {{.*}} {accumulator = f32, panels = #exec.panels<width = 8, group = 2>}
// PAIRS-SAME: (tensor<1x5x2xbf16>, tensor<1x1x2x8xbf16>)
// DECODED-SAME: (tensor<1x5x2xf32>, tensor<1x1x2x8xbf16>)
func.func @halves(%x: tensor<5x2xf32>) -> tensor<5x8xf32> {
  %halves = graph.constant dense<[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]]> : tensor<2x8xbf16>
  %w = graph.cast %halves {to = f32} : (tensor<2x8xbf16>) -> tensor<2x8xf32>
  %y = graph.matmul %x, %w : (tensor<5x2xf32>, tensor<2x8xf32>) -> tensor<5x8xf32>
  return %y : tensor<5x8xf32>
}
