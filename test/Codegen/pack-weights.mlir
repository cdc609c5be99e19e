// RUN: split-file %s %t
// RUN: gcomp-opt %t/ops.mlir --form-views --pack-weights | FileCheck %t/ops.mlir
// RUN: gcomp-opt %t/panels.mlir --form-views --pack-weights=machine=sse2 | FileCheck %t/panels.mlir
// RUN: gcomp-opt %t/panels.mlir --form-views --pack-weights=machine=neon | FileCheck %t/panels.mlir

//--- ops.mlir
!a = tensor<5x2xi32>
!w = tensor<2x3xi32>
!t = tensor<3x2xi32>
!y = tensor<5x3xi32>

// CHECK-LABEL: @a_transposed_right_operand_is_stored_in_rows
// CHECK-NOT: graph.constant
// CHECK: %[[PANELS:.*]] = graph.constant dense<{{\[+}}1, 3, 5{{(, 0)*}}], [2, 4, 6{{(, 0)*\]+}}>
// CHECK-NEXT: exec.matmul %{{.*}}, %[[PANELS]] {accumulator = i32, panels = #exec.panels<width = 3>}
func.func @a_transposed_right_operand_is_stored_in_rows(%a: !a) -> !y {
  %t = graph.constant dense<[[1, 2], [3, 4], [5, 6]]> : !t
  %w = graph.transpose %t : (!t) -> !w
  %y = graph.matmul %a, %w : (!a, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @an_original_stays_for_its_other_user
// CHECK: %[[ORIGINAL:.*]] = graph.constant {{.*}} : tensor<2x3xi32>
// CHECK: exec.panels
// CHECK: return %{{.*}}, %[[ORIGINAL]]
func.func @an_original_stays_for_its_other_user(%a: !a) -> (!y, !w) {
  %w = graph.constant dense<[[1, 2, 3], [4, 5, 6]]> : !w
  %y = graph.matmul %a, %w : (!a, !w) -> !y
  return %y, %w : !y, !w
}

// CHECK-LABEL: @inputs_splats_and_broadcasts_are_not_packed
// CHECK-NOT: exec.panels
// CHECK: return
func.func @inputs_splats_and_broadcasts_are_not_packed(%a: !a, %given: !w) -> (!y, !y, !y) {
  %splat = graph.constant dense<7> : !w
  %row = graph.constant dense<[1, 2, 3]> : tensor<3xi32>
  %rows = graph.broadcast %row {shape = array<i64: 2, 3>} : (tensor<3xi32>) -> !w
  %0 = graph.matmul %a, %given : (!a, !w) -> !y
  %1 = graph.matmul %a, %splat : (!a, !w) -> !y
  %2 = graph.matmul %a, %rows : (!a, !w) -> !y
  return %0, %1, %2 : !y, !y, !y
}

// CHECK-LABEL: @a_strided_constant_is_stored_transposed_but_not_broadcast
// CHECK-NEXT: %[[STORED:.*]] = graph.constant dense<[1, 3, 5, 2, 4, 6]>
// CHECK-NEXT: %[[VIEW:.*]] = exec.view %[[STORED]] {sizes = array<i64: 9, 6>, strides = array<i64: 0, 1>}
// CHECK-NEXT: graph.add %arg0, %[[VIEW]]
func.func @a_strided_constant_is_stored_transposed_but_not_broadcast(%x: tensor<9x2x3xi32>) -> tensor<9x2x3xi32> {
  %t = graph.constant dense<[[1, 2], [3, 4], [5, 6]]> : !t
  %w = graph.transpose %t : (!t) -> !w
  %y = graph.add %x, %w : (tensor<9x2x3xi32>, !w) -> tensor<9x2x3xi32>
  return %y : tensor<9x2x3xi32>
}

// CHECK-LABEL: @a_large_input_is_packed_at_run_time
// CHECK: %[[PANELS:.*]] = exec.copy
// CHECK-NEXT: exec.matmul %{{.*}}, %[[PANELS]] {accumulator = f32, panels = #exec.panels<width = 8>}
func.func @a_large_input_is_packed_at_run_time(%x: tensor<768x768xf32>) -> tensor<768x768xf32> {
  %y = graph.matmul %x, %x : (tensor<768x768xf32>, tensor<768x768xf32>) -> tensor<768x768xf32>
  return %y : tensor<768x768xf32>
}

//--- panels.mlir
// Both rows of the first panel come before the last, which ends in zeros.
// CHECK-NOT: tensor<2x19xi64>{{$}}
// CHECK: graph.constant dense<{{\[+}}1, 2{{[0-9, ]*}}], [21, 22{{.*}}19{{(, 0)+}}], [{{[0-9, ]*}}39{{(, 0)+\]+}}> : tensor<1x{{[2-9]|[0-9][0-9]}}x2x
// CHECK: exec.panels
func.func @panels(%a: tensor<5x2xi64>) -> tensor<5x19xi64> {
  %w = graph.constant dense<[
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19],
    [21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39]]> : tensor<2x19xi64>
  %y = graph.matmul %a, %w : (tensor<5x2xi64>, tensor<2x19xi64>) -> tensor<5x19xi64>
  return %y : tensor<5x19xi64>
}
