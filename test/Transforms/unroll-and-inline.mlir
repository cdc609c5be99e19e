// RUN: gcomp-opt %s --split-input-file --unroll-and-inline=budget=20 --remarks 2>%t \
// RUN:   | FileCheck %s --implicit-check-not=graph.for --implicit-check-not=graph.nest --implicit-check-not=private
// RUN: FileCheck %s --check-prefix=REMARK <%t
// RUN: gcomp-opt %s --split-input-file --unroll-and-inline=unroll=false | FileCheck %s --check-prefix=ROLLED

// Inlining reveals the count, and unrolling the branches.
// CHECK-LABEL: func.func @reveal(
// CHECK-NEXT:    graph.sin
// CHECK-NEXT:    graph.cos
// CHECK-NEXT:    graph.cos
// CHECK-NEXT:    return
// REMARK-NOT: kept a loop
// ROLLED-LABEL: func.func @reveal(
// ROLLED:        graph.for
!s = tensor<f32>
!i = tensor<i64>
func.func private @repeat(%x: !s, %n: !i) -> !s {
  %n0 = graph.constant dense<0> : !i
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %first = graph.eq %i, %n0 : (!i, !i) -> tensor<i1>
    %t = graph.if %first : (tensor<i1>) -> !s {
      %u = graph.sin %a : (!s) -> !s
      graph.yield %u : !s
    } else {
      %u = graph.cos %a : (!s) -> !s
      graph.yield %u : !s
    }
    graph.yield %t : !s
  }
  return %y : !s
}
func.func @reveal(%x: !s) -> !s {
  %n3 = graph.constant dense<3> : !i
  %y = graph.call @repeat(%x, %n3) : (!s, !i) -> !s
  return %y : !s
}

// -----

// The outer loop spends 3 in the first round. Its copies of the inner loop are
// no longer nested in the second, and still share the other 17: two fit.
// CHECK-LABEL: func.func @outer_first(
// CHECK-COUNT-20: graph.tanh
// CHECK-NOT:     graph.tanh
// CHECK:         graph.for
// REMARK: kept a loop: 10 trips of 1 node(s) are over the budget, of which 1 of 20 nodes are left
!s = tensor<f32>
!i = tensor<i64>
func.func private @inner(%x: !s) -> !s {
  %n10 = graph.constant dense<10> : !i
  %y = graph.for %n10, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.tanh %a : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}
func.func @outer_first(%x: !s) -> !s {
  %n3 = graph.constant dense<3> : !i
  %y = graph.for %n3, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %a: !s):
    %t = graph.call @inner(%a) : (!s) -> !s
    graph.yield %t : !s
  }
  return %y : !s
}

// -----

// The inner loop spends 10 in the first round. The outer one, whose count is
// known in the second, would need 11.
// CHECK-LABEL: func.func @inner_first(
// CHECK:         graph.for
// CHECK-COUNT-12: graph.tanh
// CHECK-NEXT:    graph.yield
// REMARK: kept a loop: 2 trips of 12 node(s) are over the budget, of which 10 of 20 nodes are left
// REMARK-NOT: kept a loop
!s = tensor<f32>
!i = tensor<i64>
func.func private @outer(%x: !s, %n: !i) -> !s {
  %n12 = graph.constant dense<12> : !i
  %y = graph.for %n, %x : (!i, !s) -> !s {
  ^bb0(%i: !i, %b: !s):
    %z = graph.for %n12, %b : (!i, !s) -> !s {
    ^bb0(%j: !i, %a: !s):
      %t = graph.tanh %a : (!s) -> !s
      graph.yield %t : !s
    }
    graph.yield %z : !s
  }
  return %y : !s
}
func.func @inner_first(%x: !s) -> !s {
  %n2 = graph.constant dense<2> : !i
  %y = graph.call @outer(%x, %n2) : (!s, !i) -> !s
  return %y : !s
}
