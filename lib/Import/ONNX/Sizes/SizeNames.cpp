//===- SizeNames.cpp - The names of sizes that follow from data -----------===//

#include "SizeNames.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

SizeNames::SizeNames(const ImportOptions &options) : options(options) {
  Sizes sizes(llvm::make_second_range(options.dims));
  for (const Sizes &shape : llvm::make_second_range(options.shapes))
    sizes.append(shape);
  isAnyGiven = isVarying(sizes);
  for (const Size &size : sizes)
    given.insert(size.getName());
}

Size SizeNames::create(StringRef hint, int64_t lowest, int64_t highest) {
  std::string name = hint.empty() ? "size" : hint.str();
  while (given.contains(name) || numbers.contains(name))
    name += "." + std::to_string(count());
  numbers.try_emplace(name, count());
  return Size::named(name, lowest, highest);
}

bool SizeNames::followsFromData(const Size &size, size_t first) const {
  return llvm::any_of(size.getNames(), [&](const Size &name) {
    auto found = numbers.find(name.getName());
    return found != numbers.end() && found->second >= first;
  });
}

std::optional<Size> SizeNames::recall(const Meaning &meaning,
                                      Block *block) const {
  auto found = meanings.find(meaning);
  if (found == meanings.end())
    return std::nullopt;
  const auto &[name, home] = found->second;
  if (home != block && !llvm::is_contained(openBlocks, home))
    return std::nullopt;
  return name;
}

std::optional<int64_t>
SizeNames::findBound(ArrayRef<std::string> values) const {
  for (const std::string &value : values)
    if (!value.empty() && options.bounds.contains(value))
      return options.bounds.at(value);
  return std::nullopt;
}

std::optional<int64_t> SizeNames::findGeneralBound() const {
  auto found = options.bounds.find("");
  return found == options.bounds.end() ? std::nullopt
                                       : std::optional(found->second);
}

} // namespace gcomp::onnx
