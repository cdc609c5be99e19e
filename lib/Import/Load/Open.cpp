//===- Open.cpp - Tells a model's format from its content -----------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Import/JSON/JSONGraph.h"
#include "gcomp/Import/Load.h"
#include "gcomp/Import/ONNX/ONNXImporter.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Import/TensorFiles/Safetensors.h"
#include "gcomp/Import/Text/TextGraph.h"
#include "gcomp/Support/JSON.h"

using llvm::Expected;
using llvm::StringLiteral;
using llvm::StringRef;

namespace gcomp {
namespace {

/// A format that people mistake for a model that gcomp reads.
struct Signature {
  size_t offset;
  StringLiteral magic, verdict;
};

constexpr std::array<Signature, 9> signatures = {{
    {0, "PK\3\4",
     "is a zip archive, such as a PyTorch .pt file; load it in its framework "
     "and export it to ONNX (torch.onnx.export)"},
    {4, "TFL3",
     "is a TensorFlow Lite model; convert it to ONNX (python -m "
     "tf2onnx.convert --tflite)"},
    {4, "ORTM",
     "is in ONNX Runtime's own format; use the .onnx file it was made from"},
    {0, "GGUF",
     "is a GGUF file, which holds no graph; export the original model to ONNX"},
    {0, "\x89HDF",
     "is an HDF5 file, such as a Keras model; export the model to ONNX"},
    {0, "\x1F\x8B", "is compressed with gzip; unpack it first"},
    {0, "\177ELF", "is an object file or a program, not a model"},
    {0, "ML\xEFR",
     "is MLIR bytecode; turn it into text by passing it through gcomp-opt"},
    {0, "ir_version:",
     "is ONNX in protobuf's text form; save it as binary (onnx.save)"},
}};

} // namespace

/// What is wrong with a file that is plainly not a model; else nothing.
static StringRef recognizeMistake(StringRef bytes) {
  for (const Signature &signature : signatures)
    if (bytes.substr(signature.offset).starts_with(signature.magic))
      return signature.verdict;
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
    return "is a Python pickle, such as an older PyTorch .pt file; load it in "
           "its framework and export it to ONNX (torch.onnx.export)";
  if (isNpy(bytes))
    return "is an .npy file, which holds one tensor and no graph; name it in "
           "a JSON graph's constant, or pass it with --input or --const";
  if (Safetensors::matches(bytes))
    return "is a .safetensors file, which holds weights and no graph; export "
           "the model to ONNX, or name the file in a JSON graph's constants";
  return {};
}

/// Protobuf's tags and lengths put control characters among the first bytes.
/// Zeros prove nothing: UTF-16 has them.
static bool isBinary(StringRef bytes) {
  constexpr size_t sampleBytes = 32;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return false;
  return llvm::any_of(bytes.take_front(sampleBytes).bytes(), [](uint8_t byte) {
    return byte != 0 && byte < ' ' && (byte < '\t' || byte > '\r');
  });
}

/// `text` from its first token on.
static StringRef skipComments(StringRef text) {
  for (text = text.ltrim(); text.starts_with("//"); text = text.ltrim())
    text = text.substr(text.find_first_of("\r\n"));
  return text;
}

static bool isONNX(const json::Value &root) {
  return !root.find("gcomp") && (root.find("graph") || root.find("irVersion") ||
                                 root.find("ir_version"));
}

Expected<std::unique_ptr<Model>> Model::open(mlir::MLIRContext *context,
                                             StringRef path,
                                             bool allowOutsideWeights) {
  Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  return open(context, *file, WeightFiles(path, allowOutsideWeights));
}

Expected<std::unique_ptr<Model>> Model::open(mlir::MLIRContext *context,
                                             const MappedFile &file,
                                             WeightFiles files) {
  context->loadDialect<graph::GraphDialect>();
  auto refuse = [&](const llvm::Twine &verdict) {
    return makeError("'" + file->getBufferIdentifier() + "' " + verdict);
  };
  StringRef bytes = file->getBuffer();
  if (StringRef verdict = recognizeMistake(bytes); !verdict.empty())
    return refuse(verdict);

  std::unique_ptr<Model> model(new Model(context, std::move(files)));
  auto adopt = [&](StringRef format, std::unique_ptr<Importer> importer)
      -> Expected<std::unique_ptr<Model>> {
    if (!importer)
      return reportedError();
    model->format = format;
    model->summary = importer->summarize();
    model->importer = std::move(importer);
    return std::move(model);
  };
  if (isBinary(bytes))
    return adopt("ONNX", createONNXImporter(context, file, model->files));

  Expected<MappedFile> decoded = decodeText(file);
  if (!decoded)
    return refuse("cannot be read: " + toString(decoded.takeError()));
  StringRef text = skipComments((*decoded)->getBuffer());
  if (text.empty())
    return refuse("is empty; export, copy or download the model again");
  if (text.starts_with("{") || text.starts_with("[") ||
      text.starts_with("/*")) {
    std::unique_ptr<json::Document> document =
        json::Document::parse(context, *decoded);
    if (!document)
      return reportedError();
    if (isONNX(document->getRoot()))
      return adopt("ONNX JSON", createONNXImporter(context, *document,
                                                   file->getBufferIdentifier(),
                                                   model->files));
    return adopt("JSON graph",
                 openJSONGraph(context, std::move(document), model->files));
  }
  if (text.starts_with_insensitive("<!doctype") ||
      text.starts_with_insensitive("<html"))
    return refuse("is a web page; download the model itself, by its raw link");
  if (text.starts_with("```"))
    return refuse("opens with a Markdown fence; remove the lines of ```");
  if (text.contains("func.func") || text.starts_with("module"))
    return adopt("MLIR text", openTextGraph(context, *decoded));
  return refuse("is not a JSON graph, MLIR text or an ONNX model");
}

} // namespace gcomp
