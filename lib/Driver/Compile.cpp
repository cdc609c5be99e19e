//===- Compile.cpp - gcomp INPUT -o OUTPUT --------------------------------===//

#include "Compilation.h"
#include "Diagnostics.h"
#include "SharedLibrary.h"
#include "gcomp/Codegen/Pipeline.h"
#include "gcomp/Driver/Depfile.h"
#include "gcomp/Driver/OutputFiles.h"
#include "gcomp/Import/JSON/JSONGraph.h"
#include "gcomp/Import/Text/TextGraph.h"
#include "gcomp/Target/CNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace gcomp {
namespace {

enum class Kind : uint8_t { Object, Shared, Assembly, LLVM, MLIR, JSON, Dot };

struct KindName {
  Kind kind;
  StringLiteral flag, ending;
};

constexpr KindName kindNames[] = {
    {Kind::Object, "obj", ".o"},   {Kind::Shared, "so", ".so"},
    {Kind::Assembly, "asm", ".s"}, {Kind::LLVM, "llvm", ".ll"},
    {Kind::MLIR, "mlir", ".mlir"}, {Kind::JSON, "json", ".json"},
    {Kind::Dot, "dot", ".dot"}};

/// The files that one compile writes. The header and depfile may be empty.
struct Outputs {
  Kind kind;
  std::string main, header, depfile;
  /// The program that makes a shared library.
  std::string linker;

  SmallVector<StringRef> getPaths() const {
    SmallVector<StringRef> paths{main, header, depfile};
    erase(paths, "");
    return paths;
  }
};

} // namespace

/// What other platforms call these files.
constexpr std::pair<StringLiteral, Kind> otherEndings[] = {
    {".obj", Kind::Object}, {".dll", Kind::Shared}, {".dylib", Kind::Shared}};

static bool isCode(Kind kind) {
  return kind != Kind::MLIR && kind != Kind::JSON && kind != Kind::Dot;
}

static Expected<Kind> findKind(const OutputOptions &options) {
  SmallVector<std::string> choices;
  for (const KindName &name : kindNames) {
    if (options.kind.empty() ? sys::path::extension(options.path) == name.ending
                             : options.kind == name.flag)
      return name.kind;
    choices.push_back((name.flag + " (" + name.ending + ")").str());
  }
  if (!options.kind.empty())
    return usageError("--emit: expected one of " + join(choices, ", ") +
                      "; found '" + options.kind + "'");
  for (auto [ending, kind] : otherEndings)
    if (sys::path::extension(options.path) == ending)
      return kind;
  if (options.path != "-" && isStream(options.path))
    return Kind::Object;
  return usageError("the ending of '" + options.path +
                    "' does not say what to write; add --emit with one of " +
                    join(choices, ", "));
}

static std::string withEnding(StringRef path, StringRef ending) {
  SmallString<256> result(path);
  sys::path::replace_extension(result, ending);
  return result.str().str();
}

static Expected<Outputs> planOutputs(const OutputOptions &options) {
  if (options.path.empty())
    return usageError("-o needs the name of a file");
  Expected<Kind> kind = findKind(options);
  if (!kind)
    return kind.takeError();
  Outputs outputs{*kind, options.path, "", options.depfilePath, ""};
  if (options.depfile && outputs.depfile.empty())
    outputs.depfile = withEnding(options.path, ".d");
  if (options.phonyTargets && outputs.depfile.empty())
    return usageError("-MP needs -MD or -MF");
  if (!isStream(options.path)) {
    if (isCode(*kind))
      outputs.header = withEnding(options.path, ".h");
  } else if (*kind == Kind::Shared || !outputs.depfile.empty()) {
    return usageError("with --emit so, -MD or -MF, -o must name a file");
  }

  SmallVector<StringRef> paths = outputs.getPaths();
  for (auto [i, path] : enumerate(paths))
    for (StringRef earlier : ArrayRef(paths).take_front(i))
      if (isSameFile(path, earlier))
        return usageError("two of the output, its header and its depfile "
                          "would both be '" +
                          path + "'");
  return outputs;
}

