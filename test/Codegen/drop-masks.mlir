// RUN: gcomp-opt %s --expand-composites --form-views --pack-weights=machine=avx2 --drop-masks | FileCheck %s

!n = tensor<i64>
!s = tensor<f32>
!m = tensor<128x128xf32>

// CHECK-LABEL: @a_mask_is_idle_within_its_count
// CHECK: graph.neg %arg0
func.func @a_mask_is_idle_within_its_count(%x: !m, %n: !n, %f: !s) -> !m {
  %0 = exec.mask %x, %n, %f {axis = 1} : (!m, !n, !s) -> !m
  %1 = graph.neg %0 : (!m) -> !m
  %2 = graph.transpose %1 : (!m) -> !m
  %3 = exec.mask %2, %n, %f {axis = 0} : (!m, !n, !s) -> !m
  return %3 : !m
}

// CHECK-LABEL: @but_not_along_another_axis
// CHECK-COUNT-2: exec.mask
func.func @but_not_along_another_axis(%x: !m, %n: !n, %f: !s) -> !m {
  %0 = exec.mask %x, %n, %f {axis = 0} : (!m, !n, !s) -> !m
  %1 = graph.transpose %0 : (!m) -> !m
  %2 = exec.mask %1, %n, %f {axis = 0} : (!m, !n, !s) -> !m
  return %2 : !m
}

// CHECK-LABEL: @nor_where_it_guards_a_division
// CHECK: %[[DIVISOR:.*]] = exec.mask %arg0
// CHECK: graph.div %arg0, %[[DIVISOR]]
func.func @nor_where_it_guards_a_division(%x: tensor<9xi64>, %n: !n, %f: !n) -> tensor<9xi64> {
  %0 = exec.mask %x, %n, %f {axis = 0} : (tensor<9xi64>, !n, !n) -> tensor<9xi64>
  %1 = graph.div %x, %0 : (tensor<9xi64>, tensor<9xi64>) -> tensor<9xi64>
  %2 = exec.mask %1, %n {axis = 0} : (tensor<9xi64>, !n) -> tensor<9xi64>
  return %2 : tensor<9xi64>
}

// CHECK-LABEL: @a_product_stops
// CHECK-NOT: exec.mask
// CHECK: exec.stop %{{.*}}, %arg2 {stride = 1 : i64}
// CHECK-NOT: exec.mask
func.func @a_product_stops(%x: !m, %y: !m, %n: !n) -> !m {
  %f = graph.constant dense<0.0> : !s
  %0 = exec.mask %x, %n, %f {axis = 1} : (!m, !n, !s) -> !m
  %1 = exec.mask %y, %n, %f {axis = 0} : (!m, !n, !s) -> !m
  %2 = graph.matmul %0, %1 : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: @unless_one_operand_may_be_nan
// CHECK: exec.mask
// CHECK-NOT: exec.stop
func.func @unless_one_operand_may_be_nan(%x: !m, %y: !m, %n: !n) -> !m {
  %f = graph.constant dense<0.0> : !s
  %0 = exec.mask %x, %n, %f {axis = 1} : (!m, !n, !s) -> !m
  %1 = graph.matmul %0, %y : (!m, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: @few_rows_need_no_copy
// CHECK-NOT: exec.copy
// CHECK: exec.matmul {{.*}} exec.reads_columns
func.func @few_rows_need_no_copy(%x: !m, %y: !m, %n: !n) -> !m {
  %0 = graph.transpose %y : (!m) -> !m
  %1 = graph.matmul %x, %0 : (!m, !m) -> !m
  %2 = exec.mask %1, %n {axis = 0} : (!m, !n) -> !m
  return %2 : !m
}
