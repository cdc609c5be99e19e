// RUN: gcomp-opt %s --form-views | FileCheck %s \
// RUN:   --implicit-check-not='graph.{{reshape|transpose|broadcast|slice}}'

!m = tensor<4x6xf32>
!t = tensor<6x4xf32>
!cube = tensor<2x3x4xf32>

// CHECK-LABEL: @views_of_views_merge
// CHECK-NEXT: %[[VIEW:.*]] = exec.view %arg0 {offset = 11 : i64, sizes = array<i64: 5, 3, 2>, strides = array<i64: 0, -2, 6>}
// CHECK-NEXT: return %[[VIEW]]
func.func @views_of_views_merge(%x: !m) -> tensor<30xf32> {
  %t = graph.transpose %x : (!m) -> !t
  %s = graph.slice %t {starts = array<i64: 5, 1>, shape = array<i64: 3, 2>, steps = array<i64: -2, 1>} : (!t) -> tensor<3x2xf32>
  %b = graph.broadcast %s {shape = array<i64: 5, 3, 2>} : (tensor<3x2xf32>) -> tensor<5x3x2xf32>
  %r = graph.reshape %b {shape = array<i64: 30>} : (tensor<5x3x2xf32>) -> tensor<30xf32>
  return %r : tensor<30xf32>
}

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: !m) -> !m {
  %t = graph.transpose %x : (!m) -> !t
  %y = graph.transpose %t : (!t) -> !m
  return %y : !m
}

// CHECK-LABEL: @views_that_need_two_maps
// CHECK-NEXT: %[[INNER:.*]] = exec.view %arg0
// CHECK-NEXT: %[[OUTER:.*]] = exec.view %[[INNER]]
// CHECK-NEXT: return %[[OUTER]]
func.func @views_that_need_two_maps(%x: !m) -> !t {
  %t = graph.transpose %x : (!m) -> !t
  %r = graph.reshape %t {shape = array<i64: 4, 6>} : (!t) -> !m
  %y = graph.transpose %r : (!m) -> !t
  return %y : !t
}

// CHECK-LABEL: @elementwise_operands_have_the_results_shape
// CHECK-DAG: %[[ROWS:.*]] = exec.view %arg1 {sizes = array<i64: 4, 6>, strides = array<i64: 0, 1>}
// CHECK-DAG: %[[TWOS:.*]] = graph.constant dense<2.000000e+00> : tensor<4x6xf32>
// CHECK-DAG: %[[SUM:.*]] = graph.add %arg0, %[[ROWS]]
// CHECK: graph.mul %[[SUM]], %[[TWOS]]
func.func @elementwise_operands_have_the_results_shape(%x: !m, %row: tensor<6xf32>) -> !m {
  %two = graph.constant dense<2.0> : tensor<f32>
  %sum = graph.add %x, %row : (!m, tensor<6xf32>) -> !m
  %y = graph.mul %sum, %two : (!m, tensor<f32>) -> !m
  return %y : !m
}

// CHECK-LABEL: @one_right_operand_makes_a_tall_product
// CHECK: exec.matmul {{.*}} (tensor<1x6x4xf32>, tensor<1x4x6xf32>)
func.func @one_right_operand_makes_a_tall_product(%a: !cube, %b: !m) -> tensor<2x3x6xf32> {
  %y = graph.matmul %a, %b : (!cube, !m) -> tensor<2x3x6xf32>
  return %y : tensor<2x3x6xf32>
}

// CHECK-LABEL: @batch_axes_become_one
// CHECK: exec.matmul {{.*}} (tensor<10x3x4xf32>, tensor<10x4x6xf32>)
func.func @batch_axes_become_one(%a: !cube, %b: tensor<5x1x4x6xf32>) -> tensor<5x2x3x6xf32> {
  %y = graph.matmul %a, %b : (!cube, tensor<5x1x4x6xf32>) -> tensor<5x2x3x6xf32>
  return %y : tensor<5x2x3x6xf32>
}

// CHECK-LABEL: @a_long_vector_on_the_right_makes_sums
// CHECK-NOT: matmul
// CHECK: graph.reduce_sum {{.*}} (tensor<3x500x1xf32>)
func.func @a_long_vector_on_the_right_makes_sums(%a: tensor<3x500xf32>, %b: tensor<500xf32>) -> tensor<3xf32> {
  %y = graph.matmul %a, %b : (tensor<3x500xf32>, tensor<500xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// CHECK-LABEL: @ops_work_on_the_middle_axis
// CHECK: %[[GATHERED:.*]] = exec.view %arg0 {sizes = array<i64: 3, 2, 4>, strides = array<i64: 4, 12, 1>}
// CHECK: graph.reduce_max %[[GATHERED]] {axes = array<i64: 1>} : (tensor<3x8x1xf32>)
// CHECK: graph.cumsum {{.*}} {axis = 1 : i64} : (tensor<1x2x12xf32>)
// CHECK: exec.sort {{.*}} : (tensor<6x4x1xf32>) -> tensor<6x4x1xi64>
func.func @ops_work_on_the_middle_axis(%x: !cube) -> (tensor<3xf32>, !cube, tensor<2x3x4xi64>) {
  %max = graph.reduce_max %x {axes = array<i64: 0, 2>} : (!cube) -> tensor<3xf32>
  %sums = graph.cumsum %x {axis = 0} : (!cube) -> !cube
  %order = graph.argsort %x : (!cube) -> tensor<2x3x4xi64>
  return %max, %sums, %order : tensor<3xf32>, !cube, tensor<2x3x4xi64>
}

// CHECK-LABEL: @a_sort_gives_only_what_is_sliced_off
// CHECK: exec.sort {{.*}} {descending} : (tensor<6x4x1xf32>) -> tensor<6x2x1xi64>
func.func @a_sort_gives_only_what_is_sliced_off(%x: !cube) -> tensor<2x3x1xi64> {
  %order = graph.argsort %x {descending = true} : (!cube) -> tensor<2x3x4xi64>
  %second = graph.slice %order {starts = array<i64: 0, 0, 1>, shape = array<i64: 2, 3, 1>}
      : (tensor<2x3x4xi64>) -> tensor<2x3x1xi64>
  return %second : tensor<2x3x1xi64>
}

// CHECK-LABEL: @gathered_rows_stay_dense
// CHECK: %[[ROWS:.*]] = exec.copy
// CHECK: %[[SOME:.*]] = graph.gather %[[ROWS]]
// CHECK: exec.copy %[[SOME]]
func.func @gathered_rows_stay_dense(%x: tensor<8x20xf32>, %i: tensor<9xi64>) -> tensor<8x9xf32> {
  %rows = graph.transpose %x : (tensor<8x20xf32>) -> tensor<20x8xf32>
  %some = graph.gather %rows, %i : (tensor<20x8xf32>, tensor<9xi64>) -> tensor<9x8xf32>
  %y = graph.transpose %some : (tensor<9x8xf32>) -> tensor<8x9xf32>
  return %y : tensor<8x9xf32>
}

// CHECK-LABEL: @long_columns_are_reduced_in_groups_of_rows
// CHECK: graph.reduce_max {{.*}} (tensor<200x15x1024xf32>)
// CHECK: graph.reduce_max {{.*}} (tensor<2x100x1024xf32>)
func.func @long_columns_are_reduced_in_groups_of_rows(%x: tensor<2x1500x1024xf32>) -> tensor<2x1024xf32> {
  %y = graph.reduce_max %x {axes = array<i64: 1>} : (tensor<2x1500x1024xf32>) -> tensor<2x1024xf32>
  return %y : tensor<2x1024xf32>
}
