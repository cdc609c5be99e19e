// RUN: gcomp-opt %s -split-input-file -verify-diagnostics
//
// One function for each rule. A result type is beside the point here.

func.func @mixed_elements(%a: tensor<2xf32>, %b: tensor<2xf64>) {
  // expected-error @+2 {{'add' expects one element type}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.add %a, %b : (tensor<2xf32>, tensor<2xf64>) -> tensor<f32>
  return
}

// -----

func.func @no_broadcast(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+2 {{'mul' expects shapes that broadcast}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.mul %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @arithmetic_on_bool(%a: tensor<i1>, %b: tensor<i1>) {
  // expected-error @+2 {{'add' expects numbers}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.add %a, %b : (tensor<i1>, tensor<i1>) -> tensor<f32>
  return
}

// -----

func.func @logic_on_floats(%a: tensor<f32>) {
  // expected-error @+2 {{'not' expects booleans or integers}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.not %a : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @shift_of_floats(%a: tensor<f32>, %b: tensor<f32>) {
  // expected-error @+2 {{'shift_left' expects integers}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.shift_left %a, %b : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @function_of_integers(%a: tensor<i32>) {
  // expected-error @+2 {{'exp' expects floating-point numbers}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.exp %a : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @select_condition(%a: tensor<i8>, %b: tensor<f32>, %c: tensor<f32>) {
  // expected-error @+2 {{'select' expects a bool condition}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.select %a, %b, %c : (tensor<i8>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @cast_target(%a: tensor<f32>) {
  // expected-error @+2 {{'cast' expects an element type in 'to'}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.cast %a {to = i4} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @bitcast_width(%a: tensor<f32>) {
  // expected-error @+2 {{'bitcast' expects types of one width}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.bitcast %a {to = i64} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @result_too_large(%a: tensor<1000000x1xf32>, %b: tensor<1000000xf32>) {
  // expected-error @+2 {{'add' would have the shape}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.add %a, %b : (tensor<1000000x1xf32>, tensor<1000000xf32>) -> tensor<f32>
  return
}

// -----

func.func @iota_axis() {
  // expected-error @+2 {{'iota' names axis 1 of the shape [2]}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.iota {shape = array<i64: 2>, axis = 1} : () -> tensor<f32>
  return
}

// -----

func.func @reshape_count(%a: tensor<6xf32>) {
  // expected-error @+2 {{'reshape' cannot arrange the 6 elements}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.reshape %a {shape = array<i64: 4, -1>} : (tensor<6xf32>) -> tensor<f32>
  return
}

// -----

func.func @repeated_axis(%a: tensor<2x2xf32>) {
  // expected-error @+2 {{'transpose' names an axis twice}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.transpose %a {perm = array<i64: 1, -1>} : (tensor<2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @short_permutation(%a: tensor<2x2xf32>) {
  // expected-error @+2 {{'transpose' expects 2 entries in 'perm'}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.transpose %a {perm = array<i64: 0>} : (tensor<2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @broadcast_shrinks(%a: tensor<2xf32>) {
  // expected-error @+2 {{'broadcast' cannot repeat f32[2] to [1]}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.broadcast %a {shape = array<i64: 1>} : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @slice_step(%a: tensor<4xf32>) {
  // expected-error @+2 {{'slice' expects no step of 0}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.slice %a {starts = array<i64: 0>, shape = array<i64: 2>, steps = array<i64: 0>} : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @slice_bounds(%a: tensor<4xf32>) {
  // expected-error @+2 {{'slice' reads from 1 to -1}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.slice %a {starts = array<i64: 1>, shape = array<i64: 3>, steps = array<i64: -1>} : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @negative_padding(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+2 {{'pad' expects entries from 0}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.pad %a, %b {low = array<i64: -1>, high = array<i64: 0>} : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @padding_value(%a: tensor<4xf32>, %b: tensor<1xf32>) {
  // expected-error @+2 {{'pad' expects a scalar value}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.pad %a, %b {low = array<i64: 1>, high = array<i64: 0>} : (tensor<4xf32>, tensor<1xf32>) -> tensor<f32>
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @+2 {{'concat' expects at least one input}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.concat : () -> tensor<f32>
  return
}

// -----

func.func @concat_shapes(%a: tensor<1x2xf32>, %b: tensor<1x3xf32>) {
  // expected-error @+2 {{'concat' expects shapes that differ along axis 0 only}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.concat %a, %b : (tensor<1x2xf32>, tensor<1x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @gather_indices(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+2 {{'gather' expects integer indices}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.gather %a, %b : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @scatter_updates(%a: tensor<4xf32>, %b: tensor<2xi64>, %c: tensor<3xf32>) {
  // expected-error @+2 {{'scatter' expects updates of shape [2]}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.scatter %a, %b, %c : (tensor<4xf32>, tensor<2xi64>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @scatter_reduction(%a: tensor<4xf32>, %b: tensor<i64>, %c: tensor<f32>) {
  // expected-error @+2 {{'scatter' expects none, add, mul, max or min}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.scatter %a, %b, %c {reduction = "sum"} : (tensor<4xf32>, tensor<i64>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @start_count(%a: tensor<4xf32>) {
  // expected-error @+2 {{'dynamic_slice' expects one start for each axis}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.dynamic_slice %a {shape = array<i64: 1>} : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @start_type(%a: tensor<4xf32>, %b: tensor<1xi64>) {
  // expected-error @+2 {{'dynamic_slice' expects integer scalars as starts}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.dynamic_slice %a, %b {shape = array<i64: 1>} : (tensor<4xf32>, tensor<1xi64>) -> tensor<f32>
  return
}

// -----

func.func @block_too_large(%a: tensor<4xf32>, %b: tensor<5xf32>, %c: tensor<i64>) {
  // expected-error @+2 {{'dynamic_update_slice' cannot fit a block of [5]}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.dynamic_update_slice %a, %b, %c : (tensor<4xf32>, tensor<5xf32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @axis_range(%a: tensor<4xf32>) {
  // expected-error @+2 {{'reduce_sum' names axis -2, but f32[4] has rank 1}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.reduce_sum %a {axes = array<i64: -2>} : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @matmul_of_scalar(%a: tensor<f32>, %b: tensor<1xf32>) {
  // expected-error @+2 {{'matmul' expects vectors or matrices}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.matmul %a, %b : (tensor<f32>, tensor<1xf32>) -> tensor<f32>
  return
}

// -----

func.func @matmul_depth(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+2 {{'matmul' expects as many columns on the left}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.matmul %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @matmul_batch(%a: tensor<2x1x1xf32>, %b: tensor<3x1x1xf32>) {
  // expected-error @+2 {{'matmul' expects batch sizes that broadcast}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.matmul %a, %b : (tensor<2x1x1xf32>, tensor<3x1x1xf32>) -> tensor<f32>
  return
}

// -----

func.func @conv_rank(%a: tensor<1x1x4xf32>, %b: tensor<1x1x1x1xf32>) {
  // expected-error @+2 {{'conv' expects x and w of one rank}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.conv %a, %b : (tensor<1x1x4xf32>, tensor<1x1x1x1xf32>) -> tensor<f32>
  return
}

// -----

func.func @conv_groups(%a: tensor<1x4x4xf32>, %b: tensor<3x2x1xf32>) {
  // expected-error @+2 {{'conv' cannot split the filter}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.conv %a, %b {groups = 2} : (tensor<1x4x4xf32>, tensor<3x2x1xf32>) -> tensor<f32>
  return
}

// -----

func.func @conv_channels(%a: tensor<1x4x4xf32>, %b: tensor<3x2x1xf32>) {
  // expected-error @+2 {{'conv' expects 2 channels}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.conv %a, %b : (tensor<1x4x4xf32>, tensor<3x2x1xf32>) -> tensor<f32>
  return
}

// -----

func.func @pool_rank(%a: tensor<1x4xf32>) {
  // expected-error @+2 {{'max_pool' expects a batch, channels and at least one spatial}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.max_pool %a {window = array<i64: 1>} : (tensor<1x4xf32>) -> tensor<f32>
  return
}

// -----

func.func @window_too_wide(%a: tensor<1x1x4xf32>) {
  // expected-error @+2 {{'sum_pool' has a window that spans 5}}
  // expected-error @+1 {{failed to infer}}
  %0 = graph.sum_pool %a {window = array<i64: 3>, dilations = array<i64: 2>} : (tensor<1x1x4xf32>) -> tensor<f32>
  return
}
