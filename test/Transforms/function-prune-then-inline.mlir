// RUN: gcomp-opt %s --split-input-file --function-prune-then-inline --remarks 2>%t.remarks >%t
// RUN: FileCheck %s <%t --implicit-check-not=graph.call --implicit-check-not=graph.exp
// RUN: FileCheck %s <%t.remarks --check-prefix=PRUNED

// Without pruning first the result is the same, and more is cloned.
// RUN: gcomp-opt %s --split-input-file --function-prune-then-inline=prune-first=false --remarks 2>%t.remarks | diff - %t
// RUN: FileCheck %s <%t.remarks --check-prefix=WHOLE

// Each call gets only what it needs: its nodes, arguments and weights.
// CHECK-LABEL: func.func @per_call(
// CHECK-NEXT:    %[[A:.*]] = graph.tanh %arg0
// CHECK-NEXT:    %[[W:.*]] = graph.constant
// CHECK-NEXT:    %[[B:.*]] = graph.mul %arg0, %[[W]]
// CHECK-NEXT:    return %[[A]], %[[B]]
// PRUNED-COUNT-2: inlined 'heads' as 1 node(s), for 1 of 3 results and 1 of 2 arguments
// WHOLE-COUNT-2: inlined 'heads' as 3 node(s), for 3 of 3 results and 2 of 2 arguments
!v = tensor<2xf32>
func.func private @heads(%x: !v, %y: !v) -> (!v, !v, !v) {
  %a = graph.tanh %x : (!v) -> !v
  %w = graph.constant dense<[1.0, 2.0]> : !v
  %b = graph.mul %y, %w : (!v, !v) -> !v
  %c = graph.exp %x : (!v) -> !v
  return %a, %b, %c : !v, !v, !v
}
func.func @per_call(%x: !v) -> (!v, !v) {
  %unneeded = graph.exp %x : (!v) -> !v
  %p:3 = graph.call @heads(%x, %unneeded) : (!v, !v) -> (!v, !v, !v)
  %q:3 = graph.call @heads(%unneeded, %x) : (!v, !v) -> (!v, !v, !v)
  return %p#0, %q#1 : !v, !v
}

// -----

// A capture that only an unused result needs goes too.
// CHECK-LABEL: func.func @captures(
// CHECK-NEXT:    graph.neg %arg0
// CHECK-NEXT:    return
!v = tensor<2xf32>
func.func @captures(%x: !v) -> !v {
  %e = graph.exp %x : (!v) -> !v
  %f = graph.closure : () -> (!v, !v) {
    %n = graph.neg %x : (!v) -> !v
    graph.yield %e, %n : !v, !v
  }
  %r:2 = graph.call(%f) : (() -> (!v, !v)) -> (!v, !v)
  return %r#1 : !v
}

// -----

// Both branches lose a dead result, and one that both give is forwarded. A
// division stays in its branch.
// CHECK-LABEL: func.func @branches(
// CHECK-NEXT:    %[[R:.*]] = graph.if %arg2 : (tensor<i1>) -> tensor<i32> {
// CHECK-NEXT:      graph.div
// CHECK:         return %[[R]], %arg0
!v = tensor<2xf32>
!i = tensor<i32>
func.func @branches(%x: !v, %k: !i, %c: tensor<i1>) -> (!i, !v) {
  %r:3 = graph.if %c : (tensor<i1>) -> (!v, !i, !v) {
    %e = graph.exp %x : (!v) -> !v
    %d = graph.div %k, %k : (!i, !i) -> !i
    graph.yield %e, %d, %x : !v, !i, !v
  } else {
    %e = graph.exp %x : (!v) -> !v
    graph.yield %e, %k, %x : !v, !i, !v
  }
  return %r#1, %r#2 : !i, !v
}

// -----

// To a fixed point: a needs b, which needs c a trip later. d and e feed only
// each other.
// CHECK-LABEL: func.func @carried(
// CHECK-NEXT:    graph.for %arg1, %arg0, %arg0, %arg0 :
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      graph.tanh
// CHECK-NEXT:      graph.yield
!v = tensor<2xf32>
func.func private @rotate(%b: !v, %c: !v, %d: !v) -> (!v, !v, !v) {
  %t = graph.tanh %c : (!v) -> !v
  %e = graph.exp %d : (!v) -> !v
  return %b, %t, %e : !v, !v, !v
}
func.func @carried(%x: !v, %n: tensor<i64>) -> !v {
  %r:5 = graph.for %n, %x, %x, %x, %x, %x : (tensor<i64>, !v, !v, !v, !v, !v) -> (!v, !v, !v, !v, !v) {
  ^bb0(%i: tensor<i64>, %a: !v, %b: !v, %c: !v, %d: !v, %e: !v):
    %s:3 = graph.call @rotate(%b, %c, %d) : (!v, !v, !v) -> (!v, !v, !v)
    graph.yield %s#0, %c, %s#1, %e, %s#2 : !v, !v, !v, !v, !v
  }
  return %r#0 : !v
}

// -----

// What the condition reads is carried, though no result needs it.
// CHECK-LABEL: func.func @condition(
// CHECK-NEXT:    graph.while %arg0, %arg1 :
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      graph.lt
!s = tensor<f32>
func.func @condition(%x: !s, %y: !s) -> !s {
  %r:3 = graph.while %x, %x, %y : (!s, !s, !s) -> (!s, !s, !s) {
  ^bb0(%dead: !s, %a: !s, %b: !s):
    %e = graph.exp %dead : (!s) -> !s
    %c = graph.lt %b, %x : (!s, !s) -> tensor<i1>
    graph.yield %c : tensor<i1>
  } do {
  ^bb0(%dead: !s, %a: !s, %b: !s):
    %e = graph.exp %dead : (!s) -> !s
    %t = graph.tanh %a : (!s) -> !s
    %u = graph.add %b, %b : (!s, !s) -> !s
    graph.yield %e, %t, %u : !s, !s, !s
  }
  return %r#1 : !s
}

