//===- Limits.h - How large an input may be ---------------------*- C++ -*-===//
//
// Each limit is far above real use, and keeps a refusal quick and small. The
// limits on rank and tensor size belong to the types: see Graph/Types.h.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_SUPPORT_LIMITS_H
#define GCOMP_SUPPORT_LIMITS_H

#include <cstdint>

namespace gcomp::limits {

/// Bodies within bodies. Passes recurse on them, so this bounds the stack.
constexpr int64_t maxBodyDepth = 100;
/// Tuple and function types within each other.
constexpr int64_t maxTypeDepth = 64;
/// The parts of one type, written out. A tuple of a value twice doubles them.
constexpr int64_t maxTypeParts = 100'000;
/// Open brackets in JSON or MLIR text; a body takes three or four in JSON.
constexpr int64_t maxNesting = 512;
/// Nodes in a model, those in bodies and functions included. A language model
/// with its layers written out has tens of thousands.
constexpr int64_t maxNodes = 1'000'000;
/// Inputs and outputs of one entry. Each is a C parameter, and takes stack.
constexpr int64_t maxBuffers = 4096;
/// A JSON or MLIR file. Larger weights belong in files of their own.
constexpr int64_t maxTextBytes = int64_t{1} << 30;
/// Numbers, strings, keys, lists and objects in one JSON file, at 16 bytes.
constexpr int64_t maxJSONValues = int64_t{1} << 25;

} // namespace gcomp::limits

#endif // GCOMP_SUPPORT_LIMITS_H
