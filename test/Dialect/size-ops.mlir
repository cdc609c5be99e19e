// RUN: gcomp-opt %s --split-input-file --verify-diagnostics

func.func @axis(%x: tensor<4xf32>, %n: tensor<i64>) {
  // expected-error @below {{expects an axis of its operand}}
  %0 = exec.mask %x, %n {axis = 1} : (tensor<4xf32>, tensor<i64>) -> tensor<4xf32>
  return
}

// -----

func.func @fill(%x: tensor<4xf32>, %n: tensor<i64>) {
  // expected-error @below {{expects one element to fill with}}
  %0 = exec.mask %x, %n, %n {axis = 0} : (tensor<4xf32>, tensor<i64>, tensor<i64>) -> tensor<4xf32>
  return
}

// -----

func.func @counts(%x: tensor<4x4xf32>, %n: tensor<i64>) {
  // expected-error @below {{expects a count for each axis}}
  %0 = exec.compact %x, %n : (tensor<4x4xf32>, tensor<i64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @ranks(%x: tensor<4xf32>, %y: tensor<2x2xf32>, %n: tensor<i64>) {
  // expected-error @below {{expects tensors of one rank and element type}}
  %0 = exec.write_block %x, %y, %n, %n : (tensor<4xf32>, tensor<2x2xf32>, tensor<i64>, tensor<i64>) -> tensor<4xf32>
  return
}

// -----

func.func @shape(%x: tensor<4xf32>, %n: tensor<i64>) {
  // expected-error @below {{expects a result of its shape}}
  %0 = exec.read_block %x, %n, %n {shape = array<i64: 2>} : (tensor<4xf32>, tensor<i64>, tensor<i64>) -> tensor<3xf32>
  return
}

// -----

func.func @stop(%x: tensor<4xf32>, %n: tensor<i64>) -> tensor<4xf32> {
  // expected-error @below {{expects to be the left operand of one product}}
  %0 = exec.stop %x, %n {stride = 1} : (tensor<4xf32>, tensor<i64>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
