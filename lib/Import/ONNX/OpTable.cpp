//===- OpTable.cpp - The ONNX ops that gcomp imports ----------------------===//

#include "OpTable.h"

#include "gcomp/Import/ONNX/ONNXImporter.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::StringRef;

namespace gcomp::onnx {

static const std::map<StringRef, const OpEntry *> &getOps() {
  static const auto ops = [] {
    std::map<StringRef, const OpEntry *> byName;
    for (OpFamily family : {getActivationOps(),   getAttentionOps(),
                            getBlockFormatOps(),  getBranchOps(),
                            getConvolutionOps(),  getElementwiseOps(),
                            getFeatureOps(),      getFusedAttentionOps(),
                            getFusedOps(),        getGeneratorOps(),
                            getIndexingOps(),     getLinearAlgebraOps(),
                            getLinearModelOps(),  getLoopOps(),
                            getLossOps(),         getNormalizationOps(),
                            getPackingOps(),      getPoolingOps(),
                            getQuantizationOps(), getRandomOps(),
                            getRecurrentOps(),    getReductionOps(),
                            getResizeOps(),       getSamplingOps(),
                            getSelectionOps(),    getSequenceOps(),
                            getShapeOps(),        getSignalOps(),
                            getSlicingOps(),      getStateSpaceOps(),
                            getTextOps(),         getTreeOps()})
      for (const OpEntry &entry : family)
        byName[entry.name] = &entry;
    return byName;
  }();
  return ops;
}

/// Outside the default domain, attributes tell the versions of an op apart.
static bool hasDomain(StringRef op) { return op.contains('.'); }

const OpEntry *findOp(StringRef op, int64_t opset) {
  auto found = getOps().find(op);
  if (found == getOps().end())
    return nullptr;
  bool inRange = opset >= found->second->since && opset <= newestOpset;
  return inRange || hasDomain(op) ? found->second : nullptr;
}

std::string explainUnsupportedOp(StringRef op, int64_t opset) {
  if (auto found = getOps().find(op); found != getOps().end())
    return llvm::formatv("gcomp reads it from opset {0} to {1}, and the model "
                         "has opset {2}",
                         found->second->since, newestOpset, opset);
  if (op.starts_with("com.microsoft.nchwc.") ||
      op.starts_with("com.ms.internal."))
    return "ONNX Runtime wrote it in a private layout for one machine; compile "
           "the original model, from before it was optimised";
  if (op == "ai.onnx.ml.CastMap" || op == "ai.onnx.ml.DictVectorizer")
    return "it reads a map; export the model with tensors as its inputs";
  if (hasDomain(op))
    return "it is outside the default domain, and the model has no function "
           "for it";
  return llvm::StringSwitch<const char *>(op)
      .Case("ImageDecoder", "it decodes images")
      .Cases(
          {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"},
          "it works on strings")
      .Default("gcomp knows no such op");
}

} // namespace gcomp::onnx

void gcomp::printONNXOpTable(llvm::raw_ostream &os) {
  os << "| Op | From opset | Notes |\n| --- | --- | --- |\n";
  for (auto [name, entry] : onnx::getOps())
    os << "| " << name << " | " << entry->since << " | " << entry->note
       << (entry->note.empty() ? "|\n" : " |\n");
}
