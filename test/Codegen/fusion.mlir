// RUN: split-file %s %t
// RUN: gcomp-opt %t/fused.mlir --expand-composites --form-views --fusion \
// RUN:   | FileCheck %t/fused.mlir --implicit-check-not=exec.kernel
// RUN: gcomp-opt %t/apart.mlir --form-views --fusion=views-only \
// RUN:   | FileCheck %t/apart.mlir --implicit-check-not=exec.kernel
// RUN: gcomp-opt %t/refused.mlir --split-input-file --form-views --fusion --remarks -o /dev/null 2>&1 \
// RUN:   | FileCheck %t/refused.mlir --implicit-check-not='ends a kernel'

// RUN: not gcomp-opt %t/fused.mlir --fusion 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: 'graph.softmax' op must be lowered before fusion

// A chain of 1,000 ops.
// RUN: echo 'func.func @chain(%v0: tensor<8xf32>) -> tensor<8xf32> {' > %t/chain.mlir
// RUN: seq 1000 | awk '{ print "%v" $1 " = graph.exp %v" $1 - 1 " : (tensor<8xf32>) -> tensor<8xf32>" }' >> %t/chain.mlir
// RUN: echo 'return %v1000 : tensor<8xf32> }' >> %t/chain.mlir
// RUN: gcomp-opt %t/chain.mlir --fusion --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=FULL
// FULL: 'exp' ends a kernel: its user's kernel is full

// A chain of 100 views, of which no two merge.
// RUN: echo 'func.func @chain(%v0: tensor<24xf32>) -> tensor<24xf32> {' > %t/chain.mlir
// RUN: seq 100 | awk '{ print "%v" $1 " = exec.view %v" $1 - 1 " {sizes = array<i64: 6, 4>, strides = array<i64: 1, 6>} : (tensor<24xf32>) -> tensor<24xf32>" }' >> %t/chain.mlir
// RUN: echo 'return %v100 : tensor<24xf32> }' >> %t/chain.mlir
// RUN: gcomp-opt %t/chain.mlir --fusion --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: 'view' ends a kernel: it lies beneath too many other views

//--- fused.mlir
!m = tensor<32x32xf32>
!row = tensor<32xf32>

