//===- WordSteps.h - The steps of a tile with narrow weights ----*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_WORDSTEPS_H
#define GCOMP_LIB_CODEGEN_EMIT_WORDSTEPS_H

#include "ByteProducts.h"
#include "Emit/TileSteps.h"

namespace gcomp {

/// What TileSteps does where the panels have groups of rows.
class WordSteps {
public:
  WordSteps(KernelEmitter &kernel, exec::TilesAttr nest, const Tile &tile);

  Values step(const Index &depth, Values sums);
  /// The sums row by row.
  Values finish(Values sums);

private:
  using Value = mlir::Value;

  /// A row of the tile, among all of the batch.
  Index rowOf(int64_t row) const;
  Value readLeft(int64_t row, const Index &depth, int64_t count);
  /// A vector of words for each of the tile's.
  Values readWords(const Index &depth);
  /// The scales or zero points that go with a vector of words, and those that
  /// go with a row on the left.
  Value readBlock(Value parameter, const Index &depth, int64_t vector,
                  mlir::Type type);
  Value readLeftBlock(Value parameter, int64_t row, const Index &depth);
  /// The words with a byte for each of their first four steps, or their last.
  Values takeBytes(Values words, int64_t half);

  /// One step's weights as f32.
  Value decode(Value word, int64_t step, const Index &depth, int64_t vector);
  Values addDecoded(const Index &depth, Values sums);
  Values addBf16Pairs(const Index &depth, Values sums);

  Value multiplyPairs(Value x, Value y);
  Value addPairs(Value shorts);
  Value addProducts(Value sum, Value left, Value right);
  Values addWord(const Index &depth, Values sums, Value leftMask = {});
  Values addMatrices(const Index &depth, Values sums);
  Values toRows(Values sums);
  /// These take the nest's depth of steps.
  Values addWords(const Index &depth, const Values &sums);
  Values addChecked(const Index &depth, const Values &sums);
  Values addBlock(const Index &depth, Values totals);

  LoopBuilder &b;
  const Machine &machine;
  TensorReader &reader;
  exec::TilesAttr nest;
  const Tile &tile;
  exec::ContractionOp matmul;
  int64_t lanes, vectors, stepsPerWord;
  mlir::Type i8, i16, i32;
  /// Nothing if the left operand is float.
  std::optional<ByteMethod> method;
  bool isLeftUnsigned = false, isRightUnsigned = false;
  /// Codes are taken less 128, for a CPU that multiplies two signed bytes.
  bool flipsRight = false;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_WORDSTEPS_H
