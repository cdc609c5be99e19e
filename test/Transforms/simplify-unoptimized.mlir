// RUN: gcomp-opt %s --simplify=optimize=false | FileCheck %s

!v = tensor<2xf32>
!m = tensor<2x2xf32>
!i = tensor<i64>

// CHECK-LABEL: @arithmetic_stays
// CHECK: graph.matmul
// CHECK-NEXT: graph.mul
// CHECK-NEXT: graph.pow
// CHECK-NEXT: graph.pow
// CHECK-NEXT: return
func.func @arithmetic_stays(%x: !v) -> (!v, !v) {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %scale = graph.constant dense<[0.1, 0.3]> : !v
  %three = graph.constant dense<3.0> : !v
  %p = graph.matmul %x, %w : (!v, !m) -> !v
  %s = graph.mul %p, %scale : (!v, !v) -> !v
  %a = graph.pow %s, %three : (!v, !v) -> !v
  %b = graph.pow %s, %three : (!v, !v) -> !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: @constants_and_counts_fold
// CHECK-DAG: %[[C:.*]] = graph.constant dense<9.0
// CHECK-DAG: %[[N:.*]] = graph.constant dense<4>
// CHECK: return %[[C]], %[[N]]
func.func @constants_and_counts_fold(%n: !i) -> (!v, !i) {
  %three = graph.constant dense<3.0> : !v
  %nine = graph.mul %three, %three : (!v, !v) -> !v
  %yes = graph.constant dense<true> : tensor<i1>
  %four = graph.constant dense<4> : !i
  %count = graph.select %yes, %four, %n : (tensor<i1>, !i, !i) -> !i
  return %nine, %count : !v, !i
}