// CHECK-LABEL: @a_diamond_is_computed_once
// CHECK: exec.kernel %arg0 {reusable = array<i64: 0>}
// CHECK-NEXT: ^bb0
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.neg
// CHECK-NEXT: graph.mul
// CHECK-NEXT: graph.yield
func.func @a_diamond_is_computed_once(%x: !m) -> !m {
  %e = graph.exp %x : (!m) -> !m
  %n = graph.neg %e : (!m) -> !m
  %y = graph.mul %e, %n : (!m, !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @reductions_with_producers_and_consumers
// CHECK: exec.kernel %arg0 {reusable = array<i64: 0>, row = 32 : i64}
// CHECK: graph.tanh
// CHECK: graph.reduce_max
// CHECK: graph.reduce_sum
// CHECK: graph.log
func.func @reductions_with_producers_and_consumers(%x: !m) -> !m {
  %t = graph.tanh %x : (!m) -> !m
  %s = graph.softmax %t : (!m) -> !m
  %y = graph.log %s : (!m) -> !m
  return %y : !m
}

// Only the residual is read in the order of the result.
// CHECK-LABEL: @a_product_with_its_epilogue
// CHECK: exec.kernel %arg0, %arg1, %arg2, %arg3 {reusable = array<i64: 3>}
// CHECK: exec.matmul
// CHECK: graph.add
// CHECK: graph.relu
// CHECK: graph.add
func.func @a_product_with_its_epilogue(%a: !m, %b: !m, %bias: !row, %residual: !m) -> !m {
  %p = graph.matmul %a, %b : (!m, !m) -> !m
  %q = graph.add %p, %bias : (!m, !row) -> !m
  %r = graph.relu %q : (!m) -> !m
  %y = graph.add %r, %residual : (!m, !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @a_product_is_written_transposed_or_padded
// CHECK: exec.kernel
// CHECK: exec.matmul
// CHECK: strides = array<i64: 16, 32, 1>
// CHECK: exec.kernel
// CHECK: exec.matmul
// CHECK: graph.pad
func.func @a_product_is_written_transposed_or_padded(%a: !m, %b: !m) -> (tensor<2x32x16xf32>, tensor<33x32xf32>) {
  %p = graph.matmul %a, %a : (!m, !m) -> !m
  %heads = graph.reshape %p {shape = array<i64: 32, 2, 16>} : (!m) -> tensor<32x2x16xf32>
  %t = graph.transpose %heads {perm = array<i64: 1, 0, 2>} : (tensor<32x2x16xf32>) -> tensor<2x32x16xf32>
  %q = graph.matmul %b, %a : (!m, !m) -> !m
  %zero = graph.constant dense<0.0> : tensor<f32>
  %y = graph.pad %q, %zero {low = array<i64: 1, 0>, high = array<i64: 0, 0>} : (!m, tensor<f32>) -> tensor<33x32xf32>
  return %t, %y : tensor<2x32x16xf32>, tensor<33x32xf32>
}

// A tile would store each lane on its own, so a second kernel turns squares.
// CHECK-LABEL: @a_product_is_not_written_column_by_column
// CHECK: exec.kernel
// CHECK: exec.matmul
// CHECK: exec.kernel
// CHECK: strides = array<i64: 1, 32>
func.func @a_product_is_not_written_column_by_column(%a: !m) -> !m {
  %p = graph.matmul %a, %a : (!m, !m) -> !m
  %t = graph.transpose %p : (!m) -> !m
  return %t : !m
}

// A transposed input cannot give its buffer to the result.
// CHECK-LABEL: @a_view_joins_every_reader
// CHECK-NEXT: exec.kernel %arg0 :
// CHECK: exec.view
// CHECK-NEXT: graph.exp
// CHECK: exec.kernel %arg0 :
// CHECK: exec.view
// CHECK-NEXT: graph.neg
func.func @a_view_joins_every_reader(%x: !m) -> (!m, !m) {
  %t = graph.transpose %x : (!m) -> !m
  %e = graph.exp %t : (!m) -> !m
  %n = graph.neg %t : (!m) -> !m
  return %e, %n : !m, !m
}

// CHECK-LABEL: @a_reshape_needs_no_kernel
// CHECK-NEXT: exec.view %arg0
// CHECK-NEXT: return
func.func @a_reshape_needs_no_kernel(%x: !m) -> tensor<1024xf32> {
  %y = graph.reshape %x {shape = array<i64: 1024>} : (!m) -> tensor<1024xf32>
  return %y : tensor<1024xf32>
}

// CHECK-LABEL: @a_splat_is_filled_in
// CHECK-NEXT: exec.kernel : () -> tensor<32x32xf32>
// CHECK-NEXT: graph.constant dense<1.000000e+00> : tensor<f32>
func.func @a_splat_is_filled_in() -> !m {
  %ones = graph.constant dense<1.0> : !m
  return %ones : !m
}

// CHECK-LABEL: @an_update_has_its_tensor_as_a_separate_input
// CHECK: exec.kernel %arg0, %arg0, %arg1 {updates}
func.func @an_update_has_its_tensor_as_a_separate_input(%x: !row, %at: tensor<i64>) -> !row {
  %part = graph.slice %x {starts = array<i64: 0>, shape = array<i64: 8>} : (!row) -> tensor<8xf32>
  %y = graph.dynamic_update_slice %x, %part, %at : (!row, tensor<8xf32>, tensor<i64>) -> !row
  return %y : !row
}

//--- apart.mlir
!m = tensor<32x32xf32>

// CHECK: exec.kernel
// CHECK: graph.exp
// CHECK: exec.kernel
// CHECK: exec.view
// CHECK-NEXT: graph.neg
func.func @views_only(%x: !m) -> !m {
  %e = graph.exp %x : (!m) -> !m
  %t = graph.transpose %e : (!m) -> !m
  %y = graph.neg %t : (!m) -> !m
  return %y : !m
}

//--- refused.mlir
!m = tensor<32x32xf32>
func.func @two_orders(%x: !m) -> !m {
  // CHECK: 'exp' ends a kernel: it is read by several kernels, or in several orders
  %e = graph.exp %x : (!m) -> !m
  %t = graph.transpose %e : (!m) -> !m
  %y = graph.add %e, %t : (!m, !m) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @operand_of_a_product(%x: !m) -> !m {
  // CHECK: 'exp' ends a kernel: its user reads it from memory
  %e = graph.exp %x : (!m) -> !m
  %y = graph.matmul %e, %x : (!m, !m) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @loop(%x: !m, %n: tensor<i64>) -> !m {
  // CHECK: 'exp' ends a kernel: its user is inside a loop or a branch
  %e = graph.exp %x : (!m) -> !m
  %y = graph.for %n, %x : (tensor<i64>, !m) -> !m {
  ^bb0(%i: tensor<i64>, %s: !m):
    %t = graph.add %s, %e : (!m, !m) -> !m
    graph.yield %t : !m
  }
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @scan(%x: !m) -> !m {
  // CHECK: 'cumsum' ends a kernel: it writes its result in an order of its own
  %s = graph.cumsum %x : (!m) -> !m
  %y = graph.exp %s : (!m) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @two_products(%a: !m, %b: !m) -> !m {
  // CHECK: 'matmul' ends a kernel: its user's kernel is built around another product
  %p = graph.matmul %a, %b : (!m, !m) -> !m
  %q = graph.matmul %b, %a : (!m, !m) -> !m
  %y = graph.add %p, %q : (!m, !m) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @reduced_product(%x: !m) -> tensor<32xf32> {
  // CHECK: 'matmul' ends a kernel: its user's kernel has loops or branches of its own
  %p = graph.matmul %x, %x : (!m, !m) -> !m
  %y = graph.reduce_sum %p {axes = array<i64: 1>} : (!m) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

!m = tensor<32x32xf32>
func.func @sliced_product(%x: !m) -> tensor<32x8xf32> {
  // CHECK: 'matmul' ends a kernel: its user does not read it tile by tile
  %p = graph.matmul %x, %x : (!m, !m) -> !m
  %y = graph.slice %p {starts = array<i64: 0, 0>, shape = array<i64: 32, 8>} : (!m) -> tensor<32x8xf32>
  return %y : tensor<32x8xf32>
}

// -----

!m = tensor<32x32xf32>
func.func @row_sums_added_to_columns(%x: !m) -> !m {
  // CHECK: 'reduce_sum' ends a kernel: its user does not work through the same rows
  %s = graph.reduce_sum %x {axes = array<i64: 1>} : (!m) -> tensor<32xf32>
  %y = graph.add %x, %s : (!m, tensor<32xf32>) -> !m
  return %y : !m
}

// -----

!half = tensor<32xf32>
func.func @a_total_inside_a_concat(%x: tensor<64xf32>, %a: !half) -> tensor<64xf32> {
  // CHECK: 'reduce_max' ends a kernel: its user does not work through the same rows
  %s = graph.reduce_max %x : (tensor<64xf32>) -> tensor<f32>
  %b = graph.sub %a, %s : (!half, tensor<f32>) -> !half
  %y = graph.concat %a, %b : (!half, !half) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

!m = tensor<32x32xf32>
func.func @broadcast(%x: !m, %row: tensor<32xf32>) -> !m {
  // CHECK: 'exp' ends a kernel: its user would compute each element many times
  %e = graph.exp %row : (tensor<32xf32>) -> tensor<32xf32>
  %y = graph.add %x, %e : (!m, tensor<32xf32>) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32xf32>
func.func @pieces_inside_a_sum(%x: !m) -> tensor<32xf32> {
  // CHECK: 'concat' ends a kernel: its loops or branches would be repeated in its user's
  %c = graph.concat %x, %x : (!m, !m) -> tensor<64x32xf32>
  %y = graph.reduce_sum %c {axes = array<i64: 0>} : (tensor<64x32xf32>) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

!column = tensor<32x1xf32>
!pairs = tensor<32x2xf32>
func.func @short_pieces(%x: !column) -> !pairs {
  // CHECK: 'concat' ends a kernel: its pieces are shorter than a vector
  %c = graph.concat %x, %x {axis = 1} : (!column, !column) -> !pairs
  %y = graph.exp %c : (!pairs) -> !pairs
  return %y : !pairs
}

// -----

!m = tensor<32x32xf32>
func.func @copy(%x: !m) -> !m {
  // CHECK: 'copy' ends a kernel: its user is faster with the elements in this order
  %t = graph.transpose %x : (!m) -> !m
  %c = exec.copy %t : !m
  %y = graph.exp %c : (!m) -> !m
  return %y : !m
}
