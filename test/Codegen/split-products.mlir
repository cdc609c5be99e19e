// RUN: gcomp-opt %s --form-views --split-products=machine=avx2 | FileCheck %s

// CHECK-LABEL: @blocks_become_a_batch
// CHECK: exec.matmul {{.*}} (tensor<200x64x500xf32>, tensor<200x500x64xf32>)
// CHECK: graph.reduce_sum
// CHECK-NOT: exec.matmul
func.func @blocks_become_a_batch(%a: tensor<64x100000xf32>, %b: tensor<100000x64xf32>) -> tensor<64x64xf32> {
  %y = graph.matmul %a, %b : (tensor<64x100000xf32>, tensor<100000x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// CHECK-LABEL: @a_prime_depth_leaves_a_rest
// CHECK: exec.matmul {{.*}} (tensor<195x64x512xf32>, tensor<195x512x64xf32>)
// CHECK: exec.matmul {{.*}} (tensor<1x64x163xf32>, tensor<1x163x64xf32>)
// CHECK: graph.add
func.func @a_prime_depth_leaves_a_rest(%a: tensor<64x100003xf32>, %b: tensor<100003x64xf32>) -> tensor<64x64xf32> {
  %y = graph.matmul %a, %b : (tensor<64x100003xf32>, tensor<100003x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// CHECK-LABEL: @one_tile_reads_each_panel_once_anyway
// CHECK-NOT: graph.reduce_sum
func.func @one_tile_reads_each_panel_once_anyway(%a: tensor<4x100000xf32>, %b: tensor<100000x64xf32>) -> tensor<4x64xf32> {
  %y = graph.matmul %a, %b : (tensor<4x100000xf32>, tensor<100000x64xf32>) -> tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}
