//===- gcomp-onnx-ops.cpp - Prints the op table of docs/onnx.md -----------===//

#include "gcomp/Import/ONNX/ONNXImporter.h"

int main() { gcomp::printONNXOpTable(llvm::outs()); }
