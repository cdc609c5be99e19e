//===- LooseAxes.cpp - Sizes that cross the edge of a body ----------------===//

#include "LooseAxes.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

bool LooseAxes::canCarry(Value a, Value b) {
  return isTensor(a.getType()) && isTensor(b.getType()) &&
         elementOf(a) == elementOf(b) && rankOf(a) == rankOf(b);
}

bool LooseAxes::add(ValueRange a, ValueRange b) {
  using Member = std::pair<size_t, int64_t>;
  DenseMap<Member, const Group *> before;
  for (const Group &group : groups)
    for (Member member : group.members)
      before[member] = &group;

  SmallVector<Group> after;
  std::map<std::tuple<const Group *, std::string, std::string>, size_t> places;
  for (size_t i = 0; i < a.size(); ++i) {
    int64_t rank = canCarry(a[i], b[i]) ? rankOf(a[i]) : 0;
    for (int64_t axis = 0; axis < rank; ++axis) {
      Size first = sizeOf(a[i], axis);
      Size second = sizeOf(b[i], axis);
      const Group *old = before.lookup({i, axis});
      if (!old && first == second)
        continue;
      auto [place, isNew] = places.try_emplace(
          {old, first.spell(), second.spell()}, after.size());
      if (isNew)
        after.push_back(
            {{},
             old ? old->bound : std::max(first.highest(), second.highest())});
      after[place->second].members.emplace_back(i, axis);
    }
  }
  // Groups only ever come about or fall apart.
  bool changed = after.size() != groups.size();
  groups = std::move(after);
  return changed;
}

Values LooseAxes::pack(NodeBuilder &n, ValueRange values) const {
  Values packed(values);
  for (const Group &group : groups) {
    Size size = group.sizeIn(values);
    n.expectAtMost(size, group.bound,
                   "a size of at most " + Twine(group.bound) + ", found " +
                       size.str());
    for (auto [i, axis] : group.members)
      packed[i] = resizeAxis(n, packed[i], axis, group.bound);
    packed.push_back(n.index(size));
  }
  return packed;
}

SmallVector<Type> LooseAxes::getPackedTypes(ValueRange values) const {
  SmallVector<Type> types(values.getTypes());
  for (const Group &group : groups) {
    for (auto [i, axis] : group.members) {
      Sizes sizes = sizesOf(types[i]);
      sizes[axis] = group.bound;
      types[i] = getTensorType(sizes, elementOf(values[i]));
    }
    types.push_back(
        getTensorType({}, IntegerType::get(types[0].getContext(), 64)));
  }
  return types;
}

Values LooseAxes::unpack(NodeBuilder &n, ValueRange packed) const {
  Values values(packed.drop_back(groups.size()));
  for (auto [group, count] :
       llvm::zip_equal(groups, packed.take_back(groups.size()))) {
    Size name = n.nameSize(count, 0, group.bound);
    for (auto [i, axis] : group.members)
      values[i] = n.sliceAxis(values[i], axis, 0, name);
  }
  return values;
}

} // namespace gcomp::onnx
