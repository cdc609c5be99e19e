// RUN: gcomp-opt %s --expand-composites --form-views --fusion --band-kernels \
// RUN:   --plan-memory | FileCheck %s

!rows = tensor<16x256x8xf32>
!keys = tensor<16x8x256xf32>
!scores = tensor<16x256x256xf32>

// The scores take no room in the arena.
// CHECK-LABEL: @attention
// CHECK-SAME: exec.arena_bytes = 0
// CHECK-NEXT: exec.kernel %arg0, %arg1, %arg2 {bands = [[BANDS:[0-9]+]]
// CHECK: exec.kernel {{.*}}bands = [[BANDS]]
// CHECK: exec.matmul
// CHECK: exec.kernel {{.*}}bands = [[BANDS]]
// CHECK: graph.exp
// CHECK: exec.kernel {{.*}}bands = [[BANDS]]
// CHECK: exec.matmul
func.func @attention(%q: !rows, %k: !keys, %v: !rows) -> !rows {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %p = graph.softmax %s : (!scores) -> !scores
  %y = graph.matmul %p, %v : (!scores, !rows) -> !rows
  return %y : !rows
}

// CHECK-LABEL: @a_tensor_with_a_second_user_stays_whole
// CHECK-NOT: bands
func.func @a_tensor_with_a_second_user_stays_whole(%q: !rows, %k: !keys, %v: !rows) -> (!rows, !scores) {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %y = graph.matmul %s, %v : (!scores, !rows) -> !rows
  return %y, %s : !rows, !scores
}

// Every row of the second product reads all of its right operand.
// CHECK-LABEL: @a_right_operand_stays_whole
// CHECK-NOT: bands
func.func @a_right_operand_stays_whole(%q: !rows, %k: !keys) -> !keys {
  %s = graph.matmul %q, %k : (!rows, !keys) -> !scores
  %y = graph.matmul %k, %s : (!keys, !scores) -> !keys
  return %y : !keys
}

// CHECK-LABEL: @a_small_tensor_stays_whole
// CHECK-NOT: bands
func.func @a_small_tensor_stays_whole(%x: tensor<16x8x8xf32>) -> tensor<16x8x8xf32> {
  %s = graph.matmul %x, %x : (tensor<16x8x8xf32>, tensor<16x8x8xf32>) -> tensor<16x8x8xf32>
  %y = graph.softmax %s : (tensor<16x8x8xf32>) -> tensor<16x8x8xf32>
  return %y : tensor<16x8x8xf32>
}
