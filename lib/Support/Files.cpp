//===- Files.cpp - Reading a model and its weight files -------------------===//

#include "gcomp/Support/Files.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Support/FileWatch.h"

#include "llvm/ADT/STLExtras.h"

#include <filesystem>

using namespace llvm;
namespace fs = std::filesystem;

namespace gcomp {

/// The kernel's own limit on a chain of symbolic links.
constexpr int maxLinks = 40;

static Error cannotRead(StringRef path, const Twine &reason) {
  return makeError("cannot read '" + path + "': " + reason);
}

Expected<MappedFile> mapFile(StringRef path) {
  std::error_code ignored;
  // A device such as /dev/zero would be read without end.
  fs::file_status status = fs::status(path.str(), ignored);
  bool isInput = path == "-" || path == "/dev/stdin";
  if (!isInput && (fs::is_character_file(status) || fs::is_block_file(status)))
    return cannotRead(path, "it is a device, not a file");
  sys::fs::file_status before;
  bool isRegular = path != "-" && !sys::fs::status(path, before) &&
                   sys::fs::is_regular_file(before);
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer = MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  if (FileWatch *watch = FileWatch::getCurrent(); watch && isRegular)
    watch->add(path, before, (*buffer)->getBuffer());
  if ((*buffer)->getBuffer().starts_with("version https://git-lfs."))
    return makeError("'" + path +
                     "' is a Git LFS pointer, not the file that it stands "
                     "for; run 'git lfs pull' in its repository");
  return MappedFile(std::move(*buffer));
}

/// The real path of `folder`; empty if there is none.
static fs::path realFolder(const fs::path &folder) {
  std::error_code ignored;
  return fs::canonical(folder.empty() ? "." : folder, ignored);
}

/// A file in CACHE/models--OWNER--NAME/snapshots links into that repository's
/// `blobs`, and from there perhaps into the store CACHE/blobs.
static void addCacheRoots(fs::path folder, std::vector<std::string> &roots) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    fs::path repository = folder.parent_path();
    if (folder.filename() != "snapshots" ||
        !StringRef(repository.filename().native()).contains("--"))
      continue;
    roots.push_back(repository / "blobs");
    roots.push_back(repository.parent_path() / "blobs");
    return;
  }
}

WeightFiles::WeightFiles(StringRef modelPath, bool allowOutside)
    : allowOutside(allowOutside) {
  // Standard input and a shell's `<(...)` have no folder of their own.
  bool isStream =
      modelPath == "/dev/stdin" || modelPath.starts_with("/dev/fd/");
  fs::path model = isStream ? "-" : modelPath.str();
  for (int link = 0; link < maxLinks; ++link) {
    fs::path folder = model.parent_path();
    folders.push_back(folder);
    if (fs::path real = realFolder(folder); !real.empty()) {
      roots.push_back(real);
      addCacheRoots(real, roots);
    }
    std::error_code notLink;
    model = folder / fs::read_symlink(model, notLink);
    if (notLink)
      break;
  }
}

bool WeightFiles::isInside(StringRef realPath) const {
  return any_of(roots, [&](StringRef root) {
    return realPath.starts_with((root.rtrim('/') + "/").str());
  });
}

Expected<MappedFile> WeightFiles::open(StringRef path) {
  if (path.empty() || path.contains('\0'))
    return makeError("the path of a weight file is empty or holds a NUL");

  std::error_code error;
  auto folder = find_if(folders, [&](const std::string &candidate) {
    return fs::exists(fs::path(candidate) / path.str(), error);
  });
  bool exists = folder != folders.end();
  fs::path full = fs::path(exists ? *folder : folders.front()) / path.str();
  fs::path real = fs::weakly_canonical(fs::absolute(full, error), error);
  if (error)
    return cannotRead(full.native(), error.message());
  if (!allowOutside && !isInside(real.native()))
    return makeError("the weight file '" + path +
                     "' lies outside the model's folder; move it there, or "
                     "pass --allow-outside-weights if you trust the model");
  if (!exists)
    return makeError("the weight file '" + full.native() +
                     "' is missing; copy or download it along with the model" +
                     (path.contains('\\') ? ", and write '/' for '\\'" : ""));
  if (!fs::is_regular_file(real, error))
    return cannotRead(full.native(), "it is not a regular file");

  std::string name = full == "-" ? "./-" : full.native();
  MappedFile &file = mapped[real.native()];
  if (!file)
    if (Error failure = mapFile(name).moveInto(file))
      return failure;
  record(name);
  return file;
}

void WeightFiles::record(StringRef path) {
  if (recorded.insert(path).second)
    filesRead.emplace_back(path);
}

} // namespace gcomp
