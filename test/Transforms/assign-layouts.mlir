// RUN: gcomp-opt %s --assign-layouts --simplify \
// RUN:   | FileCheck %s --implicit-check-not=graph.transpose --implicit-check-not=graph.conv_transpose

!x = tensor<2x4x6x6xf32>
!w = tensor<4x4x1x1xf32>
!g = tensor<2x2x72xf32>

// A group norm, squeeze-excite, pooling, upsampling and a skip connection.
// CHECK-LABEL: @between_layers
// CHECK: graph.transpose %arg0 {perm = array<i64: 0, 2, 3, 1>}
// CHECK-COUNT-2: channels_last = true
// CHECK: graph.concat {{.*}} {axis = 3 : i64}
// CHECK: graph.softmax {{.*}} {axis = 3 : i64}
// CHECK: graph.conv {{.*}}channels_last = true
func.func @between_layers(%x: !x, %w: !w, %v: tensor<4x8x1x1xf32>) -> tensor<2x4xf32> {
  %c = graph.conv %x, %w : (!x, !w) -> !x
  %g = graph.reshape %c {shape = array<i64: 2, 2, 72>} : (!x) -> !g
  %m = graph.reduce_mean %g {axes = array<i64: 2>, keepdims = true} : (!g) -> tensor<2x2x1xf32>
  %d = graph.sub %g, %m : (!g, tensor<2x2x1xf32>) -> !g
  %n = graph.reshape %d {shape = array<i64: 2, 4, 6, 6>} : (!g) -> !x
  %s = graph.reduce_mean %n {axes = array<i64: 2, 3>, keepdims = true} : (!x) -> tensor<2x4x1x1xf32>
  %e = graph.mul %n, %s : (!x, tensor<2x4x1x1xf32>) -> !x
  %p = graph.max_pool %e {window = array<i64: 2, 2>, strides = array<i64: 2, 2>} : (!x) -> tensor<2x4x3x3xf32>
  %k = graph.constant dense<[0, 0, 1, 1, 2, 2]> : tensor<6xi64>
  %h = graph.gather %p, %k {axis = 2} : (tensor<2x4x3x3xf32>, tensor<6xi64>) -> tensor<2x4x6x3xf32>
  %r = graph.reshape %h {shape = array<i64: 2, 4, 6, 3, 1>} : (tensor<2x4x6x3xf32>) -> tensor<2x4x6x3x1xf32>
  %b = graph.broadcast %r {shape = array<i64: 2, 4, 6, 3, 2>} : (tensor<2x4x6x3x1xf32>) -> tensor<2x4x6x3x2xf32>
  %u = graph.reshape %b {shape = array<i64: 2, 4, 6, 6>} : (tensor<2x4x6x3x2xf32>) -> !x
  %j = graph.concat %u, %e {axis = 1} : (!x, !x) -> tensor<2x8x6x6xf32>
  %o = graph.softmax %j {axis = 1} : (tensor<2x8x6x6xf32>) -> tensor<2x8x6x6xf32>
  %y = graph.conv %o, %v : (tensor<2x8x6x6xf32>, tensor<4x8x1x1xf32>) -> !x
  %z = graph.reduce_max %y {axes = array<i64: 2, 3>} : (!x) -> tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}

// The odd outputs use one tap, and the even ones the other two.
// CHECK-LABEL: @one_conv_per_phase
// CHECK: graph.constant dense<{{.*}}3.000000e+00, 1.000000e+00]]]>
// CHECK: graph.conv %arg0, {{.*}}high = array<i64: 1>, low = array<i64: 1>}
// CHECK: graph.constant dense<2.000000e+00>
// CHECK: graph.conv %arg0
// CHECK: graph.concat
func.func @one_conv_per_phase(%x: tensor<1x5x1xf32>) -> tensor<1x11x1xf32> {
  %w = graph.constant dense<[[[1.0, 2.0, 3.0]]]> : tensor<1x1x3xf32>
  %y = graph.conv_transpose %x, %w {strides = array<i64: 2>, channels_last = true} : (tensor<1x5x1xf32>, tensor<1x1x3xf32>) -> tensor<1x11x1xf32>
  return %y : tensor<1x11x1xf32>
}

// Two phases of one channel each share a convolution, through one zero tap.
// CHECK-LABEL: @narrow_phases_share
// CHECK: graph.pad
// CHECK: graph.conv {{.*}} -> tensor<1x6x2xf32>
// CHECK-NOT: graph.conv
func.func @narrow_phases_share(%x: tensor<1x5x16xf32>, %w: tensor<16x1x3xf32>) -> tensor<1x11x1xf32> {
  %y = graph.conv_transpose %x, %w {strides = array<i64: 2>, channels_last = true} : (tensor<1x5x16xf32>, tensor<16x1x3xf32>) -> tensor<1x11x1xf32>
  return %y : tensor<1x11x1xf32>
}
