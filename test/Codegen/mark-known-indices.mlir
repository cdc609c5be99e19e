// RUN: gcomp-opt %s --mark-known-indices | FileCheck %s

!x = tensor<20xf32>
!y = tensor<8xf32>
!i = tensor<8xi64>

// CHECK-LABEL: @even_runs
// CHECK: graph.gather {{.*}} {exec.indices = #exec.indices<run = 4, step = 2>}
// CHECK: graph.scatter {{.*}} {exec.indices = #exec.indices<run = 8>}
func.func @even_runs(%x: !x) -> !x {
  %i = graph.constant dense<[0, 2, 4, 6, 1, 3, 5, 7]> : !i
  %y = graph.gather %x, %i : (!x, !i) -> !y
  %j = graph.iota {shape = array<i64: 8>} : () -> !i
  %z = graph.scatter %x, %j, %y : (!x, !i, !y) -> !x
  return %z : !x
}

// CHECK-LABEL: @in_range_without_runs
// CHECK: graph.gather {{.*}} {exec.indices = #exec.indices<>}
func.func @in_range_without_runs(%x: !x) -> !y {
  %i = graph.constant dense<[0, 1, 2, 3, 4, 5, 6, 19]> : !i
  %y = graph.gather %x, %i : (!x, !i) -> !y
  return %y : !y
}

// CHECK-LABEL: @all_else_is_checked_at_run_time
// CHECK-NOT: exec.indices
func.func @all_else_is_checked_at_run_time(%x: !x, %given: !i) -> (!y, !y, !y) {
  %past = graph.constant dense<[13, 14, 15, 16, 17, 18, 19, 20]> : !i
  %negative = graph.constant dense<[-1, 0, 1, 2, 3, 4, 5, 6]> : !i
  %a = graph.gather %x, %past : (!x, !i) -> !y
  %b = graph.gather %x, %negative : (!x, !i) -> !y
  %c = graph.gather %x, %given : (!x, !i) -> !y
  return %a, %b, %c : !y, !y, !y
}
