//===- ClosureLayout.cpp - How closures are held at run time --------------===//

#include "ClosureLayout.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static RankedTensorType getTagType(MLIRContext *context) {
  return RankedTensorType::get({}, IntegerType::get(context, 32));
}

const Layout *LayoutTable::intern(const Layout &layout) {
  Key key = {layout.type.getAsOpaquePointer(), layout.candidates, layout.parts};
  return &layouts.try_emplace(std::move(key), layout).first->second;
}

const Layout *LayoutTable::getTensor(Type type) {
  return intern({type, {}, {}});
}

const Layout *LayoutTable::getTuple(std::vector<const Layout *> elements) {
  SmallVector<Type> types;
  for (const Layout *element : elements)
    types.push_back(element->type);
  return intern({TupleType::get(context, types), {}, std::move(elements)});
}

const Layout *LayoutTable::getClosure(std::vector<unsigned> candidates,
                                      std::vector<const Layout *> contexts) {
  SmallVector<Type> types = {getTagType(context)};
  for (const Layout *part : contexts)
    types.push_back(part->type);
  Type type =
      candidates.size() == 1 ? types.back() : TupleType::get(context, types);
  return intern({type, std::move(candidates), std::move(contexts)});
}

const Layout *LayoutTable::join(const Layout *a, const Layout *b) {
  if (a == b)
    return a;
  if (const Layout *known = joins.lookup({a, b}))
    return known;

  std::vector<const Layout *> parts;
  if (a->candidates.empty()) {
    for (auto [left, right] : llvm::zip_equal(a->parts, b->parts))
      parts.push_back(join(left, right));
    return joins[{a, b}] = getTuple(std::move(parts));
  }
  std::map<unsigned, const Layout *> contexts;
  for (const Layout *side : {a, b})
    for (auto [candidate, part] : llvm::zip(side->candidates, side->parts)) {
      const Layout *&merged = contexts[candidate];
      merged = merged ? join(merged, part) : part;
    }
  std::vector<unsigned> candidates;
  for (auto [candidate, part] : contexts) {
    candidates.push_back(candidate);
    parts.push_back(part);
  }
  return joins[{a, b}] = getClosure(std::move(candidates), std::move(parts));
}

SmallVector<Value> unpack(ImplicitLocOpBuilder &builder, Value tuple) {
  if (auto packed = tuple.getDefiningOp<TupleOp>())
    return packed.getValues();
  return UntupleOp::create(builder, tuple).getValues();
}

Value createTag(ImplicitLocOpBuilder &builder, unsigned candidate) {
  HostTensor tag =
      HostTensor::splat(getTagType(builder.getContext()), candidate);
  return ConstantOp::create(builder, tag.toAttribute());
}

ClosureParts unpackClosure(ImplicitLocOpBuilder &builder, Held closure) {
  if (closure.layout->candidates.size() == 1)
    return {nullptr, {closure.value}};
  SmallVector<Value> parts = unpack(builder, closure.value);
  return {parts.front(), {std::next(parts.begin()), parts.end()}};
}

Value widen(ImplicitLocOpBuilder &builder, Held from, const Layout *to,
            ContextFiller fill) {
  if (from.layout == to)
    return from.value;

  SmallVector<Value> parts;
  if (to->candidates.empty()) {
    for (auto [value, own, wanted] : llvm::zip_equal(
             unpack(builder, from.value), from.layout->parts, to->parts))
      parts.push_back(widen(builder, {value, own}, wanted, fill));
    return TupleOp::create(builder, to->type, parts);
  }

  ArrayRef<unsigned> own = from.layout->candidates;
  auto [tag, contexts] = unpackClosure(builder, from);
  size_t next = 0;
  for (auto [candidate, wanted] : llvm::zip(to->candidates, to->parts)) {
    if (next == own.size() || own[next] != candidate) {
      parts.push_back(fill(candidate, wanted));
      continue;
    }
    parts.push_back(widen(builder, {contexts[next], from.layout->parts[next]},
                          wanted, fill));
    ++next;
  }
  if (parts.size() == 1)
    return parts.front();
  parts.insert(parts.begin(), tag ? tag : createTag(builder, own.front()));
  return TupleOp::create(builder, to->type, parts);
}

} // namespace gcomp
