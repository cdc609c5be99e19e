// RUN: gcomp-opt %s --reduce-precision=precision=bf16 | FileCheck %s --check-prefix=BF16
// RUN: gcomp-opt %s --reduce-precision=precision=int8 | FileCheck %s --check-prefix=INT8
// RUN: gcomp-opt %s --reduce-precision=precision=int4 | FileCheck %s --check-prefix=INT4

// BF16: graph.constant {{.*}} tensor<16x64xbf16>
// BF16: graph.matmul %arg0
// INT8: graph.constant {{.*}} tensor<16x1x64xi8>
// INT8: graph.reduce_max {{.*}} -> tensor<3x1xf32>
// INT4: graph.constant {{.*}} tensor<16x2x32xi8>
// INT4: graph.reduce_max {{.*}} -> tensor<3x2x1xf32>
func.func @main(%x: tensor<3x64xf32>) -> tensor<3x16xf32> {
  %w = graph.constant dense<0.3> : tensor<64x16xf32>
  %y = graph.matmul %x, %w : (tensor<3x64xf32>, tensor<64x16xf32>) -> tensor<3x16xf32>
  return %y : tensor<3x16xf32>
}
