//===- Files.h - Reading a model and its weight files -----------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_FILES_H
#define GCOMP_SUPPORT_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <string>
#include <vector>

namespace gcomp {

/// A file's bytes, which tensors view without a copy. The buffer's identifier
/// is the path, for messages.
using MappedFile = std::shared_ptr<const llvm::MemoryBuffer>;

/// Maps a file, or reads a pipe; `-` is standard input. Refuses a Git LFS
/// pointer. Like all errors here, its errors name the file.
llvm::Expected<MappedFile> mapFile(llvm::StringRef path);

/// Opens the files that a model names, and remembers them for the depfile.
///
/// A path is relative to the model and may not leave its folder, by `..` or by
/// a symbolic link, except for the links that Hugging Face's cache is made of.
class WeightFiles {
public:
  /// The folder of standard input (`-`) is the working directory.
  WeightFiles(llvm::StringRef modelPath, bool allowOutside);

  /// Maps each file once.
  llvm::Expected<MappedFile> open(llvm::StringRef path);
  /// Adds a file that was read by other means.
  void record(llvm::StringRef path);
  /// In order of first use, as paths from the working directory.
  llvm::ArrayRef<std::string> getFilesRead() const { return filesRead; }

private:
  bool isInside(llvm::StringRef realPath) const;

  /// The model's folder as given, then that of each link on the way to it.
  std::vector<std::string> folders;
  /// The real paths under which a weight file may lie.
  std::vector<std::string> roots;
  bool allowOutside;
  /// By real path.
  llvm::StringMap<MappedFile> mapped;
  llvm::StringSet<> recorded;
  std::vector<std::string> filesRead;
};

} // namespace gcomp

#endif // GCOMP_SUPPORT_FILES_H
