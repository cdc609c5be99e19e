//===- Index.cpp - Positions in a tensor ----------------------------------===//

#include "Emit/Index.h"

namespace gcomp {

Index Index::ramp(int64_t count) {
  Index index;
  if (count > 1)
    index.terms.push_back({laneId, nullptr, count, 1});
  return index;
}

Index Index::operator+(const Index &other) const {
  Index sum = *this;
  sum.offset += other.offset;
  for (const Term &term : other.terms) {
    auto *at = llvm::partition_point(
        sum.terms, [&](const Term &own) { return own.id < term.id; });
    if (at == sum.terms.end() || at->id != term.id)
      sum.terms.insert(at, term);
    else if (at->factor += term.factor; at->factor == 0)
      sum.terms.erase(at);
  }
  return sum;
}

Index Index::operator*(int64_t factor) const {
  if (factor == 0)
    return 0;
  Index scaled = *this;
  scaled.offset *= factor;
  for (Term &term : scaled.terms)
    term.factor *= factor;
  return scaled;
}

Index Index::atLane(const Index &lane) const {
  Index first = *this;
  if (hasLanes())
    first.terms.pop_back();
  return first + lane * laneStride();
}

int64_t Index::lowest() const { return -(*this * -1).highest(); }

int64_t Index::highest() const {
  int64_t bound = offset;
  for (const Term &term : terms)
    bound += std::max<int64_t>(term.factor, 0) * (term.extent - 1);
  return bound;
}

Index::Key Index::key() const {
  Key key = {offset, lanes()};
  for (const Term &term : terms)
    key.append({term.id, term.factor});
  return key;
}

} // namespace gcomp
