//===- ElementwiseOps.td - Ops that apply a scalar function -*- tablegen -*-==//

#ifndef GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_TD
#define GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_TD

include "gcomp/Dialect/Graph/GraphBase.td"

// The record `Graph_<X>Op` computes `ScalarOp::<X>`.
class Graph_ElementwiseOp<string mnemonic, string text, string to = "{}">
    : Graph_TensorOp<mnemonic, "Elementwise", text,
                     [Graph_ElementwiseOpInterface]> {
  defvar kind = "ScalarOp::" # !substr(NAME, 6, !sub(!size(NAME), 8));
  let extraClassDeclaration =
      "static ScalarOp getScalarOp() { return " # kind # "; }";
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *, std::optional<::mlir::Location> loc,
        Adaptor op, ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      return inferElementwise({loc, getOperationName(), types}, getScalarOp(),
                              op.getOperands(), }] # to # [{);
    }
  }];
}

class Graph_UnaryOp<string mnemonic, string text>
    : Graph_ElementwiseOp<mnemonic, text> {
  let arguments = (ins Graph_Tensor:$x);
}

class Graph_BinaryOp<string mnemonic, string text>
    : Graph_ElementwiseOp<mnemonic, text> {
  let arguments = (ins Graph_Tensor:$a, Graph_Tensor:$b);
}

class Graph_ConversionOp<string mnemonic, string text>
    : Graph_ElementwiseOp<mnemonic, text, "op.getTo()"> {
  let arguments = (ins Graph_Tensor:$x, TypeAttr:$to);
}

def Graph_AddOp : Graph_BinaryOp<"add", "a + b; integers wrap">;
def Graph_SubOp : Graph_BinaryOp<"sub", "a - b; integers wrap">;
def Graph_MulOp : Graph_BinaryOp<"mul", "a * b; integers wrap">;
def Graph_DivOp : Graph_BinaryOp<"div", "a / b"> {
  let description = [{
    Integer division truncates. It fails at run time when `b` is 0, and the
    lowest value divided by -1 wraps to itself.
  }];
}
def Graph_RemOp : Graph_BinaryOp<"rem", "remainder with the sign of a"> {
  let description = [{
    C's `%` and `fmod`. For integers it fails at run time when `b` is 0.
  }];
}
def Graph_PowOp : Graph_BinaryOp<"pow", "a to the power b"> {
  let description = [{
    Integers wrap. A negative integer exponent gives 0, unless `a` is 1 or -1.
  }];
}
def Graph_MaxOp : Graph_BinaryOp<"max", "the larger; NaN if either is">;
def Graph_MinOp : Graph_BinaryOp<"min", "the smaller; NaN if either is">;

def Graph_EqOp : Graph_BinaryOp<"eq", "a == b">;
def Graph_NeOp : Graph_BinaryOp<"ne", "a != b; true if either is NaN">;
def Graph_LtOp : Graph_BinaryOp<"lt", "a < b">;
def Graph_LeOp : Graph_BinaryOp<"le", "a <= b">;
def Graph_GtOp : Graph_BinaryOp<"gt", "a > b">;
def Graph_GeOp : Graph_BinaryOp<"ge", "a >= b">;

def Graph_AndOp : Graph_BinaryOp<"and", "logical or bitwise and">;
def Graph_OrOp : Graph_BinaryOp<"or", "logical or bitwise or">;
def Graph_XorOp : Graph_BinaryOp<"xor", "logical or bitwise exclusive or">;
def Graph_NotOp : Graph_UnaryOp<"not", "logical or bitwise complement">;
def Graph_ShiftLeftOp : Graph_BinaryOp<"shift_left", "a << b"> {
  let description = [{
    `b` is read as unsigned. A shift by the width or more gives 0.
  }];
}
def Graph_ShiftRightOp : Graph_BinaryOp<"shift_right", "a >> b"> {
  let description = [{
    Signed types keep their sign. `b` is read as unsigned, and a shift by the
    width or more gives 0, or -1 for a negative `a`.
  }];
}

def Graph_NegOp : Graph_UnaryOp<"neg", "-x; integers wrap">;
def Graph_AbsOp : Graph_UnaryOp<"abs", "magnitude; integers wrap">;
def Graph_ReluOp : Graph_UnaryOp<"relu", "max(x, 0); NaN stays">;
def Graph_FloorOp : Graph_UnaryOp<"floor", "round down">;
def Graph_CeilOp : Graph_UnaryOp<"ceil", "round up">;
def Graph_RoundOp : Graph_UnaryOp<"round", "round to nearest, ties to even">;
def Graph_SqrtOp : Graph_UnaryOp<"sqrt", "square root">;
def Graph_ExpOp : Graph_UnaryOp<"exp", "e to the power x">;
def Graph_Expm1Op : Graph_UnaryOp<"expm1", "exp(x) - 1, accurate near 0">;
def Graph_LogOp : Graph_UnaryOp<"log", "natural logarithm">;
def Graph_Log1pOp : Graph_UnaryOp<"log1p", "log(1 + x), accurate near 0">;
def Graph_TanhOp : Graph_UnaryOp<"tanh", "hyperbolic tangent">;
def Graph_SigmoidOp : Graph_UnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def Graph_ErfOp : Graph_UnaryOp<"erf", "error function">;
def Graph_SinOp : Graph_UnaryOp<"sin", "sine">;
def Graph_CosOp : Graph_UnaryOp<"cos", "cosine">;
def Graph_TanOp : Graph_UnaryOp<"tan", "tangent">;
def Graph_AsinOp : Graph_UnaryOp<"asin", "inverse sine">;
def Graph_AcosOp : Graph_UnaryOp<"acos", "inverse cosine">;
def Graph_AtanOp : Graph_UnaryOp<"atan", "inverse tangent">;
def Graph_SinhOp : Graph_UnaryOp<"sinh", "hyperbolic sine">;
def Graph_CoshOp : Graph_UnaryOp<"cosh", "hyperbolic cosine">;
def Graph_AsinhOp : Graph_UnaryOp<"asinh", "inverse hyperbolic sine">;
def Graph_AcoshOp : Graph_UnaryOp<"acosh", "inverse hyperbolic cosine">;
def Graph_AtanhOp : Graph_UnaryOp<"atanh", "inverse hyperbolic tangent">;

def Graph_SelectOp : Graph_ElementwiseOp<"select", "cond ? a : b"> {
  let arguments = (ins Graph_Tensor:$cond, Graph_Tensor:$a, Graph_Tensor:$b);
}

def Graph_CastOp : Graph_ConversionOp<"cast", "convert to element type `to`"> {
  let description = [{
    To a float: rounds to nearest, ties to even. From a float to an integer:
    truncates and saturates, and NaN gives 0. Between integers: wraps. To
    `bool`: true unless the value is 0.
  }];
}

def Graph_BitcastOp
    : Graph_ConversionOp<"bitcast", "the same bits as element type `to`"> {
  let description = [{ Both types have one width, and neither is `bool`. }];
}

#endif // GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_TD
