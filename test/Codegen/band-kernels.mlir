// RUN: gcomp-opt %s --expand-composites --form-views --fusion --schedule-kernels \
// RUN:   --band-kernels --plan-memory -o %t
// RUN: FileCheck %s < %t
// RUN: sed 's/scratch = [0-9]*/scratch = 1024/' %t | not gcomp-opt 2>&1 | FileCheck %s --check-prefix=SMALL
// SMALL: has no room for a band of {{[0-9]+}} elements

!rows = tensor<16x256x8xf32>
!keys = tensor<16x8x256xf32>
!scores = tensor<16x256x256xf32>

// The scores take no room in the arena.
// CHECK-LABEL: @attention
// CHECK-SAME: exec.arena_bytes = 0
// CHECK-NEXT: exec.kernel %arg0, %arg1, %arg2 {{.*}}#exec.bands<
// CHECK: exec.kernel {{.*}}{band =
// CHECK: exec.matmul
// CHECK: exec.kernel {{.*}}{band =
// CHECK: graph.exp
// CHECK: exec.kernel {{.*}}{band =
// CHECK: exec.matmul
func.func @attention(%q: !rows, %k: !keys, %v: !rows) -> !rows {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %p = graph.softmax %s : (!scores) -> !scores
  %y = graph.matmul %p, %v : (!scores, !rows) -> !rows
  return %y : !rows
}

!narrow = tensor<1x61x59x8xf32>
!wide = tensor<1x61x59x64xf32>

// CHECK-LABEL: @a_depthwise_convolution_joins_its_neighbours
// CHECK: #exec.bands<
// CHECK: exec.matmul
// CHECK: graph.pad
// CHECK: graph.reduce_sum
// CHECK: exec.matmul
func.func @a_depthwise_convolution_joins_its_neighbours(%x: !narrow) -> !narrow {
  %up = graph.constant dense<0.5> : tensor<64x8x1x1xf32>
  %taps = graph.constant dense<0.5> : tensor<64x1x3x3xf32>
  %down = graph.constant dense<0.5> : tensor<8x64x1x1xf32>
  %a = graph.conv %x, %up {channels_last = true} : (!narrow, tensor<64x8x1x1xf32>) -> !wide
  %b = graph.conv %a, %taps {channels_last = true, groups = 64, low = array<i64: 1, 1>, high = array<i64: 1, 1>}
      : (!wide, tensor<64x1x3x3xf32>) -> !wide
  %y = graph.conv %b, %down {channels_last = true} : (!wide, tensor<8x64x1x1xf32>) -> !narrow
  return %y : !narrow
}

// CHECK-LABEL: @a_tensor_with_a_second_user_stays_whole
// CHECK-NOT: exec.bands
func.func @a_tensor_with_a_second_user_stays_whole(%q: !rows, %k: !keys, %v: !rows) -> (!rows, !scores) {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %y = graph.matmul %s, %v : (!scores, !rows) -> !rows
  return %y, %s : !rows, !scores
}

// Every row of the second product reads all of its right operand.
// CHECK-LABEL: @a_right_operand_stays_whole
// CHECK-NOT: exec.bands
func.func @a_right_operand_stays_whole(%q: !rows, %k: !keys) -> !keys {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %y = graph.matmul %k, %s : (!keys, !scores) -> !keys
  return %y : !keys
}

// CHECK-LABEL: @a_small_tensor_stays_whole
// CHECK-NOT: exec.bands
func.func @a_small_tensor_stays_whole(%x: tensor<16x8x8xf32>) -> tensor<16x8x8xf32> {
  %s = graph.matmul %x, %x : (tensor<16x8x8xf32>, tensor<16x8x8xf32>) -> tensor<16x8x8xf32>
  %y = graph.softmax %s : (tensor<16x8x8xf32>) -> tensor<16x8x8xf32>
  return %y : tensor<16x8x8xf32>
}
