// RUN: gcomp-opt %s --split-input-file --lift-closures --verify-diagnostics

func.func @recursion() {
  graph.call @even() : () -> ()
  return
}
func.func private @even() {
  graph.call @odd() : () -> ()
  return
}
func.func private @odd() {
  // expected-error @+1 {{recursion is not supported: 'even' -> 'odd' -> 'even'}}
  graph.call @even() : () -> ()
  return
}

// -----

func.func @recursion_through_closure() {
  %f = graph.closure : () -> () {
    // expected-error @+1 {{'recursion_through_closure' -> 'recursion_through_closure'}}
    graph.call @recursion_through_closure() : () -> ()
    graph.yield
  }
  graph.call(%f) : (() -> ()) -> ()
  return
}

// -----

!f = () -> ()
func.func @context_contains_itself(%n: tensor<i64>) {
  %first = graph.closure : !f {
    graph.yield
  }
  // expected-error @+1 {{carries a closure that captures its own earlier value}}
  %last = graph.for %n, %first : (tensor<i64>, !f) -> !f {
  ^bb0(%i: tensor<i64>, %f: !f):
    %g = graph.closure : !f {
      graph.call(%f) : (!f) -> ()
      graph.yield
    }
    graph.yield %g : !f
  }
  return
}

// -----

// expected-error @+1 {{exported function 'takes_tuple' can take and give only tensors, found a tuple}}
func.func @takes_tuple(%t: tuple<tensor<f32>>) {
  return
}

// -----

// expected-error @+1 {{exported function 'gives_closure' can take and give only tensors, found a closure}}
func.func @gives_closure() -> (() -> ()) {
  %f = graph.closure : () -> () {
    graph.yield
  }
  return %f : () -> ()
}

// -----

// expected-error @+1 {{function 'no_body' needs a body of one block}}
func.func private @no_body()