static Error checkOverwrites(const Outputs &outputs,
                             const Compilation &compilation) {
  for (StringRef path : outputs.getPaths())
    if (Error error = compilation.checkIsNoInput(path))
      return error;
  if (!sys::fs::is_regular_file(outputs.header))
    return Error::success();
  auto header = MemoryBuffer::getFile(outputs.header);
  if (header && isGeneratedHeader((*header)->getBuffer()))
    return Error::success();
  return usageError("'" + outputs.header +
                    "' was not written by gcomp, and will not be overwritten; "
                    "remove it, or choose another name for the output");
}

static Error writeGraph(Compilation &compilation, const Outputs &outputs,
                        OutputFiles &files) {
  mlir::ModuleOp module = compilation.getModule();
  return files.write(outputs.main, [&](raw_ostream &os) {
    if (outputs.kind == Kind::Dot)
      printKernelGraph(module, os);
    else if (outputs.kind == Kind::JSON)
      writeJSONGraph(module, os);
    else
      writeTextGraph(module, os);
  });
}

static Error writeCode(NativeModule &native, MutableArrayRef<char> code,
                       const Compilation &compilation, const Outputs &outputs,
                       OutputFiles &files) {
  auto write = [&](raw_ostream &os) {
    if (outputs.kind == Kind::LLVM)
      native.emitLLVM(os);
    else if (outputs.kind == Kind::Assembly)
      os.write(code.data(), code.size());
    else
      native.writeObject(code, os);
  };
  if (Error error =
          outputs.kind == Kind::Shared
              ? linkSharedLibrary(files, outputs.main, write, outputs.linker,
                                  compilation.getTarget())
              : files.write(outputs.main, write))
    return error;
  if (outputs.header.empty())
    return Error::success();
  // Second, so that Make finds the header no older than the object.
  return files.write(outputs.header, [&](raw_ostream &os) {
    printHeader(compilation.getInterface(), native.getLayout(),
                compilation.getTarget(), os);
  });
}

static Error compile(const CompileOptions &options,
                     const OutputOptions &outputOptions) {
  Expected<Outputs> outputs = planOutputs(outputOptions);
  if (!outputs)
    return outputs.takeError();
  Kind kind = outputs->kind;

  Compilation compilation(options);
  if (Error error = compilation.open())
    return error;
  if (kind == Kind::Shared)
    if (Error error =
            findLinker(compilation.getTarget()).moveInto(outputs->linker))
      return error;
  if (Error error =
          compilation.import(kind == Kind::MLIR || kind == Kind::JSON))
    return error;
  if (Error error = checkOverwrites(*outputs, compilation))
    return error;
  std::string rules;
  if (!outputs->depfile.empty())
    if (Error error =
            formatDepfile(outputs->main,
                          isStream(options.input) ? "" : options.input,
                          compilation.getModel().getFilesRead(),
                          outputOptions.phonyTargets)
                .moveInto(rules))
      return error;

  std::optional<NativeModule> native;
  SmallVector<char, 0> code;
  if (Error error = isCode(kind)        ? compilation.lower().moveInto(native)
                    : kind == Kind::Dot ? compilation.runStages(Stage::Kernels)
                                        : Error::success())
    return error;
  if (native && kind != Kind::LLVM) {
    mlir::TimingScope step = compilation.startStep("generating machine code");
    if (Error error = (kind == Kind::Assembly ? native->emitAssembly()
                                              : native->emitObject())
                          .moveInto(code))
      return error;
  }

  compilation.endProgress();
  mlir::TimingScope step = compilation.startStep("writing");
  OutputFiles files;
  Error written = native
                      ? writeCode(*native, code, compilation, *outputs, files)
                      : writeGraph(compilation, *outputs, files);
  if (!written && !outputs->depfile.empty())
    written =
        files.write(outputs->depfile, [&](raw_ostream &os) { os << rules; });
  if (Error error = compilation.checkInputsUnchanged(std::move(written)))
    return error;
  return files.commit();
}

ExitStatus compileCommand(CompileOptions options, const OutputOptions &output) {
  if (options.name.empty() && !isStream(output.path))
    options.name = makeIdentifier(sys::path::stem(output.path));
  return report(compile(options, output));
}

} // namespace gcomp
