// RUN: split-file %s %t
// RUN: gcomp-opt %t/ops.mlir --expand-composites | FileCheck %t/ops.mlir \
// RUN:   --implicit-check-not='graph.{{softmax|reduce_mean|conv|max_pool|sum_pool}}'
// RUN: gcomp-opt %t/winograd.mlir --expand-composites | FileCheck %t/winograd.mlir
// RUN: gcomp-opt %t/winograd.mlir --expand-composites=winograd=false \
// RUN:   | FileCheck %t/winograd.mlir --check-prefix=DIRECT --implicit-check-not=exec.winograd
// RUN: gcomp-opt %t/errors.mlir --split-input-file --expand-composites --verify-diagnostics

//--- ops.mlir
!image = tensor<1x6x6x4xf32>

// The root at 0.0 reads column 2 of the keys, and its children follow it.
// CHECK-LABEL: @trees
// CHECK: %[[NODES:.*]] = graph.constant dense<{{\[}}[2147483648, 65538], [0, 0], [1, 0]]> : tensor<3x2xui32>
// CHECK: exec.walk_trees %{{.*}}, %[[NODES]], {{.*}}steps = 2 {{.*}} -> tensor<4x1xf64>
func.func @trees(%x: tensor<4x2xf32>, %leaves: tensor<2x1xf32>) -> tensor<4x1xf32> {
  %zero = graph.constant dense<0.0> : tensor<1xf32>
  %y = graph.tree_ensemble %x, %zero, %leaves {
      roots = array<i64: 0>, features = array<i64: 1>, left = array<i64: 1>, right = array<i64: 2>}
      : (tensor<4x2xf32>, tensor<1xf32>, tensor<2x1xf32>) -> tensor<4x1xf32>
  return %y : tensor<4x1xf32>
}

// CHECK-LABEL: @softmax
// CHECK: %[[MAX:.*]] = graph.reduce_max %arg0
// CHECK: %[[SHIFTED:.*]] = graph.sub %arg0, %[[MAX]]
// CHECK: %[[POWERS:.*]] = graph.exp %[[SHIFTED]]
// CHECK: graph.reduce_sum %[[POWERS]]
// CHECK: graph.mul %[[POWERS]]
func.func @softmax(%x: !image) -> !image {
  %y = graph.softmax %x : (!image) -> !image
  return %y : !image
}

// CHECK-LABEL: @mean_of_narrow_integers
// CHECK: graph.reduce_sum {{.*}} (tensor<300xi64>)
// CHECK: graph.constant dense<300> : tensor<i64>
// CHECK: graph.div
func.func @mean_of_narrow_integers(%x: tensor<300xi8>) -> tensor<i8> {
  %y = graph.reduce_mean %x : (tensor<300xi8>) -> tensor<i8>
  return %y : tensor<i8>
}

// CHECK-LABEL: @convolution
// CHECK: %[[PADDED:.*]] = graph.pad %arg0
// CHECK: %[[WINDOWS:.*]] = exec.view %[[PADDED]] {{.*}} -> tensor<1x36x36xf32>
// CHECK: graph.matmul %[[WINDOWS]]
func.func @convolution(%x: !image, %w: tensor<4x4x3x3xf32>) -> !image {
  %y = graph.conv %x, %w {channels_last = true, low = array<i64: 1, 1>, high = array<i64: 1, 1>} : (!image, tensor<4x4x3x3xf32>) -> !image
  return %y : !image
}

// CHECK-LABEL: @depthwise
// CHECK: %[[WINDOWS:.*]] = exec.view %arg0 {{.*}} -> tensor<16x9x4xf32>
// CHECK: %[[PRODUCTS:.*]] = graph.mul %[[WINDOWS]]
// CHECK: graph.reduce_sum %[[PRODUCTS]] {axes = array<i64: 1>, exec.windows = 4
func.func @depthwise(%x: !image, %w: tensor<4x1x3x3xf32>) -> tensor<1x4x4x4xf32> {
  %y = graph.conv %x, %w {channels_last = true, groups = 4} : (!image, tensor<4x1x3x3xf32>) -> tensor<1x4x4x4xf32>
  return %y : tensor<1x4x4x4xf32>
}

