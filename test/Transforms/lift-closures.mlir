// RUN: gcomp-opt %s --split-input-file --lift-closures | FileCheck %s --implicit-check-not=graph.closure

// Captures are packed once each, in order of first use. The function takes the
// context first and unpacks it.
// CHECK-LABEL: func.func private @captures.closure(
// CHECK-SAME:    %[[CTX:.*]]: tuple<tensor<i1>, tensor<f32>, tensor<2xf32>>, %[[V:.*]]: tensor<2xf32>)
// CHECK-NEXT:    %[[C:.*]]:3 = graph.untuple %[[CTX]]
// CHECK-NEXT:    graph.if %[[C]]#0
// CHECK-NEXT:    graph.mul %[[V]], %[[C]]#1
// CHECK:         graph.add %[[C]]#2, %[[C]]#1
// CHECK-LABEL: func.func @captures(
// CHECK-NEXT:    %[[CTX:.*]] = graph.tuple %arg2, %arg1, %arg0 :
// CHECK-NEXT:    graph.call @captures.closure(%[[CTX]], %arg0)
!v = tensor<2xf32>
!s = tensor<f32>
func.func @captures(%a: !v, %b: !s, %c: tensor<i1>) -> !v {
  %f = graph.closure : (!v) -> !v {
  ^bb0(%x: !v):
    %y = graph.if %c : (tensor<i1>) -> !v {
      %m = graph.mul %x, %b : (!v, !s) -> !v
      graph.yield %m : !v
    } else {
      %p = graph.add %a, %b : (!v, !s) -> !v
      graph.yield %p : !v
    }
    graph.yield %y : !v
  }
  %r = graph.call(%f, %a) : ((!v) -> !v, !v) -> !v
  return %r : !v
}

// -----

// The lifted body loses dead and repeated nodes.
// CHECK-LABEL: func.func private @clean.closure(
// CHECK-NEXT:    %[[T:.*]] = graph.tanh %arg1
// CHECK-NEXT:    graph.add %[[T]], %[[T]]
// CHECK-NEXT:    return
!v = tensor<2xf32>
func.func @clean(%a: !v) -> !v {
  %f = graph.closure : (!v) -> !v {
  ^bb0(%x: !v):
    %dead = graph.exp %a : (!v) -> !v
    %deader = graph.exp %dead : (!v) -> !v
    %t = graph.tanh %x : (!v) -> !v
    %u = graph.tanh %x : (!v) -> !v
    %y = graph.add %t, %u : (!v, !v) -> !v
    graph.yield %y : !v
  }
  %r = graph.call(%f, %a) : ((!v) -> !v, !v) -> !v
  return %r : !v
}

// -----

// A closure in a closure in a loop: the outer one captures for the inner, and
// returns it as its context.
// CHECK-LABEL: func.func private @nested.closure(%arg0: tuple<tensor<2xf32>>, %arg1: tensor<2xf32>) -> tuple<tensor<2xf32>, tensor<2xf32>>
// CHECK-NEXT:    %[[A:.*]] = graph.untuple %arg0
// CHECK-NEXT:    graph.tuple %[[A]], %arg1
// CHECK-LABEL: func.func private @nested.closure.1(%arg0: tuple<tensor<2xf32>, tensor<2xf32>>)
// CHECK:         graph.sub
// CHECK-LABEL: func.func @nested(
// CHECK:         graph.for
// CHECK:         %[[INNER:.*]] = graph.call @nested.closure(
// CHECK-NEXT:    graph.call @nested.closure.1(%[[INNER]])
!v = tensor<2xf32>
!thunk = () -> !v
func.func @nested(%a: !v, %n: tensor<i64>) -> !v {
  %r = graph.for %n, %a : (tensor<i64>, !v) -> !v {
  ^bb0(%i: tensor<i64>, %s: !v):
    %outer = graph.closure : (!v) -> !thunk {
    ^bb0(%x: !v):
      %inner = graph.closure : !thunk {
        %d = graph.sub %a, %x : (!v, !v) -> !v
        graph.yield %d : !v
      }
      graph.yield %inner : !thunk
    }
    %g = graph.call(%outer, %s) : ((!v) -> !thunk, !v) -> !thunk
    %y = graph.call(%g) : (!thunk) -> !v
    graph.yield %y : !v
  }
  return %r : !v
}

// -----

// A function is specialised once for each closure passed to it, in a tuple too.
// CHECK-LABEL: func.func private @apply(%arg0: tuple<tuple<>, tensor<2xf32>>)
// CHECK:         graph.call @passed.closure(
// CHECK-LABEL: func.func private @apply.1(%arg0: tuple<tuple<tensor<2xf32>>, tensor<2xf32>>)
// CHECK:         graph.call @passed.closure.1(
// CHECK-NOT:   func.func private @apply
// CHECK-LABEL: func.func @passed(
// CHECK:         graph.call @apply(
// CHECK:         graph.call @apply.1(
// CHECK:         graph.call @apply(
!v = tensor<2xf32>
!f = (!v) -> !v
!pair = tuple<!f, !v>
func.func private @apply(%p: !pair) -> !v {
  %f, %x = graph.untuple %p : (!pair) -> (!f, !v)
  %y = graph.call(%f, %x) : (!f, !v) -> !v
  return %y : !v
}
func.func @passed(%a: !v) -> !v {
  %f = graph.closure : !f {
  ^bb0(%x: !v):
    graph.yield %x : !v
  }
  %g = graph.closure : !f {
  ^bb0(%x: !v):
    graph.yield %a : !v
  }
  %p = graph.tuple %f, %a : (!f, !v) -> !pair
  %x = graph.call @apply(%p) : (!pair) -> !v
  %q = graph.tuple %g, %x : (!f, !v) -> !pair
  %y = graph.call @apply(%q) : (!pair) -> !v
  %r = graph.tuple %f, %y : (!f, !v) -> !pair
  %z = graph.call @apply(%r) : (!pair) -> !v
  return %z : !v
}

