// RUN: split-file %s %t
// DEFINE: %{fuse} = --expand-composites --form-views --pack-weights=machine=avx2 --fusion
// RUN: gcomp-opt %t/nests.mlir %{fuse} --schedule-kernels=machine=avx2 | gcomp-opt | FileCheck %t/nests.mlir
// RUN: gcomp-opt %t/nests.mlir --expand-composites --form-views --fusion=views-only \
// RUN:   --schedule-kernels=optimize=false | FileCheck %s --check-prefix=PLAIN \
// RUN:   --implicit-check-not='{{vectorBytes|exec.tiles|exec.rows|exec.squares|tiny =}}'
// RUN: gcomp-opt %t/errors.mlir --split-input-file --verify-diagnostics
// RUN: not gcomp-opt %t/nests.mlir --schedule-kernels=machine=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// PLAIN: #exec.vectors<lanes = 1,
// UNKNOWN: unknown machine 'z80'

//--- nests.mlir
!m = tensor<64x64xf32>

// CHECK-LABEL: @a_small_kernel_is_tiny
// CHECK: #exec.schedule<nests = [#exec.vectors<lanes = 8, run = 100, length = 4096>], vectorBytes = 32, tiny = true>
func.func @a_small_kernel_is_tiny(%x: tensor<100xf32>) -> tensor<100xf32> {
  %y = graph.neg %x : (tensor<100xf32>) -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @long_expressions_interleave_and_much_work_is_split
// CHECK: #exec.vectors<lanes = 16,{{.*}} tasks = 100
func.func @long_expressions_interleave_and_much_work_is_split(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
  %e = graph.exp %x : (tensor<1000000xf32>) -> tensor<1000000xf32>
  %y = graph.tanh %e : (tensor<1000000xf32>) -> tensor<1000000xf32>
  return %y : tensor<1000000xf32>
}

// CHECK-LABEL: @a_transpose_turns_squares
// CHECK: #exec.squares<lanes = 8, height = 64, run = 64, turned = [0]>
func.func @a_transpose_turns_squares(%x: !m) -> !m {
  %y = graph.transpose %x : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: @so_does_that_of_a_sum
// CHECK: #exec.squares<lanes = 8, height = 64, run = 64,
func.func @so_does_that_of_a_sum(%x: !m, %bias: tensor<64xf32>) -> !m {
  %sum = graph.add %x, %bias : (!m, tensor<64xf32>) -> !m
  %y = graph.transpose %sum : (!m) -> !m
  return %y : !m
}

// The powers are computed once, and kept for the last pass.
// CHECK-LABEL: @softmax_takes_three_passes
// CHECK: #exec.rows<count = 64, passes = [#exec.pass<reduction = {{[0-9]+}}, lanes = 8, terms = <run = 64, chains = 4>>,
// CHECK-SAME: #exec.pass<reduction = {{.*}} kept = [{{[0-9]+}}], offsets = [0]>,
// CHECK-SAME: #exec.pass<lanes = 16, {{.*}} scratch = 256
func.func @softmax_takes_three_passes(%x: !m) -> !m {
  %y = graph.softmax %x : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: @a_product_fills_the_registers
// CHECK: #exec.tiles<lanes = 8, rows = 6, columns = 16, line = 64, terms = <run = 64, restart = 512, turns = 4>,
func.func @a_product_fills_the_registers(%x: !m) -> !m {
  %y = graph.matmul %x, %x : (!m, !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @one_row_keeps_several_sums
// CHECK: #exec.tiles<lanes = 8, rows = 1, {{.*}} chains = 4,
func.func @one_row_keeps_several_sums(%x: tensor<1x64xf32>, %w: !m) -> tensor<1x64xf32> {
  %y = graph.matmul %x, %w : (tensor<1x64xf32>, !m) -> tensor<1x64xf32>
  return %y : tensor<1x64xf32>
}

// CHECK-LABEL: @windows_side_by_side_share_their_loads
// CHECK: #exec.vectors<lanes = 8, run = 16, {{.*}} line = 8, group = 4>
// CHECK: graph.reduce_max {{.*}} exec.terms = #exec.terms<run = 4, unrolled = true>
func.func @windows_side_by_side_share_their_loads(%x: tensor<1x9x9x16xf32>) -> tensor<1x8x8x16xf32> {
  %y = graph.max_pool %x {window = array<i64: 2, 2>, channels_last = true} : (tensor<1x9x9x16xf32>) -> tensor<1x8x8x16xf32>
  return %y : tensor<1x8x8x16xf32>
}

// CHECK-LABEL: @long_columns_are_summed_in_blocks
// CHECK: #exec.vectors<lanes = 32, run = 256,
// CHECK: graph.reduce_sum {{.*}} exec.terms = #exec.terms<run = {{.*}} restart = 64>
func.func @long_columns_are_summed_in_blocks(%x: tensor<9000x256xf32>) -> tensor<256xf32> {
  %y = graph.reduce_sum %x {axes = array<i64: 0>} : (tensor<9000x256xf32>) -> tensor<256xf32>
  return %y : tensor<256xf32>
}

// CHECK-LABEL: @each_piece_has_a_nest
// CHECK: nests = [#exec.vectors<{{[^>]*}}>, #exec.vectors<{{[^>]*}}>]
// CHECK: nests = [#exec.own]
func.func @each_piece_has_a_nest(%x: !m) -> tensor<128x64xf32> {
  %c = graph.concat %x, %x : (!m, !m) -> tensor<128x64xf32>
  %y = graph.cumsum %c : (tensor<128x64xf32>) -> tensor<128x64xf32>
  return %y : tensor<128x64xf32>
}

// CHECK-LABEL: @few_items_are_inserted_and_many_sorted_by_digits
// CHECK: #exec.sort<lanes = 8, capacity = 65, across = true>
// CHECK: #exec.sort<lanes = 8, capacity = 11>
// CHECK: #exec.sort<lanes = 8, capacity = 300, radix = true>
func.func @few_items_are_inserted_and_many_sorted_by_digits(%m: !m, %x: tensor<9000xf32>)
    -> (tensor<64x64xi64>, tensor<10xi64>, tensor<100xi64>) {
  %rows = graph.argsort %m : (!m) -> tensor<64x64xi64>
  %up = graph.argsort %x : (tensor<9000xf32>) -> tensor<9000xi64>
  %few = graph.slice %up {starts = array<i64: 0>, shape = array<i64: 10>} : (tensor<9000xi64>) -> tensor<10xi64>
  %down = graph.argsort %x {descending = true} : (tensor<9000xf32>) -> tensor<9000xi64>
  %many = graph.slice %down {starts = array<i64: 0>, shape = array<i64: 100>} : (tensor<9000xi64>) -> tensor<100xi64>
  return %rows, %few, %many : tensor<64x64xi64>, tensor<10xi64>, tensor<100xi64>
}

//--- errors.mlir
!v = tensor<1x100x1xf32>
func.func @sort_capacity(%x: !v) {
  // expected-error @+1 {{has a nest that has no room for the items of its sort}}
  %y = exec.kernel %x {schedule = #exec.schedule<scratch = 128, nests = [#exec.sort<lanes = 1, capacity = 3>]>} : (!v) -> tensor<1x3x1xi64> {
  ^bb0(%a: !v):
    %s = exec.sort %a : (!v) -> tensor<1x3x1xi64>
    graph.yield %s : tensor<1x3x1xi64>
  }
  return
}

// -----

!v = tensor<1x100x1xf32>
func.func @sort_scratch(%x: !v) {
  // expected-error @+1 {{has a nest that sorts outside its scratch memory}}
  %y = exec.kernel %x {schedule = #exec.schedule<scratch = 64, nests = [#exec.sort<lanes = 1, capacity = 4>]>} : (!v) -> tensor<1x3x1xi64> {
  ^bb0(%a: !v):
    %s = exec.sort %a : (!v) -> tensor<1x3x1xi64>
    graph.yield %s : tensor<1x3x1xi64>
  }
  return
}

// -----

func.func @sort_count(%x: tensor<1x2x1xf32>) {
  // expected-error @+1 {{expects to give some i64 positions of each line}}
  %s = exec.sort %x : (tensor<1x2x1xf32>) -> tensor<1x3x1xi64>
  return
}

// -----

!v = tensor<10xf32>
func.func @runs(%x: !v) {
  // expected-error @+1 {{has a nest that does not divide its piece into lines of runs}}
  %y = exec.kernel %x {schedule = #exec.schedule<nests = [#exec.vectors<lanes = 1, run = 3, length = 8>]>} : (!v) -> !v {
  ^bb0(%a: !v):
    %n = graph.neg %a : (!v) -> !v
    graph.yield %n : !v
  }
  return
}

// -----

!v = tensor<10xf32>
func.func @kind(%x: !v) {
  // expected-error @+1 {{has a nest that is not the kind that the kernel's ops need}}
  %y = exec.kernel %x {schedule = #exec.schedule<nests = [#exec.vectors<lanes = 1, run = 10, length = 8>]>} : (!v) -> !v {
  ^bb0(%a: !v):
    %n = graph.cumsum %a : (!v) -> !v
    graph.yield %n : !v
  }
  return
}

// -----

!v = tensor<10xf32>
func.func @pieces(%x: !v) {
  // expected-error @+1 {{expects a nest for each piece of its result}}
  %y = exec.kernel %x {schedule = #exec.schedule<nests = [#exec.own, #exec.own]>} : (!v) -> !v {
  ^bb0(%a: !v):
    %n = graph.cumsum %a : (!v) -> !v
    graph.yield %n : !v
  }
  return
}

// -----

!rows = tensor<2x16x1xf32>
func.func @scratch(%x: !rows) {
  // expected-error @+1 {{has a nest that keeps a row outside its scratch memory}}
  %y = exec.kernel %x {row = 16, schedule = #exec.schedule<scratch = 64, nests = [#exec.rows<count = 2, passes = [
      #exec.pass<reduction = 1, lanes = 1, terms = <run = 16>, kept = [0], offsets = [4]>]>]>} : (!rows) -> tensor<2x1xf32> {
  ^bb0(%a: !rows):
    %e = graph.exp %a : (!rows) -> !rows
    %s = graph.reduce_sum %e {axes = array<i64: 1>} : (!rows) -> tensor<2x1xf32>
    graph.yield %s : tensor<2x1xf32>
  }
  return
}

// -----

!m = tensor<1x8x8xf32>
!codes = tensor<1x4x8xui8>
!each = tensor<1x2x8xf32>
func.func @blocks_shorter_than_a_word(%x: !m, %w: !codes, %s: !each) {
  // expected-error @+1 {{expects blocks that fit its operands}}
  %y = exec.matmul %x, %w, %s, %s {accumulator = f32, nibbles} : (!m, !codes, !each, !each) -> !m
  return
}

// -----

!m = tensor<1x8x4xf32>
!panels = tensor<1x1x4x4xf32>
func.func @groups_of_floats(%x: !m, %w: !panels) {
  // expected-error @+1 {{has a nest that cannot multiply the groups of rows as words of 32 bits}}
  %y = exec.kernel %x, %w {schedule = #exec.schedule<vectorBytes = 16, nests = [
      #exec.tiles<lanes = 4, rows = 2, columns = 4, line = 8, terms = <run = 2>, depth = 2, block = 1>]>} : (!m, !panels) -> !m {
  ^bb0(%a: !m, %b: !panels):
    %p = exec.matmul %a, %b {accumulator = f32, panels = #exec.panels<width = 4, group = 2>} : (!m, !panels) -> !m
    graph.yield %p : !m
  }
  return
}

// -----

!m = tensor<1x8x8xf32>
!panels = tensor<1x2x8x4xf32>
func.func @panels(%x: !m, %w: !panels) {
  // expected-error @+1 {{has a nest that has tiles whose vectors would straddle two panels}}
  %y = exec.kernel %x, %w {schedule = #exec.schedule<vectorBytes = 16, nests = [
      #exec.tiles<lanes = 4, rows = 2, columns = 6, line = 8, terms = <run = 8>, block = 1>]>} : (!m, !panels) -> !m {
  ^bb0(%a: !m, %b: !panels):
    %p = exec.matmul %a, %b {accumulator = f32, panels = #exec.panels<width = 4>} : (!m, !panels) -> !m
    graph.yield %p : !m
  }
  return
}

// -----

!m = tensor<1x8x8xf32>
func.func @layout(%x: !m, %w: tensor<1x3x8x4xf32>) {
  // expected-error @+1 {{expects a right operand of [1,2,8,4]}}
  %p = exec.matmul %x, %w {accumulator = f32, panels = #exec.panels<width = 4>} : (!m, tensor<1x3x8x4xf32>) -> !m
  return
}

// -----

!words = tensor<3x2xui32>
!trees = tensor<1x1x2xi32>
!leaves = tensor<2x1xf32>
!sums = tensor<3x1xf64>
func.func @walks(%words: !words, %trees: !trees, %leaves: !leaves) {
  // expected-error @+1 {{has a nest that does not divide a block of rows into lanes}}
  %y = exec.kernel %words, %trees, %leaves {schedule = #exec.schedule<nests = [
      #exec.walks<lanes = 8, block = 12>]>} : (!words, !trees, !leaves) -> !sums {
  ^bb0(%w: !words, %t: !trees, %l: !leaves):
    %s = exec.walk_trees %w, %w, %t, %l {reduction = "add", steps = 2} : (!words, !words, !trees, !leaves) -> !sums
    graph.yield %s : !sums
  }
  return
}
