// DEFINE: %{lower} = gcomp-opt %s --expand-composites --form-views --fusion
// DEFINE: %{check} = FileCheck %s --implicit-check-not='{{(scf|cf|arith|vector|graph)\.[a-z]+ |unrealized}}'
// RUN: %{lower} --schedule-kernels=machine=sse2 --plan-memory --emit-kernels=machine=sse2 --lower-to-llvm | %{check}
// RUN: %{lower} --schedule-kernels=machine=avx512 --plan-memory --emit-kernels=machine=avx512 --lower-to-llvm | %{check}
// RUN: not gcomp-opt %s --lower-to-llvm 2>&1 | FileCheck %s --check-prefix=EARLY

!m = tensor<19x19xf32>

// The loops, branches, shuffles and lane tests of these kernels all convert.
// CHECK: module attributes {exec.layout
// CHECK: llvm.func @entry.main(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) -> i32
// CHECK-DAG: llvm.cond_br
// CHECK-DAG: llvm.shufflevector
// CHECK-DAG: llvm.intr.fmuladd
// CHECK-DAG: llvm.intr.vector.reduce.or
// EARLY: failed to legalize operation 'func.func'
func.func @main(%x: !m) -> tensor<19x19xi64> {
  %p = graph.matmul %x, %x : (!m, !m) -> !m
  %s = graph.softmax %p : (!m) -> !m
  %w = graph.sin %s : (!m) -> !m
  %y = graph.argsort %w : (!m) -> tensor<19x19xi64>
  return %y : tensor<19x19xi64>
}
