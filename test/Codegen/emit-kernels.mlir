// RUN: split-file %s %t
// DEFINE: %{schedule} = machine=sse2
// DEFINE: %{plan} = --form-views --fusion --schedule-kernels=%{schedule} --plan-memory
// RUN: gcomp-opt %t/entries.mlir %{plan} --emit-kernels | FileCheck %t/entries.mlir \
// RUN:   --implicit-check-not='{{graph\.|func\.func|exec\.kernel|tensor<[0-9x]*f32>\)}}'
// REDEFINE: %{schedule} = machine=avx2
// RUN: gcomp-opt %t/exp.mlir %{plan} --emit-kernels=machine=avx2 | FileCheck %t/exp.mlir --check-prefix=AVX2
// REDEFINE: %{schedule} = machine=avx512
// RUN: gcomp-opt %t/exp.mlir %{plan} --emit-kernels=machine=avx512 | FileCheck %t/exp.mlir --check-prefix=AVX512
// REDEFINE: %{schedule} = optimize=false
// RUN: gcomp-opt %t/exp.mlir %{plan} --emit-kernels=optimize=false \
// RUN:   | FileCheck %t/exp.mlir --check-prefix=PLAIN --implicit-check-not='vector<'
// RUN: gcomp-opt %t/exp.mlir %{plan} --emit-kernels=trace | FileCheck %t/exp.mlir --check-prefix=TRACE
// RUN: not gcomp-opt %t/exp.mlir --emit-kernels 2>&1 | FileCheck %t/exp.mlir --check-prefix=UNPLANNED
// RUN: not gcomp-opt %t/exp.mlir --fusion --plan-memory --emit-kernels 2>&1 \
// RUN:   | FileCheck %t/exp.mlir --check-prefix=UNSCHEDULED

//--- entries.mlir
!v = tensor<64xf32>
!large = tensor<4000000xf32>

// CHECK: asserts = ["too small"]

// CHECK-LABEL: llvm.func @entry.equal_kernels_share_their_code
// CHECK: llvm.call @[[SCAN:cumsum_[0-9]+]](
// CHECK: llvm.call @[[SCAN]](
// CHECK: llvm.func internal @[[SCAN]](%arg0: !llvm.ptr {llvm.noalias}, %arg1: !llvm.ptr {llvm.noalias}, %arg2: !llvm.ptr {llvm.noalias}, %arg3: i32, %arg4: i32) -> i32
// CHECK: scf.for
// CHECK-NOT: llvm.func internal
func.func @equal_kernels_share_their_code(%x: !v, %z: !v) -> (!v, !v) {
  %a = graph.cumsum %x : (!v) -> !v
  %b = graph.cumsum %z : (!v) -> !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: llvm.func @entry.slices_differ_only_in_their_pointers
// CHECK: llvm.call @[[NEG:neg_[0-9]+]](
// CHECK: llvm.mlir.constant(256 : i64)
// CHECK: llvm.call @[[NEG]](
func.func @slices_differ_only_in_their_pointers(%x: tensor<128xf32>) -> (!v, !v) {
  %low = graph.slice %x {starts = array<i64: 0>, shape = array<i64: 64>} : (tensor<128xf32>) -> !v
  %high = graph.slice %x {starts = array<i64: 64>, shape = array<i64: 64>} : (tensor<128xf32>) -> !v
  %a = graph.neg %low : (!v) -> !v
  %b = graph.neg %high : (!v) -> !v
  return %a, %b : !v, !v
}

// A second pointer to the result's buffer would make `noalias` untrue.
// CHECK-LABEL: llvm.func @entry.an_input_in_place_has_no_pointer
// CHECK: llvm.call @abs_{{.*}} : (!llvm.ptr, !llvm.ptr, i32, i32) -> i32
func.func @an_input_in_place_has_no_pointer(%state: !v) -> (!v {graph.state = 0}) {
  %y = graph.abs %state : (!v) -> !v
  return %y : !v
}

// CHECK-LABEL: llvm.func @entry.much_work_is_launched
// CHECK: %[[TASK:.*]] = llvm.mlir.addressof @tanh_
// CHECK: llvm.call @gcomp.launch(%arg2, %[[TASK]],
func.func @much_work_is_launched(%x: !large) -> !large {
  %y = graph.tanh %x : (!large) -> !large
  return %y : !large
}

// CHECK-LABEL: llvm.func @entry.failures_return_at_once
// CHECK: %[[STATUS:.*]] = llvm.call @div_
// CHECK: llvm.cond_br %{{.*}}, ^{{.*}}, ^[[EXIT:bb[0-9]+]](%[[STATUS]] : i32)
// CHECK: %[[FIRST:.*]] = llvm.mlir.constant(256 : i32)
// CHECK-NEXT: llvm.cond_br %{{.*}}, ^{{.*}}, ^[[EXIT]](%[[FIRST]] : i32)
func.func @failures_return_at_once(%n: tensor<i64>, %ok: tensor<i1>) -> tensor<i64> {
  %y = graph.div %n, %n : (tensor<i64>, tensor<i64>) -> tensor<i64>
  graph.assert %ok {message = "too small"} : tensor<i1>
  return %y : tensor<i64>
}

//--- exp.mlir
// AVX2-NOT: @expf
// AVX2: llvm.load {{.*}} {alignment = 4 : i64} : !llvm.ptr -> vector<16xf32>
// AVX2: llvm.load {{.*}} -> vector<3xf32>
// AVX512: llvm.load {{.*}} -> vector<16xf32>
// AVX512: llvm.intr.masked.load
// PLAIN: llvm.call @expf
// TRACE: llvm.mlir.addressof @[[NAME:name.[0-9]+]]
// TRACE: llvm.call @gcomp.launch
// TRACE: llvm.mlir.global private constant @[[NAME]]("line {{[0-9]+:[0-9]+}} [exp_{{[0-9]+}}]\00")
// UNPLANNED: has not been through plan-memory
// UNSCHEDULED: has not been through schedule-kernels
func.func @main(%x: tensor<99xf32>) -> tensor<99xf32> {
  %y = graph.exp %x : (tensor<99xf32>) -> tensor<99xf32>
  return %y : tensor<99xf32>
}