// -----

// A closure chosen at run time is a tag and each candidate's context. The
// context that was not chosen holds the real capture if that is in scope, and
// else zeros.
// CHECK-LABEL: func.func @chosen(
// CHECK:         %[[F:.*]] = graph.if %arg1 : (tensor<i1>) -> tuple<tensor<i32>, tuple<tensor<2xf32>>, tuple<tensor<2xf32>>>
// CHECK:           graph.constant dense<0.0{{.*}}> : tensor<2xf32>
// CHECK:           graph.constant dense<0> : tensor<i32>
// CHECK:         } else {
// CHECK:           graph.tuple %arg0 :
// CHECK:           graph.constant dense<1> : tensor<i32>
// CHECK:         %[[P:.*]]:3 = graph.untuple %[[F]]
// CHECK:         %[[LOW:.*]] = graph.lt %[[P]]#0
// CHECK-NEXT:    graph.if %[[LOW]]
// CHECK-NEXT:      graph.call @chosen.closure(%[[P]]#1)
// CHECK:         } else {
// CHECK-NEXT:      graph.call @chosen.closure.1(%[[P]]#2)
!v = tensor<2xf32>
!f = () -> !v
func.func @chosen(%a: !v, %c: tensor<i1>) -> !v {
  %h = graph.if %c : (tensor<i1>) -> !f {
    %f = graph.closure : !f {
      graph.yield %a : !v
    }
    graph.yield %f : !f
  } else {
    %e = graph.exp %a : (!v) -> !v
    %g = graph.closure : !f {
      graph.yield %e : !v
    }
    graph.yield %g : !f
  }
  %y = graph.call(%h) : (!f) -> !v
  return %y : !v
}

// -----

// A loop that swaps two closures may hold either in each place.
// CHECK-LABEL: func.func @swapped(
// CHECK:         graph.for {{.*}} -> (tuple<tensor<i32>, tuple<>, tuple<tensor<2xf32>>>, tuple<tensor<i32>, tuple<>, tuple<tensor<2xf32>>>)
!v = tensor<2xf32>
!f = (!v) -> !v
func.func @swapped(%a: !v, %n: tensor<i64>) -> !v {
  %f = graph.closure : !f {
  ^bb0(%x: !v):
    graph.yield %x : !v
  }
  %g = graph.closure : !f {
  ^bb0(%x: !v):
    graph.yield %a : !v
  }
  %r:2 = graph.for %n, %f, %g : (tensor<i64>, !f, !f) -> (!f, !f) {
  ^bb0(%i: tensor<i64>, %p: !f, %q: !f):
    graph.yield %q, %p : !f, !f
  }
  %y = graph.call(%r#0, %a) : (!f, !v) -> !v
  return %y : !v
}

// -----

// A `grad` gets a known callee, and `wrt` steps over the context. Equal ops on
// both sides of a `grad_mode` stay apart.
// CHECK-LABEL: func.func private @gradient.closure(
// CHECK:         graph.mul
// CHECK-NEXT:    graph.grad_mode {enabled = false}
// CHECK-NEXT:      graph.mul
// CHECK-LABEL: func.func @gradient(
// CHECK:         graph.grad @gradient.closure(%{{.*}}, %arg0, %arg1) {seed = true, wrt = array<i64: 1>}
!v = tensor<2xf32>
!f = (!v) -> !v
func.func @gradient(%a: !v, %seed: !v) -> !v {
  %f = graph.closure : !f {
  ^bb0(%x: !v):
    %p = graph.mul %x, %a : (!v, !v) -> !v
    %q = graph.grad_mode {enabled = false} : () -> !v {
      %same = graph.mul %x, %a : (!v, !v) -> !v
      graph.yield %same : !v
    }
    %y = graph.add %p, %q : (!v, !v) -> !v
    graph.yield %y : !v
  }
  %d = graph.grad(%f, %a, %seed) {wrt = array<i64: 0>, seed = true} : (!f, !v, !v) -> !v
  return %d : !v
}

// -----

// A function that runs inside another version of itself is not recursive.
// CHECK-LABEL: func.func private @run.1(
// CHECK-LABEL: func.func private @run(
// CHECK-LABEL: func.func @reentered(
!v = tensor<2xf32>
!f = () -> !v
func.func private @run(%f: !f) -> !v {
  %y = graph.call(%f) : (!f) -> !v
  return %y : !v
}
func.func @reentered(%a: !v) -> !v {
  %f = graph.closure : !f {
    graph.yield %a : !v
  }
  %g = graph.closure : !f {
    %y = graph.call @run(%f) : (!f) -> !v
    graph.yield %y : !v
  }
  %y = graph.call @run(%g) : (!f) -> !v
  return %y : !v
}