// CHECK-LABEL: @padding_never_wins_a_maximum
// CHECK: %[[LOWEST:.*]] = graph.constant dense<0xFF800000>
// CHECK: %[[PADDED:.*]] = graph.pad %arg0, %[[LOWEST]]
// CHECK: %[[WINDOWS:.*]] = exec.view %[[PADDED]] {{.*}} -> tensor<36x4x4xf32>
// CHECK: graph.reduce_max %[[WINDOWS]]
func.func @padding_never_wins_a_maximum(%x: !image) -> !image {
  %y = graph.max_pool %x {channels_last = true, window = array<i64: 2, 2>, high = array<i64: 1, 1>} : (!image) -> !image
  return %y : !image
}

// CHECK-LABEL: @nothing_is_summed_in_16_bits
// CHECK-COUNT-4: graph.reduce_sum {{.*}}xf32>) ->
// CHECK-NOT: graph.reduce_sum
func.func @nothing_is_summed_in_16_bits(%x: tensor<1x6x4xf16>, %b: tensor<9xbf16>) -> (tensor<f16>, tensor<bf16>, tensor<9xbf16>, tensor<1x4x4xf16>) {
  %sum = graph.reduce_sum %x : (tensor<1x6x4xf16>) -> tensor<f16>
  %mean = graph.reduce_mean %b : (tensor<9xbf16>) -> tensor<bf16>
  %soft = graph.softmax %b : (tensor<9xbf16>) -> tensor<9xbf16>
  %pool = graph.sum_pool %x {channels_last = true, window = array<i64: 3>} : (tensor<1x6x4xf16>) -> tensor<1x4x4xf16>
  return %sum, %mean, %soft, %pool : tensor<f16>, tensor<bf16>, tensor<9xbf16>, tensor<1x4x4xf16>
}

// CHECK-LABEL: @only_constants_are_empty
// CHECK-NOT: graph.{{exp|matmul|reduce|concat}}
// CHECK: return {{.*}}, %arg2 :
func.func @only_constants_are_empty(%a: tensor<2x0xf32>, %b: tensor<0x2xf32>, %c: tensor<2x2xf32>) -> (tensor<2x0xf32>, tensor<2x2xf32>, tensor<2xf32>, tensor<2x2xf32>) {
  %empty = graph.exp %a : (tensor<2x0xf32>) -> tensor<2x0xf32>
  %zeros = graph.matmul %empty, %b : (tensor<2x0xf32>, tensor<0x2xf32>) -> tensor<2x2xf32>
  %lowest = graph.reduce_max %a {axes = array<i64: 1>} : (tensor<2x0xf32>) -> tensor<2xf32>
  %same = graph.concat %b, %c : (tensor<0x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %empty, %zeros, %lowest, %same : tensor<2x0xf32>, tensor<2x2xf32>, tensor<2xf32>, tensor<2x2xf32>
}

//--- winograd.mlir
!image = tensor<1x28x28x128xf32>
!filter = tensor<128x128x3x3xf32>

// CHECK-LABEL: @constant_weights
// CHECK: exec.winograd_input %arg0 {low = array<i64: 1, 1>, tile = [[TILE:[0-9]+]]
// CHECK: graph.matmul
// CHECK: exec.winograd_output {{.*}} {tile = [[TILE]]
// DIRECT-COUNT-3: graph.matmul
func.func @constant_weights(%x: !image) -> !image {
  %w = graph.constant dense<0.5> : !filter
  %y = graph.conv %x, %w {channels_last = true, low = array<i64: 1, 1>, high = array<i64: 1, 1>} : (!image, !filter) -> !image
  return %y : !image
}

// CHECK-LABEL: @other_weights_or_a_stride
// CHECK-NOT: exec.winograd
// CHECK: return
func.func @other_weights_or_a_stride(%x: !image, %given: !filter) -> tensor<1x12x12x128xf32> {
  %w = graph.constant dense<0.5> : !filter
  %y = graph.conv %x, %given {channels_last = true} : (!image, !filter) -> tensor<1x26x26x128xf32>
  %z = graph.conv %y, %w {channels_last = true, strides = array<i64: 2, 2>} : (tensor<1x26x26x128xf32>, !filter) -> tensor<1x12x12x128xf32>
  return %z : tensor<1x12x12x128xf32>
}

//--- errors.mlir
!t = tensor<2x2x1xf32>
func.func @channels_first(%x: !t) -> !t {
  // expected-error @below {{must be lowered before code generation}}
  %y = graph.conv %x, %x : (!t, !t) -> !t
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32>
func.func @transposed(%x: !t) -> !t {
  // expected-error @below {{must be lowered before code generation}}
  %y = graph.conv_transpose %x, %x {channels_last = true} : (!t, !t) -> !t
  return %y : !t
}
