module {
  func.func @main(%arg0: tensor<3xf32> {graph.name = "x"}, %arg1: tensor<3xf32> {graph.name = "y"}, %arg2: tensor<3xf32> {graph.name = "u"}, %arg3: tensor<3xi32> {graph.name = "i"}, %arg4: tensor<3xi32> {graph.name = "j"}) -> (tensor<3xf32> {graph.name = "abs"}, tensor<3xf32> {graph.name = "asinh"}, tensor<3xf32> {graph.name = "atan"}, tensor<3xf32> {graph.name = "ceil"}, tensor<3xf32> {graph.name = "cos"}, tensor<3xf32> {graph.name = "cosh"}, tensor<3xf32> {graph.name = "erf"}, tensor<3xf32> {graph.name = "exp"}, tensor<3xf32> {graph.name = "expm1"}, tensor<3xf32> {graph.name = "floor"}, tensor<3xf32> {graph.name = "neg"}, tensor<3xf32> {graph.name = "relu"}, tensor<3xf32> {graph.name = "round"}, tensor<3xf32> {graph.name = "sigmoid"}, tensor<3xf32> {graph.name = "sin"}, tensor<3xf32> {graph.name = "sinh"}, tensor<3xf32> {graph.name = "tan"}, tensor<3xf32> {graph.name = "tanh"}, tensor<3xf32> {graph.name = "acos"}, tensor<3xf32> {graph.name = "asin"}, tensor<3xf32> {graph.name = "atanh"}, tensor<3xf32> {graph.name = "log1p"}, tensor<3xf32> {graph.name = "acosh"}, tensor<3xf32> {graph.name = "log"}, tensor<3xf32> {graph.name = "sqrt"}, tensor<3xf32> {graph.name = "add"}, tensor<3xf32> {graph.name = "sub"}, tensor<3xf32> {graph.name = "mul"}, tensor<3xf32> {graph.name = "div"}, tensor<3xf32> {graph.name = "max"}, tensor<3xf32> {graph.name = "min"}, tensor<3xi1> {graph.name = "eq"}, tensor<3xi1> {graph.name = "ne"}, tensor<3xi1> {graph.name = "lt"}, tensor<3xi1> {graph.name = "le"}, tensor<3xi1> {graph.name = "gt"}, tensor<3xi1> {graph.name = "ge"}, tensor<3xf32> {graph.name = "pow"}, tensor<3xf32> {graph.name = "select"}, tensor<3xi32> {graph.name = "not"}, tensor<3xi32> {graph.name = "and"}, tensor<3xi32> {graph.name = "or"}, tensor<3xi32> {graph.name = "xor"}, tensor<3xi32> {graph.name = "rem"}, tensor<3xi32> {graph.name = "shift_left"}, tensor<3xi32> {graph.name = "shift_right"}, tensor<3xi32> {graph.name = "quotient"}, tensor<3xi8> {graph.name = "cast"}, tensor<3xui32> {graph.name = "bitcast"}) {
    %0 = graph.abs %arg0 {graph.outputs = ["abs"]} : (tensor<3xf32>) -> tensor<3xf32>
    %1 = graph.asinh %arg0 {graph.outputs = ["asinh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %2 = graph.atan %arg0 {graph.outputs = ["atan"]} : (tensor<3xf32>) -> tensor<3xf32>
    %3 = graph.ceil %arg0 {graph.outputs = ["ceil"]} : (tensor<3xf32>) -> tensor<3xf32>
    %4 = graph.cos %arg0 {graph.outputs = ["cos"]} : (tensor<3xf32>) -> tensor<3xf32>
    %5 = graph.cosh %arg0 {graph.outputs = ["cosh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %6 = graph.erf %arg0 {graph.outputs = ["erf"]} : (tensor<3xf32>) -> tensor<3xf32>
    %7 = graph.exp %arg0 {graph.outputs = ["exp"]} : (tensor<3xf32>) -> tensor<3xf32>
    %8 = graph.expm1 %arg0 {graph.outputs = ["expm1"]} : (tensor<3xf32>) -> tensor<3xf32>
    %9 = graph.floor %arg0 {graph.outputs = ["floor"]} : (tensor<3xf32>) -> tensor<3xf32>
    %10 = graph.neg %arg0 {graph.outputs = ["neg"]} : (tensor<3xf32>) -> tensor<3xf32>
    %11 = graph.relu %arg0 {graph.outputs = ["relu"]} : (tensor<3xf32>) -> tensor<3xf32>
    %12 = graph.round %arg0 {graph.outputs = ["round"]} : (tensor<3xf32>) -> tensor<3xf32>
    %13 = graph.sigmoid %arg0 {graph.outputs = ["sigmoid"]} : (tensor<3xf32>) -> tensor<3xf32>
    %14 = graph.sin %arg0 {graph.outputs = ["sin"]} : (tensor<3xf32>) -> tensor<3xf32>
    %15 = graph.sinh %arg0 {graph.outputs = ["sinh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %16 = graph.tan %arg0 {graph.outputs = ["tan"]} : (tensor<3xf32>) -> tensor<3xf32>
    %17 = graph.tanh %arg0 {graph.outputs = ["tanh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %18 = graph.acos %arg2 {graph.outputs = ["acos"]} : (tensor<3xf32>) -> tensor<3xf32>
    %19 = graph.asin %arg2 {graph.outputs = ["asin"]} : (tensor<3xf32>) -> tensor<3xf32>
    %20 = graph.atanh %arg2 {graph.outputs = ["atanh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %21 = graph.log1p %arg2 {graph.outputs = ["log1p"]} : (tensor<3xf32>) -> tensor<3xf32>
    %22 = graph.acosh %arg1 {graph.outputs = ["acosh"]} : (tensor<3xf32>) -> tensor<3xf32>
    %23 = graph.log %arg1 {graph.outputs = ["log"]} : (tensor<3xf32>) -> tensor<3xf32>
    %24 = graph.sqrt %arg1 {graph.outputs = ["sqrt"]} : (tensor<3xf32>) -> tensor<3xf32>
    %25 = graph.add %arg0, %arg1 {graph.outputs = ["add"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %26 = graph.sub %arg0, %arg1 {graph.outputs = ["sub"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %27 = graph.mul %arg0, %arg1 {graph.outputs = ["mul"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %28 = graph.div %arg0, %arg1 {graph.outputs = ["div"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %29 = graph.max %arg0, %arg1 {graph.outputs = ["max"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %30 = graph.min %arg0, %arg1 {graph.outputs = ["min"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %31 = graph.eq %arg0, %arg1 {graph.outputs = ["eq"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %32 = graph.ne %arg0, %arg1 {graph.outputs = ["ne"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %33 = graph.lt %arg0, %arg1 {graph.outputs = ["lt"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %34 = graph.le %arg0, %arg1 {graph.outputs = ["le"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %35 = graph.gt %arg0, %arg1 {graph.outputs = ["gt"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %36 = graph.ge %arg0, %arg1 {graph.outputs = ["ge"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %37 = graph.pow %arg1, %arg0 {graph.outputs = ["pow"]} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %38 = graph.select %33, %arg1, %arg2 {graph.outputs = ["select"]} : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %39 = graph.not %arg3 {graph.outputs = ["not"]} : (tensor<3xi32>) -> tensor<3xi32>
    %40 = graph.and %arg3, %arg4 {graph.outputs = ["and"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %41 = graph.or %arg3, %arg4 {graph.outputs = ["or"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %42 = graph.xor %arg3, %arg4 {graph.outputs = ["xor"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %43 = graph.rem %arg3, %arg4 {graph.outputs = ["rem"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %44 = graph.shift_left %arg3, %arg4 {graph.outputs = ["shift_left"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %45 = graph.shift_right %arg3, %arg4 {graph.outputs = ["shift_right"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %46 = graph.div %arg3, %arg4 {graph.outputs = ["quotient"]} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %47 = graph.cast %arg0 {graph.outputs = ["cast"], to = i8} : (tensor<3xf32>) -> tensor<3xi8>
    %48 = graph.bitcast %arg0 {graph.outputs = ["bitcast"], to = ui32} : (tensor<3xf32>) -> tensor<3xui32>
    return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xi1>, tensor<3xf32>, tensor<3xf32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi8>, tensor<3xui32>
  }
}
