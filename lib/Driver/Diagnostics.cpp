//===- Diagnostics.cpp - How errors and remarks read ----------------------===//

#include "Diagnostics.h"

#include "gcomp/Support/Error.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace gcomp {

/// `file:line:col`, or for a format without lines `file: node 'a' (Add)`.
static std::string describePlace(Location location, StringRef input) {
  auto file = location->findInstanceOf<FileLineColRange>();
  std::string place = (file ? file.getFilename().getValue() : input).str();
  if (file && file.getStartLine() > 0)
    return llvm::formatv("{0}:{1}:{2}", place, file.getStartLine(),
                         file.getStartColumn());
  if (auto name = location->findInstanceOf<NameLoc>())
    return place + ": " + name.getName().str();
  return place;
}

static raw_ostream &printLabel(DiagnosticSeverity severity, StringRef place) {
  switch (severity) {
  case DiagnosticSeverity::Note:
    return llvm::WithColor::note(llvm::errs(), place);
  case DiagnosticSeverity::Warning:
    return llvm::WithColor::warning(llvm::errs(), place);
  case DiagnosticSeverity::Error:
    return llvm::WithColor::error(llvm::errs(), place);
  case DiagnosticSeverity::Remark:
    return llvm::WithColor::remark(llvm::errs(), place);
  }
  llvm_unreachable("unknown severity");
}

static void print(DiagnosticSeverity severity, StringRef place,
                  StringRef message) {
  SmallVector<std::string> lines;
  for (StringRef line : llvm::split(message, '\n'))
    lines.push_back(makePrintable(line));
  printLabel(severity, makePrintable(place)) << llvm::join(lines, "\n") + "\n";
}

void printDiagnostic(const Diagnostic &diagnostic, StringRef input) {
  print(diagnostic.getSeverity(),
        describePlace(diagnostic.getLocation(), input), diagnostic.str());
  for (const Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note, input);
}

std::string describeDiagnostic(const Diagnostic &diagnostic, StringRef input) {
  std::string text =
      describePlace(diagnostic.getLocation(), input) + ": " + diagnostic.str();
  for (const Diagnostic &note : diagnostic.getNotes())
    text += "\n" + describeDiagnostic(note, input);
  return text;
}

ExitStatus report(llvm::Error error) {
  if (!error)
    return ExitStatus::Done;
  ExitStatus status =
      error.isA<UsageError>() ? ExitStatus::WrongUsage : ExitStatus::Failed;
  llvm::handleAllErrors(
      std::move(error), [](const ReportedError &) {},
      [](const llvm::ErrorInfoBase &other) {
        print(DiagnosticSeverity::Error, "gcomp", other.message());
      });
  return status;
}

std::string makePrintable(StringRef text) {
  std::string result;
  for (char byte : text) {
    if (llvm::isPrint(byte) || !llvm::isASCII(byte))
      result += byte;
    else
      result += "\\x" + llvm::toHex(StringRef(&byte, 1), /*LowerCase=*/true);
  }
  return result;
}

} // namespace gcomp
