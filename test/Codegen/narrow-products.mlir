// RUN: gcomp-opt %s --form-views --narrow-products=machine=sse2 --pack-weights=machine=sse2 | FileCheck %s
// RUN: gcomp-opt %s --form-views --narrow-products=machine=neon | FileCheck %s --check-prefix=NEON
// NEON-NOT: xi16>

!bytes = tensor<5x2xui8>
!x = tensor<5x2xi32>
!w = tensor<2x4xi32>
!y = tensor<5x4xi32>

// CHECK-LABEL: @bytes_less_a_zero_point
// CHECK: graph.constant dense<{{\[+}}1, 5, 2, 6], [3, 7, 4, -8{{\]+}}> : tensor<1x1x2x4xi16>
// CHECK: exec.matmul {{.*}} {accumulator = i32, panels = #exec.panels<width = 4, group = 2>}
// CHECK-SAME: (tensor<1x5x2xi16>, tensor<1x1x2x4xi16>) -> tensor<1x5x4xi32>
func.func @bytes_less_a_zero_point(%bytes: !bytes) -> !y {
  %x = graph.cast %bytes {to = i32} : (!bytes) -> !x
  %zero = graph.constant dense<128> : tensor<i32>
  %centred = graph.sub %x, %zero : (!x, tensor<i32>) -> !x
  %w = graph.constant dense<[[1, 2, 3, 4], [5, 6, 7, -8]]> : !w
  %y = graph.matmul %centred, %w : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @what_may_not_fit_stays_wide
// CHECK-NOT: xi16>
func.func @what_may_not_fit_stays_wide(%bytes: !bytes, %any: !x) -> (!y, !y) {
  %x = graph.cast %bytes {to = i32} : (!bytes) -> !x
  %w = graph.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : !w
  %large = graph.constant dense<[[1, 2, 3, 4], [5, 6, 7, 32768]]> : !w
  %y = graph.matmul %any, %w : (!x, !w) -> !y
  %z = graph.matmul %x, %large : (!x, !w) -> !y
  return %y, %z : !y, !y
}
