// RUN: split-file %s %t
// RUN: gcomp-opt %t/closure.mlir --differentiate | FileCheck %t/closure.mlir
// RUN: gcomp-opt %t/loop.mlir --differentiate | FileCheck %t/loop.mlir

// DEFINE: %{all} = gcomp-opt --differentiate --lift-closures --unroll-and-inline
// RUN: %{all} %t/mode.mlir | FileCheck %t/mode.mlir --implicit-check-not=graph.grad
// RUN: %{all} %t/unrequested.mlir | FileCheck %t/unrequested.mlir
// RUN: %{all} %t/jacobian.mlir | FileCheck %t/jacobian.mlir
// RUN: %{all} --assign-layouts --simplify %t/conv.mlir | FileCheck %t/conv.mlir --implicit-check-not=graph.transpose --implicit-check-not=graph.scatter
// RUN: gcomp-opt %t/errors.mlir --differentiate --split-input-file --verify-diagnostics

//--- closure.mlir
!v = tensor<3xf32>

// CHECK-LABEL: @main
// CHECK: %[[Y:.*]] = graph.exp
// CHECK: %[[BACKWARD:.*]] = graph.closure
// CHECK-NEXT: ^bb0(%[[G:.*]]: tensor<3xf32>):
// CHECK-NEXT: %[[D:.*]] = graph.mul %[[G]], %[[Y]]
// CHECK-NEXT: graph.yield %[[D]]
// CHECK: graph.call(%[[BACKWARD]], %arg1)
// CHECK-NOT: func.func
func.func @main(%x: !v, %seed: !v) -> !v {
  %d = graph.grad @f(%x, %seed) {wrt = array<i64: 0>, seed = true} : (!v, !v) -> !v
  return %d : !v
}
func.func private @f(%x: !v) -> !v {
  %y = graph.exp %x : (!v) -> !v
  return %y : !v
}

//--- loop.mlir
!v = tensor<3xf32>
!i = tensor<i64>

// CHECK: %[[LOOP:.*]]:2 = graph.for {{.*}} -> (tensor<3xf32>, tensor<700x3xf32>)
// CHECK: graph.dynamic_update_slice
// CHECK: graph.closure
// CHECK: graph.for
// CHECK: graph.dynamic_slice %[[LOOP]]#1
// CHECK: graph.cos
func.func @main(%x: !v) -> !v {
  %n = graph.constant dense<700> : !i
  %d = graph.grad @f(%x, %n) {wrt = array<i64: 0>} : (!v, !i) -> !v
  return %d : !v
}
func.func private @f(%x: !v, %n: !i) -> !v {
  %y = graph.for %n, %x : (!i, !v) -> !v {
  ^bb0(%i: !i, %s: !v):
    %t = graph.sin %s : (!v) -> !v
    graph.yield %t : !v
  }
  return %y : !v
}

//--- mode.mlir
!v = tensor<3xf32>

func.func private @sine(%x: !v) -> !v {
  %y = graph.sin %x : (!v) -> !v
  return %y : !v
}

// A callee inherits the mode, and leaving restores it: only exp has a slope.
// CHECK-LABEL: @inherited_and_restored
// CHECK-NEXT: %[[E:.*]] = graph.exp %arg0
// CHECK-NEXT: return %[[E]]
func.func @inherited_and_restored(%x: !v) -> !v {
  %f = graph.closure : (!v) -> !v {
  ^bb0(%a: !v):
    %s = graph.grad_mode {enabled = false} : () -> !v {
      %t = graph.call @sine(%a) : (!v) -> !v
      graph.yield %t : !v
    }
    %e = graph.exp %a : (!v) -> !v
    %y = graph.add %s, %e : (!v, !v) -> !v
    graph.yield %y : !v
  }
  %d = graph.grad(%f, %x) {wrt = array<i64: 0>} : ((!v) -> !v, !v) -> !v
  return %d : !v
}

// A closure made with the mode off runs under the mode of `grad`, which is on.
// CHECK-LABEL: @caller_decides
// CHECK-NEXT: %[[C:.*]] = graph.cos %arg0
// CHECK-NEXT: return %[[C]]
func.func @caller_decides(%x: !v) -> !v {
  %d = graph.grad_mode {enabled = false} : () -> !v {
    %f = graph.closure : (!v) -> !v {
    ^bb0(%a: !v):
      %y = graph.sin %a : (!v) -> !v
      graph.yield %y : !v
    }
    %g = graph.grad(%f, %x) {wrt = array<i64: 0>} : ((!v) -> !v, !v) -> !v
    graph.yield %g : !v
  }
  return %d : !v
}

// A gradient taken with the mode off is a constant to the next one.
// CHECK-LABEL: @backward_ops_keep_the_mode
// CHECK-NEXT: %[[ZERO:.*]] = graph.constant dense<0.000000e+00>
// CHECK-NEXT: return %[[ZERO]]
func.func @backward_ops_keep_the_mode(%x: !v) -> !v {
  %d = graph.grad @caller_decides(%x) {wrt = array<i64: 0>} : (!v) -> !v
  return %d : !v
}

//--- unrequested.mlir
!m = tensor<3x3xf32>

