// RUN: gcomp-opt %s --split-input-file --verify-diagnostics --pad-sizes | FileCheck %s

!rows = tensor<8x2xf32, #graph.sizes<"n{1..8}", 2>>

// Only the op that mixes rows needs a mask.
// CHECK-LABEL: func @masks(%arg0: tensor<8x2xf32>, %arg1: tensor<1xi64>) -> tensor<2xf32>
// CHECK: %[[N:.*]] = graph.reshape %arg1
// CHECK: %[[X:.*]] = exec.spread %arg0, %[[N]],
// CHECK: %[[EXP:.*]] = graph.exp %[[X]]
// CHECK: %[[LOWEST:.*]] = graph.constant dense<0xFF800000>
// CHECK: %[[LIVE:.*]] = exec.mask %[[EXP]], %[[N]], %[[LOWEST]] {axis = 0
// CHECK: graph.reduce_max %[[LIVE]]
func.func @masks(%x: !rows) -> tensor<2xf32> {
  %0 = graph.exp %x : (!rows) -> !rows
  %1 = graph.reduce_max %0 {axes = array<i64: 0>} : (!rows) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----

!n = tensor<8xf32, #graph.sizes<"n{1..8}">>
!m = tensor<4xf32, #graph.sizes<"m{1..4}">>

// Sizes that may differ are checked once.
// CHECK-LABEL: func @checks
// CHECK: graph.assert {{.*}} of_sizes = true
// CHECK-NOT: graph.assert
// CHECK: graph.mul {{.*}} -> tensor<4xf32>
// CHECK: exec.compact
func.func @checks(%x: !n, %y: !m) -> !m {
  %0 = graph.add %x, %y : (!n, !m) -> !m
  %1 = graph.mul %0, %x : (!m, !n) -> !m
  return %1 : !m
}

// -----

!x = tensor<4x8x6xf32, #graph.sizes<"b{1..4}", "s{1..8}", 6>>
!heads = tensor<4x8x2x3xf32, #graph.sizes<"b{1..4}", "s{1..8}", 2, 3>>
!merged = tensor<32x6xf32, #graph.sizes<"b{1..4}*s{1..8}", 6>>

// A reshape moves data only if it merges an axis that varies into another.
// CHECK-LABEL: func private @reshapes(%arg0: tensor<4x8x6xf32>, %arg1: tensor<i64>, %arg2: tensor<i64>)
// CHECK-NEXT: %[[HEADS:.*]] = graph.reshape %arg0 {shape = array<i64: 4, 8, 2, 3>}
// CHECK: exec.compact %[[HEADS]], %arg1, %arg2,
// CHECK-NOT: exec.spread
// CHECK: return
func.func private @reshapes(%x: !x) -> !merged {
  %0 = graph.reshape %x {shape = #graph.sizes<"b{1..4}", "s{1..8}", 2, -1>} : (!x) -> !heads
  %1 = graph.reshape %0 {shape = array<i64: -1, 6>} : (!heads) -> !merged
  return %1 : !merged
}

// -----

!past = tensor<16xf32, #graph.sizes<"p{0..16}">>
!present = tensor<18xf32, #graph.sizes<"p{0..16}+2">>

// A state is checked against its capacity, and then grows in place.
// CHECK-LABEL: func @grows
// CHECK: graph.assert
// CHECK: %[[GROWN:.*]] = exec.write_block %arg0, %arg1, {{.*}} -> tensor<16xf32>
// CHECK-NEXT: %[[LIVE:.*]] = exec.mask %[[GROWN]], %{{[0-9]+}} {axis = 0 : i64}
// CHECK-NEXT: return %[[LIVE]]
func.func @grows(%past: !past, %new: tensor<2xf32>) -> (!present {graph.state = 0}) {
  %0 = graph.concat %past, %new : (!past, tensor<2xf32>) -> !present
  return %0 : !present
}

// -----

func.func @defined_twice(%count: tensor<i64>) {
  graph.define_size %count {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  // expected-error @+1 {{the size 'k' is defined already}}
  graph.define_size %count {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  return
}

// -----

func.func @used_too_early(%count: tensor<i64>) -> tensor<i64> {
  // expected-error @+1 {{the size 'k' is not known here}}
  %0 = graph.size {size = #graph.sizes<"k{0..4}+1">} : tensor<i64>
  graph.define_size %count {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  return %0 : tensor<i64>
}

// -----

!k = tensor<4xi64, #graph.sizes<"k{0..4}">>

func.func private @first(%count: tensor<i64>) -> !k {
  graph.define_size %count {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  %0 = graph.iota {shape = #graph.sizes<"k{0..4}">} : () -> !k
  return %0 : !k
}

func.func @leaves_a_function(%a: tensor<i64>, %b: tensor<i64>) -> !k {
  graph.define_size %a {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  // expected-error @+1 {{'first' gives a size that it defines}}
  %0 = graph.call @first(%b) : (tensor<i64>) -> !k
  return %0 : !k
}

// -----

!k = tensor<4xf32, #graph.sizes<"k{0..4}">>

// expected-error @+1 {{the size 'k' is not known here}}
func.func private @defines_its_argument(%x: !k, %count: tensor<i64>) -> !k {
  graph.define_size %count {size = #graph.sizes<"k{0..4}">} : tensor<i64>
  return %x : !k
}

// -----

!past = tensor<1xf32, #graph.sizes<"p{0..1}">>
!present = tensor<3xf32, #graph.sizes<"p{0..1}+2">>

// expected-error @+1 {{a state has room for 1 rows, and would need p+2}}
func.func @never_fits(%past: !past, %new: tensor<2xf32>) -> (!present {graph.state = 0}) {
  %0 = graph.concat %past, %new : (!past, tensor<2xf32>) -> !present
  return %0 : !present
}

// -----

func.func @varying_constant() {
  // expected-error @+1 {{expects fixed sizes}}
  %0 = graph.constant dense<1.0> : tensor<4xf32, #graph.sizes<"n{0..4}">>
  return
}
