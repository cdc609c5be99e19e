// RUN: gcomp-opt %s --split-input-file --flatten-tuples | FileCheck %s --implicit-check-not=tuple

// Nested and empty ones, through a call, a loop and a branch.
// CHECK-LABEL: func.func private @swap(%arg0: tensor<f32>, %arg1: tensor<f32>) -> (tensor<f32>, tensor<f32>)
// CHECK-NEXT:    return %arg1, %arg0
// CHECK-LABEL: func.func @everywhere(
// CHECK-NEXT:    %[[R:.*]]:2 = graph.for %arg2, %arg0, %arg1 :
// CHECK-NEXT:    ^bb0(%{{.*}}: tensor<i64>, %[[A:.*]]: tensor<f32>, %[[B:.*]]: tensor<f32>):
// CHECK-NEXT:      %[[IF:.*]]:2 = graph.if
// CHECK-NEXT:        %[[S:.*]]:2 = graph.call @swap(%[[A]], %[[B]])
// CHECK-NEXT:        graph.yield %[[S]]#0, %[[S]]#1
// CHECK-NEXT:      } else {
// CHECK-NEXT:        graph.yield %[[A]], %[[B]]
// CHECK:           graph.yield %[[IF]]#0, %[[IF]]#1
// CHECK:         return %[[R]]#0
!s = tensor<f32>
!inner = tuple<tuple<>, !s>
!t = tuple<!s, !inner>
func.func private @swap(%t: !t) -> !t {
  %a, %inner = graph.untuple %t : (!t) -> (!s, !inner)
  %none, %b = graph.untuple %inner : (!inner) -> (tuple<>, !s)
  %i = graph.tuple %none, %a : (tuple<>, !s) -> !inner
  %r = graph.tuple %b, %i : (!s, !inner) -> !t
  return %r : !t
}
func.func @everywhere(%a: !s, %b: !s, %n: tensor<i64>, %c: tensor<i1>) -> !s {
  %none = graph.tuple : () -> tuple<>
  %i = graph.tuple %none, %b : (tuple<>, !s) -> !inner
  %t = graph.tuple %a, %i : (!s, !inner) -> !t
  %r = graph.for %n, %t : (tensor<i64>, !t) -> !t {
  ^bb0(%k: tensor<i64>, %u: !t):
    %next = graph.if %c : (tensor<i1>) -> !t {
      %s = graph.call @swap(%u) : (!t) -> !t
      graph.yield %s : !t
    } else {
      graph.yield %u : !t
    }
    graph.yield %next : !t
  }
  %first, %rest = graph.untuple %r : (!t) -> (!s, !inner)
  return %first : !s
}

// -----

// Captures become arguments, and `wrt` follows its own.
// CHECK-LABEL: func.func @gradient(
// CHECK-NEXT:    graph.grad @gradient.closure(%arg1, %arg2, %arg0) {wrt = array<i64: 2>}
!s = tensor<f32>
func.func @gradient(%x: !s, %a: !s, %b: !s) -> !s {
  %f = graph.closure : (!s) -> !s {
  ^bb0(%v: !s):
    %p = graph.mul %v, %a : (!s, !s) -> !s
    %q = graph.add %p, %b : (!s, !s) -> !s
    graph.yield %q : !s
  }
  %d = graph.grad(%f, %x) {wrt = array<i64: 0>} : ((!s) -> !s, !s) -> !s
  return %d : !s
}
