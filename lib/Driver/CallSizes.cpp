//===- CallSizes.cpp - The struct of sizes for a call in process ----------===//

#include "CallSizes.h"

#include "gcomp/Support/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using gcomp::graph::Size;

namespace gcomp {

std::optional<size_t> CallSizes::find(const Size &name) const {
  for (auto [i, field] : enumerate(entry.sizes))
    if (field.name == name.getName() && field.getVariable() == name)
      return i;
  return std::nullopt;
}

Size CallSizes::substitute(const Size &size) const {
  return size.substitute([&](const Size &name) {
    std::optional<size_t> i = find(name);
    return i && values[*i] != open ? Size(values[*i]) : name;
  });
}

mlir::RankedTensorType CallSizes::getType(ArrayRef<Size> sizes,
                                          mlir::Type element) const {
  // A call refuses sizes that make an axis negative.
  auto resolve = [&](const Size &size) {
    Size known = substitute(size);
    return known.highest() < 0 ? 0 : known;
  };
  return graph::getTensorType(map_to_vector(sizes, resolve), element);
}

Error CallSizes::set(StringRef argument) {
  auto fail = [&](const Twine &reason) {
    return usageError("--size " + argument + ": " + reason);
  };
  auto names = map_to_vector(entry.getGivenSizes(),
                             [](auto &field) { return StringRef(field.name); });
  if (names.empty())
    return fail("no size varies; give one a range, as in --dim NAME=1..8");
  for (StringRef part : split(argument, ',')) {
    auto [name, number] = part.ltrim().rsplit('=');
    size_t i = llvm::find(names, name) - names.begin();
    if (i == names.size())
      return fail("expected NAME=N, with the name of a size (" +
                  join(names, ", ") + ")");
    if (values[i] != open)
      return fail("'" + name + "' is given twice");
    const Size &range = entry.sizes[i].size;
    if (number.getAsInteger(10, values[i]) || values[i] < range.lowest() ||
        values[i] > range.highest())
      return fail(formatv("expected a number from {0} to {1} for '{2}'",
                          range.lowest(), range.highest(), name));
  }
  return Error::success();
}

/// The one value of `name` for which `size` is `wanted`. The search only finds
/// it where `size` never falls as the name rises, which is true of real models.
static std::optional<int64_t> solve(const Size &size, const Size &name,
                                    int64_t wanted) {
  auto evaluate = [&](int64_t value) {
    return size.substitute([&](const Size &) { return Size(value); }).highest();
  };
  auto range = seq_inclusive(name.lowest(), name.highest());
  auto first = partition_point(
      range, [&](int64_t value) { return evaluate(value) < wanted; });
  if (first == range.end() || evaluate(*first) != wanted ||
      (*first < name.highest() && evaluate(*first + 1) == wanted))
    return std::nullopt;
  return *first;
}

bool CallSizes::learn(mlir::Type declared, ArrayRef<int64_t> shape) {
  bool learnt = false;
  for (auto [size, found] : zip(graph::sizesOf(declared), shape)) {
    Size rest = substitute(size);
    SmallVector<Size, 2> names = rest.getNames();
    if (names.size() != 1)
      continue;
    std::optional<size_t> i = find(names.front());
    std::optional<int64_t> value = solve(rest, names.front(), found);
    if (i && value) {
      values[*i] = *value;
      learnt = true;
    }
  }
  return learnt;
}

std::vector<std::string> CallSizes::assumeLargest() {
  std::vector<std::string> assumed;
  for (auto [field, value] : zip(entry.getGivenSizes(), values)) {
    if (value != open)
      continue;
    assumed.push_back(field.name);
    value = field.size.highest();
  }
  for (const Interface::Buffer &state : entry.buffers) {
    if (state.role != Interface::Role::State)
      continue;
    for (auto [before, after] :
         zip_equal(graph::sizesOf(state.type), state.resultSizes)) {
      std::optional<size_t> i = find(before);
      if (!i || !is_contained(assumed, before.getName()))
        continue;
      int64_t excess = substitute(after).lowest() - before.highest();
      values[*i] = std::clamp(values[*i] - excess, before.lowest(), values[*i]);
    }
  }
  return assumed;
}

} // namespace gcomp
