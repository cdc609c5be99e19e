// RUN: split-file %s %t
// RUN: gcomp-opt %t/extents.mlir --expand-composites --form-views --drop-masks --fusion=views-only \
// RUN:   --limit-kernels | FileCheck %t/extents.mlir --implicit-check-not=exec.stop
// RUN: gcomp-opt %t/errors.mlir --split-input-file --verify-diagnostics

//--- extents.mlir
!n = tensor<i64>
!m = tensor<20x6xf32>

// CHECK-LABEL: @the_larger_need_holds
// CHECK: exec.extents = [#exec.extent<period = 120, input = 1, scale = 12, offset = -6>, #exec.extent<period = 120, input = 2, scale = 6>]
// CHECK: graph.exp
// CHECK-NOT: exec.mask
func.func @the_larger_need_holds(%x: !m, %a: !n, %b: !n) -> (!m, tensor<10x6xf32>) {
  %0 = graph.exp %x : (!m) -> !m
  %1 = exec.mask %0, %a {axis = 0} : (!m, !n) -> !m
  %2 = graph.slice %0 {starts = array<i64: 0, 0>, shape = array<i64: 10, 6>, steps = array<i64: 2, 1>} : (!m) -> tensor<10x6xf32>
  %3 = exec.mask %2, %b {axis = 0} : (tensor<10x6xf32>, !n) -> tensor<10x6xf32>
  return %1, %3 : !m, tensor<10x6xf32>
}

// CHECK-LABEL: @a_size_is_computed_first
// CHECK: graph.add
// CHECK: exec.extents = [#exec.extent<period = 6, input = 1>]
// CHECK: graph.exp
func.func @a_size_is_computed_first(%x: !m, %a: !n) -> !m {
  %0 = graph.exp %x : (!m) -> !m
  %n = graph.add %a, %a : (!n, !n) -> !n
  %1 = exec.mask %0, %n {axis = 1} : (!m, !n) -> !m
  return %1 : !m
}

// CHECK-LABEL: @a_size_from_data_limits_only_what_follows
// CHECK-NOT: exec.extents
// CHECK: graph.exp
// CHECK: exec.extents
// CHECK: graph.neg
func.func @a_size_from_data_limits_only_what_follows(%x: !m, %y: tensor<99xi64>) -> !m {
  %0 = graph.exp %x : (!m) -> !m
  %squares = graph.mul %y, %y : (tensor<99xi64>, tensor<99xi64>) -> tensor<99xi64>
  %n = graph.reduce_sum %squares : (tensor<99xi64>) -> !n
  %1 = graph.neg %0 : (!m) -> !m
  %2 = exec.mask %1, %n {axis = 1} : (!m, !n) -> !m
  return %2 : !m
}

// CHECK-LABEL: @a_product_takes_its_stop
// CHECK: exec.matmul {{.*}} exec.extents = [#exec.extent<period = 20, input = 1>]
func.func @a_product_takes_its_stop(%x: !m, %n: !n) -> tensor<6x6xf32> {
  %f = graph.constant dense<0.0> : tensor<f32>
  %0 = exec.mask %x, %n, %f {axis = 0} : (!m, !n, tensor<f32>) -> !m
  %1 = graph.transpose %0 : (!m) -> tensor<6x20xf32>
  %2 = graph.matmul %1, %0 : (tensor<6x20xf32>, !m) -> tensor<6x6xf32>
  return %2 : tensor<6x6xf32>
}

//--- errors.mlir
func.func @a_count_is_one_i64(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{expects extents that fit its result and its inputs}}
  %y = exec.kernel %x {exec.extents = [#exec.extent<period = 8, input = 0>],
      schedule = #exec.schedule<nests = [#exec.vectors<lanes = 1, run = 8, length = 8>]>} : (tensor<8xf32>) -> tensor<8xf32> {
  ^bb0(%a: tensor<8xf32>):
    %0 = graph.neg %a : (tensor<8xf32>) -> tensor<8xf32>
    graph.yield %0 : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// -----

!m = tensor<1x7x7xf32>
func.func @a_short_tile_ends_within_its_line(%x: !m) -> !m {
  // expected-error @below {{has short tiles that do not fit the ends of its lines}}
  %y = exec.kernel %x {schedule = #exec.schedule<nests = [#exec.tiles<lanes = 1, rows = 6, columns = 1, line = 7,
      terms = <run = 7>, block = 1, shortTiles = [#exec.short<rows = 2, terms = <run = 7>>]>]>} : (!m) -> !m {
  ^bb0(%a: !m):
    %0 = exec.matmul %a, %a {accumulator = f32} : (!m, !m) -> !m
    graph.yield %0 : !m
  }
  return %y : !m
}

// -----

!m = tensor<1x7x7xf32>
func.func @a_turned_panel_needs_scratch(%x: !m) -> !m {
  // expected-error @below {{turns a panel outside its scratch memory}}
  %y = exec.kernel %x {schedule = #exec.schedule<nests = [#exec.tiles<lanes = 1, rows = 6, columns = 1, line = 7,
      terms = <run = 7>, block = 1, turned = true>], scratch = 24>} : (!m) -> !m {
  ^bb0(%a: !m):
    %0 = exec.matmul %a, %a {accumulator = f32} : (!m, !m) -> !m
    graph.yield %0 : !m
  }
  return %y : !m
}
