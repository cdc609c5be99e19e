// RUN: gcomp-opt %s --split-input-file --loop-unroll-budget=budget=10 --remarks 2>%t \
// RUN:   | FileCheck %s --implicit-check-not=graph.for --implicit-check-not=graph.while --implicit-check-not=graph.exp
// RUN: FileCheck %s --check-prefix=REMARK <%t
// RUN: gcomp-opt %s --split-input-file --loop-unroll-budget=budget=0 | FileCheck %s --check-prefix=UNLIMITED

// Twelve copies replace a loop and its one node: ten more, which just fits.
// Consecutive loops have a budget each.
// CHECK-LABEL: func.func @consecutive(
// CHECK-COUNT-24: graph.tanh
// CHECK-NEXT:    return
// REMARK-COUNT-2: unrolled 12 trip(s) of 1 node(s), which adds 10
!s = tensor<f32>
!i = tensor<i64>
func.func @consecutive(%x: !s) -> !s {
  %n12 = graph.constant dense<12> : !i
  %y = graph.for %n12, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  %z = graph.for %n12, %y : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %z : !s
}

// -----

// One more trip does not, and that is no error. A budget of 0 is no limit.
// CHECK-LABEL: func.func @over_budget(
// CHECK:         graph.for
// REMARK: kept a loop: 13 trips of 1 node(s) are over the budget, of which 10 of 10 nodes are left
// UNLIMITED-LABEL: func.func @over_budget(
// UNLIMITED-COUNT-13: graph.tanh
!s = tensor<f32>
!i = tensor<i64>
func.func @over_budget(%x: !s) -> !s {
  %n13 = graph.constant dense<13> : !i
  %y = graph.for %n13, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// CHECK-LABEL: func.func @unknown_count(
// CHECK:         graph.for
// REMARK: kept a loop: its trip count is not known at compile time
!s = tensor<f32>
!i = tensor<i64>
func.func @unknown_count(%x: !s, %n: !i) -> !s {
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// No budget unrolls a count like this one.
// CHECK-LABEL: func.func @huge_count(
// CHECK:         graph.for
// UNLIMITED-LABEL: func.func @huge_count(
// UNLIMITED:     graph.for
!s = tensor<f32>
!i = tensor<i64>
func.func @huge_count(%x: !s) -> !s {
  %n = graph.constant dense<9223372036854775807> : !i
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// The count may be computed. Each trip gets its number, and a constant is not
// copied.
// CHECK-LABEL: func.func @trip_number(
// CHECK:         %[[W:.*]] = graph.constant dense<[
// CHECK-NEXT:    %[[I0:.*]] = graph.constant dense<0>
// CHECK-NEXT:    %[[G0:.*]] = graph.gather %[[W]], %[[I0]]
// CHECK-NEXT:    %[[S0:.*]] = graph.add %arg0, %[[G0]]
// CHECK-NEXT:    %[[I1:.*]] = graph.constant dense<1>
// CHECK-NEXT:    %[[G1:.*]] = graph.gather %[[W]], %[[I1]]
// CHECK-NEXT:    %[[S1:.*]] = graph.add %[[S0]], %[[G1]]
// CHECK-NEXT:    return %[[S1]]
!s = tensor<f32>
!i = tensor<i64>
func.func @trip_number(%x: !s) -> !s {
  %n1 = graph.constant dense<1> : !i
  %n = graph.add %n1, %n1 : (!i, !i) -> !i
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %w = graph.constant dense<[3.0, 4.0]> : tensor<2xf32>
    %g = graph.gather %w, %i : (tensor<2xf32>, !i) -> !s
    %t = graph.add %a, %g : (!s, !s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// A `while` that doubles 1 until it reaches 8.
// CHECK-LABEL: func.func @counted_while(
// CHECK-COUNT-3: graph.tanh
// CHECK-NEXT:    return
!s = tensor<f32>
!i = tensor<i64>
func.func @counted_while(%x: !s) -> !s {
  %n1 = graph.constant dense<1> : !i
  %n8 = graph.constant dense<8> : !i
  %r:2 = graph.while %n1, %x : (!i, !s) -> (!i, !s) {
  ^bb0(%k: !i, %a: !s):
    %go = graph.lt %k, %n8 : (!i, !i) -> tensor<i1>
    graph.yield %go : tensor<i1>
  } do {
  ^bb0(%k: !i, %a: !s):
    %next = graph.add %k, %k : (!i, !i) -> !i
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %next, %t : !i, !s
  }
  return %r#1 : !s
}

// -----

// An `assert` in the condition runs once more than the body.
// CHECK-LABEL: func.func @asserting_while(
// CHECK:         graph.assert
// CHECK:         graph.tanh
// CHECK:         graph.assert
!s = tensor<f32>
!i = tensor<i64>
func.func @asserting_while(%x: !s) -> !s {
  %n1 = graph.constant dense<1> : !i
  %n2 = graph.constant dense<2> : !i
  %r:2 = graph.while %n1, %x : (!i, !s) -> (!i, !s) {
  ^bb0(%k: !i, %a: !s):
    %ok = graph.le %a, %x : (!s, !s) -> tensor<i1>
    graph.assert %ok : tensor<i1>
    %go = graph.lt %k, %n2 : (!i, !i) -> tensor<i1>
    graph.yield %go : tensor<i1>
  } do {
  ^bb0(%k: !i, %a: !s):
    %next = graph.add %k, %k : (!i, !i) -> !i
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %next, %t : !i, !s
  }
  return %r#1 : !s
}

// -----

// The counter wraps to 0 and never gets there; counting stops at the budget.
// CHECK-LABEL: func.func @endless_while(
// CHECK:         graph.while
// REMARK: kept a loop: at least 8 trips of 2 node(s) are over the budget
!s = tensor<f32>
!i = tensor<i64>
func.func @endless_while(%x: !s) -> !s {
  %n1 = graph.constant dense<1> : !i
  %max = graph.constant dense<9223372036854775807> : !i
  %r:2 = graph.while %n1, %x : (!i, !s) -> (!i, !s) {
  ^bb0(%k: !i, %a: !s):
    %go = graph.lt %k, %max : (!i, !i) -> tensor<i1>
    graph.yield %go : tensor<i1>
  } do {
  ^bb0(%k: !i, %a: !s):
    %next = graph.add %k, %k : (!i, !i) -> !i
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %next, %t : !i, !s
  }
  return %r#1 : !s
}

// -----

// A call counts as its callee's nodes.
// CHECK-LABEL: func.func @inlined_size(
// CHECK:         graph.for
// REMARK: kept a loop: 5 trips of 3 node(s)
!s = tensor<f32>
!i = tensor<i64>
func.func private @three(%x: !s) -> !s {
  %a = graph.sin %x : (!s) -> !s
  %b = graph.sin %a : (!s) -> !s
  %c = graph.sin %b : (!s) -> !s
  return %c : !s
}
func.func @inlined_size(%x: !s) -> !s {
  %n5 = graph.constant dense<5> : !i
  %y = graph.for %n5, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.call @three(%a) : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// Dead nodes, in the body and in the callee, are neither counted nor copied.
// CHECK-LABEL: func.func @pruned_first(
// CHECK-COUNT-12: graph.call @pair
// CHECK-NEXT:    return
// REMARK: unrolled 12 trip(s) of 1 node(s)
!s = tensor<f32>
!i = tensor<i64>
func.func private @pair(%x: !s, %y: !s) -> (!s, !s) {
  %a = graph.sin %x : (!s) -> !s
  %b = graph.cos %y : (!s) -> !s
  return %a, %b : !s, !s
}
func.func @pruned_first(%x: !s) -> !s {
  %n12 = graph.constant dense<12> : !i
  %y = graph.for %n12, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %e = graph.exp %a : (!s) -> !s
    %t:2 = graph.call @pair(%a, %e) : (!s, !s) -> (!s, !s)
    graph.yield %t#0 : !s
  }
  return %y : !s
}

// -----

// A nest shares one budget: either loop would fit alone.
// CHECK-LABEL: func.func @nest(
// CHECK:         graph.for {{.*}} {graph.nest = array<i64: 0, 6>}
// CHECK-COUNT-8: graph.tanh
// CHECK-NEXT:    graph.yield
// REMARK: kept a loop: 2 trips of 8 node(s) are over the budget, of which 4 of 10 nodes are left
!s = tensor<f32>
!i = tensor<i64>
func.func @nest(%x: !s) -> !s {
  %n2 = graph.constant dense<2> : !i
  %n8 = graph.constant dense<8> : !i
  %y = graph.for %n2, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %b: !s):
    %z = graph.for %n8, %b : (!i, !s) -> !s {
    ^bb0(%j: !i, %a: !s):
      %t = graph.tanh %a : (!s) -> !s
      graph.yield %t : !s
    }
    graph.yield %z : !s
  }
  return %y : !s
}

// -----

// The inner count is known once the outer loop is unrolled.
// CHECK-LABEL: func.func @triangle(
// CHECK-COUNT-6: graph.tanh
// CHECK-NEXT:    return
!s = tensor<f32>
!i = tensor<i64>
func.func @triangle(%x: !s) -> !s {
  %n4 = graph.constant dense<4> : !i
  %y = graph.for %n4, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %b: !s):
    %z = graph.for %i, %b : (!i, !s) -> !s {
    ^bb0(%j: !i, %a: !s):
      %t = graph.tanh %a : (!s) -> !s
      graph.yield %t : !s
    }
    graph.yield %z : !s
  }
  return %y : !s
}

// -----

// A function that is called once has nests of its own. In one that is called
// from a loop, they belong to that loop's nest.
// CHECK-LABEL: func.func private @once(
// CHECK-COUNT-2: graph.tanh
// CHECK-LABEL: func.func private @in_loop(
// CHECK:         graph.for
// CHECK-LABEL: func.func @callers(
// CHECK-COUNT-2: graph.call @in_loop({{.*}}) {graph.nest =
!s = tensor<f32>
!i = tensor<i64>
func.func private @once(%x: !s) -> !s {
  %n2 = graph.constant dense<2> : !i
  %y = graph.for %n2, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}
func.func private @in_loop(%x: !s) -> !s {
  %n2 = graph.constant dense<2> : !i
  %y = graph.for %n2, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}
func.func @callers(%x: !s) -> !s {
  %n2 = graph.constant dense<2> : !i
  %o = graph.call @once(%x) : (!s) -> !s
  %y = graph.for %n2, %o : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.call @in_loop(%a) : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}
