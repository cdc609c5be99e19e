//===- OutputFiles.h - Files that appear whole or not at all ----*- C++ -*-===//

#ifndef GCOMP_DRIVER_OUTPUTFILES_H
#define GCOMP_DRIVER_OUTPUTFILES_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <csignal>
#include <string>
#include <vector>

namespace gcomp {

/// Whether `path` is `-`, a device or a pipe, which cannot be replaced.
bool isStream(llvm::StringRef path);

/// Whether two paths name one file, which need not exist yet.
bool isSameFile(llvm::StringRef a, llvm::StringRef b);

/// Writes files under temporary names, and renames them together.
///
/// Signals that would end the process are held back while this object lives,
/// and arrive once it has removed the temporary files. No other thread may be
/// running meanwhile.
class OutputFiles {
public:
  using Writer = llvm::function_ref<void(llvm::raw_ostream &)>;

  OutputFiles();
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// A stream is written at once, and any other file by commit().
  llvm::Error write(llvm::StringRef path, Writer writer);
  /// The name of a new file beside `path`, which goes away with this object.
  llvm::Expected<std::string> writeTemporary(llvm::StringRef path,
                                             Writer writer,
                                             llvm::StringRef ending = ".tmp");
  /// Has commit() rename a file from writeTemporary() to `path`.
  void keep(llvm::StringRef temporary, llvm::StringRef path);
  /// Fails, and changes nothing, if a signal is waiting.
  llvm::Error commit();

private:
  llvm::Error writeStream(llvm::StringRef path, Writer writer);
  void removeTemporaries() const;

  std::vector<std::string> temporaries;
  std::vector<std::pair<std::string, std::string>> renames;
  sigset_t held, earlierMask;
};

} // namespace gcomp

#endif // GCOMP_DRIVER_OUTPUTFILES_H
