// RUN: gcomp-opt %s --merge-products=machine=sse2 | FileCheck %s

!x = tensor<5x2xi32>
!narrow = tensor<2x1xi32>
!head = tensor<5x1xi32>

// CHECK-LABEL: @weights_and_biases_are_joined
// CHECK-NEXT: %[[W:.*]] = graph.constant dense<{{\[\[}}1, 3], [2, 4]]>
// CHECK-NEXT: %[[P:.*]] = graph.matmul %arg0, %[[W]]
// CHECK-NEXT: %[[B:.*]] = graph.constant dense<[7, 8]>
// CHECK-NEXT: %[[Y:.*]] = graph.add %[[P]], %[[B]]
// CHECK-COUNT-2: graph.slice %[[Y]]
// CHECK-NOT: graph.matmul %arg0
func.func @weights_and_biases_are_joined(%x: !x) -> !head {
  %v = graph.constant dense<[[1], [2]]> : !narrow
  %p = graph.matmul %x, %v : (!x, !narrow) -> !head
  %seven = graph.constant dense<7> : tensor<i32>
  %a = graph.add %p, %seven : (!head, tensor<i32>) -> !head
  %w = graph.constant dense<[[3], [4]]> : !narrow
  %q = graph.matmul %x, %w : (!x, !narrow) -> !head
  %eight = graph.constant dense<8> : tensor<1xi32>
  %b = graph.add %q, %eight : (!head, tensor<1xi32>) -> !head
  %at = graph.transpose %a : (!head) -> tensor<1x5xi32>
  %square = graph.matmul %b, %at : (!head, tensor<1x5xi32>) -> tensor<5x5xi32>
  %y = graph.matmul %square, %a : (tensor<5x5xi32>, !head) -> !head
  return %y : !head
}

!wide = tensor<2x4xi32>
!y = tensor<5x4xi32>

// Both fill their vectors, and one would lose its epilogue.
// CHECK-LABEL: @a_gate_stays_apart
// CHECK-COUNT-2: graph.matmul
func.func @a_gate_stays_apart(%x: !x) -> !y {
  %v = graph.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : !wide
  %w = graph.constant dense<[[8, 7, 6, 5], [4, 3, 2, 1]]> : !wide
  %p = graph.matmul %x, %v : (!x, !wide) -> !y
  %q = graph.matmul %x, %w : (!x, !wide) -> !y
  %y = graph.mul %p, %q : (!y, !y) -> !y
  return %y : !y
}
