//===- Attention.h - What all attention ops share ---------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_ATTENTION_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_ATTENTION_H

#include "Idioms.h"

namespace gcomp::onnx {

/// `x` as `[batch, heads, sequence, size]`. One of rank 3 holds its heads side
/// by side.
Value splitHeads(NodeBuilder &n, Value x, int64_t heads);
/// The inverse, to rank 3.
Value mergeHeads(NodeBuilder &n, Value x);

/// Turns pairs of the first elements of each head by the angles that `cos` and
/// `sin` hold for each batch and position.
Value rotate(NodeBuilder &n, Value x, Value cos, Value sin, bool interleaved);

/// Which keys each query sees. Each part may be null, and broadcasts to the
/// scores, which are `[batch, heads, queries, keys]`.
struct KeyMask {
  /// Bools, or floats to add.
  Value given = nullptr;
  /// The first and the last key that a query may see.
  Value first = nullptr, last = nullptr;
  /// Whether those two alone can leave a query without keys.
  bool rangeMayBeEmpty = false;
};

struct Attention {
  /// Gives the result; a query that sees no key gives 0.
  Value compute(NodeBuilder &n);

  /// With their heads split. Keys and values may have fewer of them.
  Value query, keys, values;
  KeyMask mask = {};
  /// By default, one over the root of a head's size.
  std::optional<double> scale = std::nullopt;
  /// Unless it is 0, tanh keeps the scores within this.
  double softcap = 0;
  /// For each head, the score of a further key whose value is 0.
  Value sinks = nullptr;
  bool softmaxInF64 = false;

  /// Set by compute(): the scores when scaled, capped and masked, and then the
  /// weights.
  Values stages = {};
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_ATTENTION_H