// The forward product is shared, and the gradient of w leaves no code.
// CHECK-LABEL: @main
// CHECK-NEXT: %[[P:.*]] = graph.matmul %arg0, %arg1
// CHECK-NEXT: %[[Y:.*]] = graph.exp %[[P]]
// CHECK-NEXT: %[[T:.*]] = graph.transpose %arg1
// CHECK-NEXT: %[[D:.*]] = graph.matmul %[[Y]], %[[T]]
// CHECK-NEXT: return %[[Y]], %[[D]]
func.func @main(%x: !m, %w: !m) -> (!m, !m) {
  %y = graph.call @f(%x, %w) : (!m, !m) -> !m
  %d:2 = graph.grad @f(%x, %w) {wrt = array<i64: 0, 1>} : (!m, !m) -> (!m, !m)
  return %y, %d#0 : !m, !m
}
func.func private @f(%x: !m, %w: !m) -> !m {
  %p = graph.matmul %x, %w : (!m, !m) -> !m
  %y = graph.exp %p : (!m) -> !m
  return %y : !m
}

//--- jacobian.mlir
!v = tensor<3xf32>
!i = tensor<i64>

// Only the seed changes, so even a forward op that can fail runs once.
// CHECK: graph.gather
// CHECK: graph.exp
// CHECK: graph.for
// CHECK-NOT: graph.gather
func.func @main(%x: !v, %k: tensor<3xi64>) -> !v {
  %n = graph.constant dense<100000> : !i
  %y = graph.for %n, %x : (!i, !v) -> !v {
  ^bb0(%i: !i, %s: !v):
    %d = graph.grad @f(%x, %k, %s) {wrt = array<i64: 0>, seed = true} : (!v, tensor<3xi64>, !v) -> !v
    graph.yield %d : !v
  }
  return %y : !v
}
func.func private @f(%x: !v, %k: tensor<3xi64>) -> !v {
  %g = graph.gather %x, %k : (!v, tensor<3xi64>) -> !v
  %y = graph.exp %g : (!v) -> !v
  return %y : !v
}

//--- conv.mlir
!x = tensor<1x1x9xf32>
!c = tensor<1x2x8xf32>

// The input gradient is a conv with the filter flipped at compile time.
// CHECK: graph.conv
// CHECK: graph.max_pool
// CHECK: graph.constant dense<{{\[\[\[}}2.000000e+00, 1.000000e+00], [4.000000e+00, 3.000000e+00]]]>
// CHECK-NEXT: graph.conv
func.func @main(%x: !x) -> !x {
  %d = graph.grad @f(%x) {wrt = array<i64: 0>} : (!x) -> !x
  return %d : !x
}
func.func private @f(%x: !x) -> tensor<1x2x3xf32> {
  %w = graph.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>
  %c = graph.conv %x, %w : (!x, tensor<2x1x2xf32>) -> !c
  %p = graph.max_pool %c {window = array<i64: 3>, strides = array<i64: 2>} : (!c) -> tensor<1x2x3xf32>
  return %p : tensor<1x2x3xf32>
}

//--- errors.mlir
!s = tensor<f32>

func.func @unbounded_while(%x: !s) -> !s {
  %d = graph.grad @f(%x) {wrt = array<i64: 0>} : (!s) -> !s
  return %d : !s
}
func.func private @f(%x: !s) -> !s {
  // expected-error @below {{cannot differentiate this 'while': its number of trips is not known at compile time}}
  %y = graph.while %x : (!s) -> !s {
  ^bb0(%a: !s):
    %c = graph.le %a, %x : (!s, !s) -> tensor<i1>
    graph.yield %c : tensor<i1>
  } do {
  ^bb0(%a: !s):
    %b = graph.exp %a : (!s) -> !s
    graph.yield %b : !s
  }
  return %y : !s
}

// -----

!s = tensor<f32>
!i = tensor<i64>

func.func @run_time_count(%x: !s, %n: !i) -> !s {
  %d = graph.grad @f(%x, %n) {wrt = array<i64: 0>} : (!s, !i) -> !s
  return %d : !s
}
func.func private @f(%x: !s, %n: !i) -> !s {
  // expected-error @below {{cannot differentiate this 'for': its number of trips}}
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %b = graph.exp %a : (!s) -> !s
    graph.yield %b : !s
  }
  return %y : !s
}

// -----

func.func @bitcast(%x: tensor<f16>) -> tensor<f16> {
  %d = graph.grad @f(%x) {wrt = array<i64: 0>} : (tensor<f16>) -> tensor<f16>
  return %d : tensor<f16>
}
func.func private @f(%x: tensor<f16>) -> tensor<bf16> {
  // expected-error @below {{cannot differentiate this 'bitcast'}}
  %y = graph.bitcast %x {to = bf16} : (tensor<f16>) -> tensor<bf16>
  return %y : tensor<bf16>
}

// -----

!x = tensor<1x1x1x1xf32>

func.func @huge_window(%x: !x) -> !x {
  %d = graph.grad @f(%x) {wrt = array<i64: 0>} : (!x) -> !x
  return %d : !x
}
func.func private @f(%x: !x) -> !x {
  // expected-error @below {{cannot differentiate this 'max_pool': its window [1073741824,1073741824] is too large}}
  %y = graph.max_pool %x {window = array<i64: 1073741824, 1073741824>,
                          low = array<i64: 1073741823, 1073741823>} : (!x) -> !x
  return %y : !x
}