// -----

// An `assert` keeps the call, the loop and the carried value that it needs.
// CHECK-LABEL: func.func @effects(
// CHECK-NEXT:    graph.for %arg1, %arg0 :
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      %[[OK:.*]] = graph.lt
// CHECK-NEXT:      graph.assert %[[OK]]
// CHECK-NEXT:      graph.tanh
!s = tensor<f32>
func.func private @check(%a: !s, %b: !s) -> !s {
  %c = graph.lt %a, %b : (!s, !s) -> tensor<i1>
  graph.assert %c : tensor<i1>
  %e = graph.exp %a : (!s) -> !s
  return %e : !s
}
func.func @effects(%x: !s, %n: tensor<i64>) {
  %r = graph.for %n, %x : (tensor<i64>, !s) -> !s {
  ^bb0(%i: tensor<i64>, %a: !s):
    %e = graph.call @check(%a, %x) : (!s, !s) -> !s
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return
}

// -----

// A constant argument decides a branch and empties a loop.
// CHECK-LABEL: func.func @constant_arguments(
// CHECK-NEXT:    %[[T:.*]] = graph.tanh %arg0
// CHECK-NEXT:    return %[[T]]
!s = tensor<f32>
!i = tensor<i64>
func.func private @either(%x: !s, %n: !i) -> !s {
  %zero = graph.constant dense<0> : !i
  %c = graph.gt %n, %zero : (!i, !i) -> tensor<i1>
  %y = graph.if %c : (tensor<i1>) -> !s {
    graph.assert %c : tensor<i1>
    %e = graph.exp %x : (!s) -> !s
    graph.yield %e : !s
  } else {
    %t = graph.tanh %x : (!s) -> !s
    graph.yield %t : !s
  }
  %z = graph.for %n, %y : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %e = graph.exp %a : (!s) -> !s
    graph.yield %e : !s
  }
  return %z : !s
}
func.func @constant_arguments(%x: !s) -> !s {
  %n = graph.constant dense<-3> : !i
  %y = graph.call @either(%x, %n) : (!s, !i) -> !s
  return %y : !s
}

// -----

// A `while` with no trips still runs its condition once.
// CHECK-LABEL: func.func @never(
// CHECK-NEXT:    graph.assert %arg1
// CHECK-NEXT:    return %arg0
!s = tensor<f32>
!b = tensor<i1>
func.func @never(%x: !s, %ok: !b) -> !s {
  %no = graph.constant dense<false> : !b
  %r:3 = graph.while %no, %ok, %x : (!b, !b, !s) -> (!b, !b, !s) {
  ^bb0(%go: !b, %fine: !b, %a: !s):
    graph.assert %fine : !b
    graph.yield %go : !b
  } do {
  ^bb0(%go: !b, %fine: !b, %a: !s):
    %e = graph.exp %a : (!s) -> !s
    graph.yield %fine, %go, %e : !b, !b, !s
  }
  return %r#2 : !s
}

// -----

// Values that never change are not carried. One that changes once still is.
// CHECK-LABEL: func.func @invariant(
// CHECK-NEXT:    %[[R:.*]]:2 = graph.for %arg2, %arg0, %arg0 :
// CHECK-NEXT:    ^bb0(%{{.*}}: tensor<i64>, %{{.*}}: tensor<f32>, %[[S:.*]]: tensor<f32>):
// CHECK-NEXT:      %[[M:.*]] = graph.mul %[[S]], %arg1
// CHECK-NEXT:      graph.yield %arg1, %[[M]]
// CHECK:         return %arg1, %arg0, %[[R]]#0, %[[R]]#1
!s = tensor<f32>
func.func @invariant(%x: !s, %w: !s, %n: tensor<i64>) -> (!s, !s, !s, !s) {
  %r:4 = graph.for %n, %w, %x, %x, %x : (tensor<i64>, !s, !s, !s, !s) -> (!s, !s, !s, !s) {
  ^bb0(%i: tensor<i64>, %same: !s, %reset: !s, %once: !s, %a: !s):
    %m = graph.mul %a, %same : (!s, !s) -> !s
    graph.yield %same, %x, %w, %m : !s, !s, !s, !s
  }
  return %r#0, %r#1, %r#2, %r#3 : !s, !s, !s, !s
}

// -----

// An entry may call another. A `grad` keeps its callee, and a mode its body.
// CHECK-LABEL: func.func @shared(
// CHECK-NEXT:    graph.tanh
// CHECK-LABEL: func.func private @energy(
// CHECK-NEXT:    graph.grad_mode {enabled = false}
// CHECK-NEXT:      graph.tanh
// CHECK-LABEL: func.func @gradient(
// CHECK-NEXT:    graph.grad @energy
!s = tensor<f32>
func.func @shared(%x: !s) -> !s {
  %t = graph.tanh %x : (!s) -> !s
  return %t : !s
}
func.func private @energy(%x: !s) -> !s {
  %y = graph.grad_mode {enabled = false} : () -> !s {
    %t = graph.call @shared(%x) : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}
func.func @gradient(%x: !s) -> !s {
  %d = graph.grad @energy(%x) {wrt = array<i64: 0>} : (!s) -> !s
  return %d : !s
}
