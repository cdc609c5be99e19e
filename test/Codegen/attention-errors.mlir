// RUN: gcomp-opt %s --verify-diagnostics

!q = tensor<1x4x8xf32>
!k = tensor<1x0x8xf32>
!limits = tensor<1x4xi64>
func.func @no_keys(%q: !q, %k: !k, %count: tensor<i64>, %limits: !limits) -> !q {
  // expected-error @below {{expects room for at least one key}}
  %y = exec.attention %q, %k, %k, %count, %limits, %limits {scale = 1.0 : f32, softcap = 0.0 : f32}
      : (!q, !k, !k, tensor<i64>, !limits, !limits) -> !q
  return %y : !q
}
