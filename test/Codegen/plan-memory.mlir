// RUN: gcomp-opt %s --form-views --fusion=views-only --plan-memory \
// RUN:   | FileCheck %s --implicit-check-not=exec.copy
// RUN: gcomp-opt %s --form-views --fusion=views-only --plan-memory --remarks -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK --implicit-check-not='is copied'

// One such tensor takes 1024 bytes.
!v = tensor<256xf32>
!i = tensor<i64>

// CHECK-LABEL: @dead_buffers_are_used_again
// CHECK-SAME: exec.arena_bytes = 2048
// CHECK: exec.kernel {{.*}} [#exec.arena<[[FIRST:[0-9]+]]>]
// CHECK: exec.kernel {{.*}} [#exec.arena<[[SECOND:[0-9]+]]>]
// CHECK: exec.kernel {{.*}} [#exec.arena<[[FIRST]]>]
// CHECK: exec.kernel {{.*}} [#exec.arena<[[SECOND]]>]
// CHECK: exec.kernel {{.*}} [#exec.parameter<1>]
func.func @dead_buffers_are_used_again(%x: !v) -> !v {
  %a = graph.cumsum %x : (!v) -> !v
  %b = graph.cumsum %a : (!v) -> !v
  %c = graph.cumsum %b : (!v) -> !v
  %d = graph.cumsum %c : (!v) -> !v
  %y = graph.cumsum %d : (!v) -> !v
  return %y : !v
}

// CHECK-LABEL: @elementwise_ops_work_in_the_output
// CHECK-SAME: exec.arena_bytes = 0
// CHECK-COUNT-2: exec.kernel {{.*}} [#exec.parameter<1>]
func.func @elementwise_ops_work_in_the_output(%x: !v) -> !v {
  %a = graph.exp %x : (!v) -> !v
  %y = graph.neg %a : (!v) -> !v
  return %y : !v
}

// CHECK-LABEL: @each_output_gets_its_own_buffer
// CHECK: %[[Y:.*]] = exec.kernel {{.*}} [#exec.parameter<
// CHECK: exec.copy %arg0 {exec.buffers = [#exec.parameter<1>]}
// CHECK: exec.copy %[[Y]] {exec.buffers = [#exec.parameter<
func.func @each_output_gets_its_own_buffer(%x: !v) -> (!v, !v, !v) {
  %y = graph.exp %x : (!v) -> !v
  return %x, %y, %y : !v, !v, !v
}

// CHECK-LABEL: @loops_and_branches_carry_in_place
// CHECK: exec.kernel {{.*}} [#exec.parameter<3>]
// CHECK: graph.for {{.*}} [#exec.parameter<3>, #exec.arena<0>]
// CHECK: graph.if {{.*}} [#exec.parameter<3>]
// CHECK: exec.kernel {{.*}} [#exec.parameter<3>]
func.func @loops_and_branches_carry_in_place(%x: !v, %n: !i, %c: tensor<i1>) -> !v {
  %start = graph.exp %x : (!v) -> !v
  %y = graph.for %n, %start : (!i, !v) -> !v {
  ^bb0(%i: !i, %s: !v):
    %next = graph.if %c : (tensor<i1>) -> !v {
      graph.yield %s : !v
    } else {
      %t = graph.add %s, %x : (!v, !v) -> !v
      graph.yield %t : !v
    }
    graph.yield %next : !v
  }
  return %y : !v
}

// CHECK-LABEL: @a_captured_value_lives_through_the_loop
// CHECK: %[[START:.*]] = exec.kernel {{.*}} [#exec.arena<
// CHECK: exec.copy %[[START]] {exec.buffers = [#exec.parameter<2>]}
// CHECK: graph.for
func.func @a_captured_value_lives_through_the_loop(%x: !v, %n: !i) -> !v {
  %start = graph.exp %x : (!v) -> !v
  %y = graph.for %n, %start : (!i, !v) -> !v {
  ^bb0(%i: !i, %s: !v):
    %t = graph.add %start, %s : (!v, !v) -> !v
    graph.yield %t : !v
  }
  return %y : !v
}

// CHECK-LABEL: @a_swap_goes_through_a_third_buffer
// CHECK: graph.for
// CHECK-NEXT: ^bb0(%{{.*}}: tensor<i64>, %[[A:.*]]: tensor<256xf32>, %[[B:.*]]: tensor<256xf32>)
// CHECK-NEXT: %[[SAVED:.*]] = exec.copy %[[A]] {exec.buffers = [#exec.arena<
// CHECK-NEXT: exec.copy %[[B]] {exec.buffers = [#exec.parameter<2>]}
// CHECK-NEXT: exec.copy %[[SAVED]] {exec.buffers = [#exec.parameter<3>]}
// REMARK-COUNT-3: a carried value is copied (f32[256])
func.func @a_swap_goes_through_a_third_buffer(%x: !v, %n: !i) -> (!v, !v) {
  %p = graph.exp %x : (!v) -> !v
  %q = graph.neg %x : (!v) -> !v
  %y:2 = graph.for %n, %p, %q : (!i, !v, !v) -> (!v, !v) {
  ^bb0(%i: !i, %a: !v, %b: !v):
    graph.yield %b, %a : !v, !v
  }
  return %y#0, %y#1 : !v, !v
}

// CHECK-LABEL: @state_is_updated_in_place
// CHECK-SAME: exec.arena_bytes = 0
// CHECK: exec.kernel {{.*}} {exec.buffers = [#exec.parameter<0>], updates}
// CHECK: exec.kernel {{.*}} [#exec.parameter<3>]
func.func @state_is_updated_in_place(%cache: !v, %part: tensor<8xf32>, %at: !i) -> (!v {graph.state = 0}, !v) {
  %next = graph.dynamic_update_slice %cache, %part, %at : (!v, tensor<8xf32>, !i) -> !v
  %y = graph.exp %next : (!v) -> !v
  return %next, %y : !v, !v
}

// CHECK-LABEL: @state_that_is_read_later_is_written_last
// CHECK: %[[NEXT:.*]] = exec.kernel {{.*}} [#exec.arena<0>]
// CHECK: exec.kernel %arg0
// CHECK: exec.copy %[[NEXT]] {exec.buffers = [#exec.parameter<0>]}
// REMARK: state is copied (f32[256])
func.func @state_that_is_read_later_is_written_last(%state: !v) -> (!v {graph.state = 0}, !v) {
  %next = graph.exp %state : (!v) -> !v
  %y = graph.neg %state : (!v) -> !v
  return %next, %y : !v, !v
}

// CHECK-LABEL: @an_input_is_copied_before_an_update
// CHECK: %[[COPY:.*]] = exec.copy %arg0 {exec.buffers = [#exec.parameter<3>]}
// CHECK: exec.kernel %[[COPY]], {{.*}} [#exec.parameter<3>]
// REMARK: a tensor to be updated is copied (f32[256])
func.func @an_input_is_copied_before_an_update(%x: !v, %part: tensor<8xf32>, %at: !i) -> !v {
  %y = graph.dynamic_update_slice %x, %part, %at : (!v, tensor<8xf32>, !i) -> !v
  return %y : !v
}
