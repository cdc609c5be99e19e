// RUN: gcomp-opt %s --split-input-file --simplify | FileCheck %s

!v = tensor<4xf32>
!s = tensor<f32>
!i = tensor<i64>
!y = tensor<1x2x8xf32>
!c = tensor<2x1xf32>

// CHECK-LABEL: @folds_merges_and_prunes
// CHECK-NEXT: %[[C:.*]] = graph.constant dense<[1.000000e+00, 4.000000e+00, 9.000000e+00, 1.600000e+01]>
// CHECK-NEXT: %[[A:.*]] = graph.add %arg0, %[[C]]
// CHECK-NEXT: return %[[A]], %[[A]]
func.func @folds_merges_and_prunes(%x: !v) -> (!v, !v) {
  %c = graph.constant dense<[1.0, 2.0, 3.0, 4.0]> : !v
  %p = graph.mul %c, %c : (!v, !v) -> !v
  %a = graph.add %x, %p : (!v, !v) -> !v
  %b = graph.add %x, %p : (!v, !v) -> !v
  %dead = graph.exp %b : (!v) -> !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: @expands_nothing
// CHECK: graph.constant dense<-2.000000e+00> : tensor<100000x100000xf32>
// CHECK: graph.broadcast
// CHECK: graph.iota
func.func @expands_nothing() -> (tensor<100000x100000xf32>, tensor<9000x4xf32>, tensor<9000xi64>) {
  %s = graph.constant dense<2.0> : tensor<100000x100000xf32>
  %n = graph.neg %s : (tensor<100000x100000xf32>) -> tensor<100000x100000xf32>
  %c = graph.constant dense<[1.0, 2.0, 3.0, 4.0]> : !v
  %b = graph.broadcast %c {shape = array<i64: 9000, 4>} : (!v) -> tensor<9000x4xf32>
  %i = graph.iota {shape = array<i64: 9000>} : () -> tensor<9000xi64>
  return %n, %b, %i : tensor<100000x100000xf32>, tensor<9000x4xf32>, tensor<9000xi64>
}

// CHECK-LABEL: @keeps_failures
// CHECK: graph.div
// CHECK: graph.gather
func.func @keeps_failures(%x: !v) -> (!i, !s) {
  %zero = graph.constant dense<0> : !i
  %four = graph.constant dense<4> : !i
  %q = graph.div %four, %zero : (!i, !i) -> !i
  %g = graph.gather %x, %four : (!v, !i) -> !s
  return %q, %g : !i, !s
}

// CHECK-LABEL: @only_exact_identities
// CHECK: %[[A:.*]] = graph.add %arg0,
// CHECK: %[[M:.*]] = graph.mul %[[A]],
// CHECK: %[[D:.*]] = graph.div %[[M]],
// CHECK: %[[Q:.*]] = graph.constant dense<2.500000e-01>
// CHECK: %[[R:.*]] = graph.mul %[[D]], %[[Q]]
// CHECK: graph.mul %[[R]], %[[R]]
func.func @only_exact_identities(%x: !v) -> !v {
  %zero = graph.constant dense<0.0> : !s
  %one = graph.constant dense<1.0> : !v
  %two = graph.constant dense<2.0> : !s
  %three = graph.constant dense<3.0> : !s
  %four = graph.constant dense<4.0> : !s
  %0 = graph.mul %one, %x : (!v, !v) -> !v
  %1 = graph.sub %0, %zero : (!v, !s) -> !v
  %2 = graph.add %1, %zero : (!v, !s) -> !v
  %3 = graph.mul %2, %zero : (!v, !s) -> !v
  %4 = graph.div %3, %three : (!v, !s) -> !v
  %5 = graph.div %4, %four : (!v, !s) -> !v
  %6 = graph.pow %5, %two : (!v, !s) -> !v
  return %6 : !v
}

// CHECK-LABEL: @merges_views
// CHECK-NEXT: %[[S:.*]] = graph.slice %arg0 {shape = array<i64: 1, 2>, starts = array<i64: 0, 7>, steps = array<i64: 1, -4>}
// CHECK-NEXT: %[[R:.*]] = graph.reshape %[[S]]
// CHECK-NEXT: graph.add %[[R]], %arg1
func.func @merges_views(%x: tensor<1x9xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = graph.slice %x {starts = array<i64: 0, 1>, shape = array<i64: 1, 4>, steps = array<i64: 1, 2>} : (tensor<1x9xf32>) -> tensor<1x4xf32>
  %k = graph.constant dense<[-1, 1]> : tensor<2xi64>
  %g = graph.gather %s, %k {axis = 1} : (tensor<1x4xf32>, tensor<2xi64>) -> tensor<1x2xf32>
  %t = graph.transpose %g : (tensor<1x2xf32>) -> tensor<2x1xf32>
  %b = graph.broadcast %t {shape = array<i64: 2, 3>} : (tensor<2x1xf32>) -> tensor<2x3xf32>
  %a = graph.add %b, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %a : tensor<2x3xf32>
}

// CHECK-LABEL: @folds_pad_and_batch_norm
// CHECK-NEXT: %[[W:.*]] = graph.constant dense<{{.*}}2.000000e+00{{.*}}6.000000e+00
// CHECK-NEXT: %[[C:.*]] = graph.conv %arg0, %[[W]] {high = array<i64: 1>, low = array<i64: 2>}
// CHECK-NEXT: %[[B:.*]] = graph.constant dense<{{.*}}-8.000000e+00{{.*}}-1.200000e+01
// CHECK-NEXT: %[[Y:.*]] = graph.sub %[[C]], %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @folds_pad_and_batch_norm(%x: tensor<1x1x5xf32>) -> !y {
  %zero = graph.constant dense<0.0> : !s
  %w = graph.constant dense<[[[1.0]], [[2.0]]]> : tensor<2x1x1xf32>
  %mean = graph.constant dense<[[1.0], [3.0]]> : !c
  %scale = graph.constant dense<[[2.0], [3.0]]> : !c
  %shift = graph.constant dense<[[10.0], [21.0]]> : !c
  %p = graph.pad %x, %zero {low = array<i64: 0, 0, 2>, high = array<i64: 0, 0, 1>} : (tensor<1x1x5xf32>, !s) -> tensor<1x1x8xf32>
  %0 = graph.conv %p, %w : (tensor<1x1x8xf32>, tensor<2x1x1xf32>) -> !y
  %1 = graph.sub %0, %mean : (!y, !c) -> !y
  %2 = graph.mul %1, %scale : (!y, !c) -> !y
  %3 = graph.add %2, %shift : (!y, !c) -> !y
  return %3 : !y
}

