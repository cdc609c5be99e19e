// RUN: gcomp-opt %s --simplify --lower-quantized=machine=avx512-vnni --simplify | FileCheck %s --check-prefixes=CHECK,X86
// RUN: gcomp-opt %s --simplify --lower-quantized=machine=neon --simplify | FileCheck %s --check-prefixes=CHECK,NEON

// The zero point 3 times the sums of the columns, or -125 times them.
// CHECK-LABEL: @zero_point_and_scales_follow_the_product
// NEON: graph.xor
// CHECK: graph.matmul {{.*}} -> tensor<5x2xi32>
// X86: graph.constant dense<[48, 12]>
// NEON: graph.constant dense<[-2000, -500]>
// CHECK: graph.sub
// CHECK: graph.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK: graph.mul
func.func @zero_point_and_scales_follow_the_product(%bytes: tensor<5x4xui8>) -> tensor<5x2xf32> {
  %zero = graph.constant dense<3> : tensor<i32>
  %scale = graph.constant dense<0.5> : tensor<f32>
  %0 = graph.cast %bytes {to = i32} : (tensor<5x4xui8>) -> tensor<5x4xi32>
  %1 = graph.sub %0, %zero : (tensor<5x4xi32>, tensor<i32>) -> tensor<5x4xi32>
  %2 = graph.cast %1 {to = f32} : (tensor<5x4xi32>) -> tensor<5x4xf32>
  %x = graph.mul %2, %scale : (tensor<5x4xf32>, tensor<f32>) -> tensor<5x4xf32>
  %codes = graph.constant dense<[[1, 2], [3, 4], [5, 6], [7, -8]]> : tensor<4x2xi8>
  %scales = graph.constant dense<[2.0, 4.0]> : tensor<2xf32>
  %3 = graph.cast %codes {to = f32} : (tensor<4x2xi8>) -> tensor<4x2xf32>
  %w = graph.mul %3, %scales : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %y = graph.matmul %x, %w : (tensor<5x4xf32>, tensor<4x2xf32>) -> tensor<5x2xf32>
  return %y : tensor<5x2xf32>
}

// 8 is added to each code, and the first four take the low halves.
// CHECK-LABEL: @nibbles
// CHECK: graph.constant dense<{{\[+}}192, 217, 234, 251{{\]+}}> : tensor<1x4xui8>
// CHECK: exec.matmul {{.*}} {accumulator = f32, nibbles}
func.func @nibbles(%x: tensor<5x8xf32>) -> tensor<5x1xf32> {
  %codes = graph.constant dense<[[-8], [1], [2], [3], [4], [5], [6], [7]]> : tensor<8x1xi8>
  %w = graph.cast %codes {to = f32} : (tensor<8x1xi8>) -> tensor<8x1xf32>
  %y = graph.matmul %x, %w : (tensor<5x8xf32>, tensor<8x1xf32>) -> tensor<5x1xf32>
  return %y : tensor<5x1xf32>
}

// CHECK-LABEL: @a_scale_along_k_is_folded
// CHECK-NOT: xi8>
// CHECK: graph.matmul {{.*}} -> tensor<5x2xf32>
func.func @a_scale_along_k_is_folded(%x: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %codes = graph.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %scales = graph.constant dense<[[2.0], [4.0]]> : tensor<2x1xf32>
  %0 = graph.cast %codes {to = f32} : (tensor<2x2xi8>) -> tensor<2x2xf32>
  %w = graph.mul %0, %scales : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  %y = graph.matmul %x, %w : (tensor<5x2xf32>, tensor<2x2xf32>) -> tensor<5x2xf32>
  return %y : tensor<5x2xf32>
}

// CHECK-LABEL: @a_tiny_bias_and_a_huge_bound_take_the_divisor
// CHECK-NOT: graph.div
// CHECK: graph.round
func.func @a_tiny_bias_and_a_huge_bound_take_the_divisor(%sums: tensor<2xi32>) -> tensor<2xi8> {
  %scale = graph.constant dense<0.3> : tensor<f32>
  %bias = graph.constant dense<[1.0e-20, 2.0]> : tensor<2xf32>
  %bound = graph.constant dense<3.0e38> : tensor<f32>
  %divisor = graph.constant dense<0.7> : tensor<f32>
  %0 = graph.cast %sums {to = f32} : (tensor<2xi32>) -> tensor<2xf32>
  %1 = graph.mul %0, %scale : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = graph.add %1, %bias : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %3 = graph.min %2, %bound : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  %4 = graph.div %3, %divisor : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  %5 = graph.round %4 : (tensor<2xf32>) -> tensor<2xf32>
  %y = graph.cast %5 {to = i8} : (tensor<2xf32>) -> tensor<2xi8>
  return %y : tensor<2xi8>
}
