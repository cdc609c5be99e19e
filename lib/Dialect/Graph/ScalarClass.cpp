//===- ScalarClass.cpp - The kinds of scalar function ---------------------===//

#include "gcomp/Dialect/Graph/ScalarClass.h"

namespace gcomp::graph {

ScalarClass classOf(ScalarOp op) {
  using enum ScalarOp;
  // Without a default, a new op does not compile until it is listed.
  switch (op) {
  case Add:
  case Sub:
  case Mul:
  case Div:
  case Rem:
  case Pow:
  case Neg:
  case Abs:
  case Relu:
    return ScalarClass::Arithmetic;
  case Max:
  case Min:
    return ScalarClass::Extreme;
  case Eq:
  case Ne:
  case Lt:
  case Le:
  case Gt:
  case Ge:
    return ScalarClass::Comparison;
  case And:
  case Or:
  case Xor:
  case Not:
    return ScalarClass::Logic;
  case ShiftLeft:
  case ShiftRight:
    return ScalarClass::Shift;
  case Floor:
  case Ceil:
  case Round:
  case Sqrt:
    return ScalarClass::Rounded;
  case Exp:
  case Expm1:
  case Log:
  case Log1p:
  case Tanh:
  case Sigmoid:
  case Erf:
  case Sin:
  case Cos:
  case Tan:
  case Asin:
  case Acos:
  case Atan:
  case Sinh:
  case Cosh:
  case Asinh:
  case Acosh:
  case Atanh:
    return ScalarClass::Elementary;
  case Select:
    return ScalarClass::Selection;
  case Cast:
  case Bitcast:
    return ScalarClass::Conversion;
  }
  llvm_unreachable("not a scalar op");
}

} // namespace gcomp::graph