// CHECK-LABEL: @hoists_what_cannot_fail
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.for
// CHECK: graph.gather
func.func @hoists_what_cannot_fail(%n: !i, %x: !v) -> !v {
  %y = graph.for %n, %x : (!i, !v) -> !v {
  ^bb0(%i: !i, %s: !v):
    %e = graph.exp %x : (!v) -> !v
    %g = graph.gather %e, %n : (!v, !i) -> !s
    %t = graph.add %s, %g : (!v, !s) -> !v
    graph.yield %t : !v
  }
  return %y : !v
}

// -----

!v = tensor<4xf32>

// CHECK-LABEL: @respects_grad_mode
// CHECK: graph.exp
// CHECK: graph.grad_mode
// CHECK-NEXT: graph.exp
// CHECK: graph.mul
// CHECK: graph.closure
// CHECK-NEXT: graph.exp
func.func @respects_grad_mode(%x: !v) -> (!v, !v, !v, !v) {
  %a = graph.exp %x : (!v) -> !v
  %b:2 = graph.grad_mode {enabled = false} : () -> (!v, !v) {
    %e = graph.exp %x : (!v) -> !v
    %one = graph.constant dense<1.0> : !v
    %m = graph.mul %x, %one : (!v, !v) -> !v
    graph.yield %e, %m : !v, !v
  }
  %f = graph.closure : () -> !v {
    %e = graph.exp %x : (!v) -> !v
    graph.yield %e : !v
  }
  %c = graph.call(%f) : (() -> !v) -> !v
  return %a, %b#0, %b#1, %c : !v, !v, !v, !v
}

// CHECK-LABEL: @names_do_not_keep_equal_ops_apart
// CHECK: %[[E:.*]] = graph.exp
// CHECK-NEXT: return %[[E]], %[[E]]
func.func @names_do_not_keep_equal_ops_apart(%x: !v) -> (!v, !v) {
  %a = graph.exp %x {graph.outputs = ["a"]} : (!v) -> !v
  %b = graph.exp %x {graph.outputs = ["b"]} : (!v) -> !v
  return %a, %b : !v, !v
}
