//===- WordSteps.cpp - The steps of a tile with narrow weights ------------===//
//
// Each lane of a vector is a 32-bit word of one column's weights: two bf16,
// four bytes or eight nibbles. A CPU multiplies it by a word of the left
// operand at once, or else the weights are decoded one by one. Vectors are
// whole, as a panel has zeros past its columns.
//
//===----------------------------------------------------------------------===//

#include "Emit/WordSteps.h"

#include "Emit/Conversions.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

constexpr int nibbleBits = 4;
constexpr int lowNibbles = 0x0f0f0f0f;
constexpr int evenBytes = 0x00ff00ff;

WordSteps::WordSteps(KernelEmitter &kernel, TilesAttr nest, const Tile &tile)
    : b(kernel.b), machine(b.getMachine()), reader(kernel.reader), nest(nest),
      tile(tile), matmul(cast<ContractionOp>(kernel.getOp().getAnchor())),
      lanes(nest.getLanes()),
      vectors(llvm::divideCeilSigned(tile.columns, lanes)),
      stepsPerWord(matmul.getGroup() * matmul.getStepsPerRow()),
      i8(b.intType(8)), i16(b.intType(16)), i32(b.intType(32)) {
  if (!multipliesBytes(matmul))
    return;
  method = chooseByteMethod(matmul, machine);
  if (method == ByteMethod::Matrices && nest.getDepth() % (2 * bytesPerWord))
    method = ByteMethod::Dot;
  isLeftUnsigned = isUnsigned(elementOf(matmul.getLeft()));
  isRightUnsigned = isUnsigned(elementOf(matmul.getRight()));
  flipsRight = isRightUnsigned && !machine.mixesSigns && !matmul.getNibbles();
  isRightUnsigned &= !flipsRight;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

Index WordSteps::rowOf(int64_t row) const {
  ContractionOp op = matmul;
  return tile.batch * op.getM() + tile.row + row;
}

Value WordSteps::readLeft(int64_t row, const Index &depth, int64_t count) {
  return b.splat(reader.read(matmul.getLeft(), rowOf(row) * matmul.getK() +
                                                   depth + Index::ramp(count)),
                 count);
}

Values WordSteps::readWords(const Index &depth) {
  int64_t count = lanes * matmul.getGroup();
  Values words;
  for (int64_t v = 0; v < vectors; ++v) {
    Index first =
        reader.locateRight(matmul, tile.batch, depth, tile.column + v * lanes);
    Value elements = reader.read(matmul.getRight(), first + Index::ramp(count));
    words.push_back(b.regroup(b.splat(elements, count), i32));
  }
  return words;
}

Value WordSteps::readBlock(Value parameter, const Index &depth, int64_t vector,
                           Type type) {
  auto [panel, within] =
      b.divide(tile.column + vector * lanes, matmul.getPanels()->getWidth());
  Index block = b.divide(depth, matmul.getBlockSize()).quotient;
  Index first = (panel * shapeOf(parameter)[2] + block) * matmul.getPitch();
  return emitCast(b,
                  reader.read(parameter, first + within + Index::ramp(lanes)),
                  elementOf(parameter), type);
}

Value WordSteps::readLeftBlock(Value parameter, int64_t row,
                               const Index &depth) {
  int64_t blocks = shapeOf(parameter).back();
  return reader.read(parameter,
                     rowOf(row) * blocks +
                         b.divide(depth, matmul.getK() / blocks).quotient);
}

Values WordSteps::takeBytes(Values words, int64_t half) {
  for (Value &word : words) {
    if (matmul.getNibbles())
      word = b.bitAnd(b.shiftRight(word, half * nibbleBits), lowNibbles);
    if (flipsRight)
      word = b.regroup(b.bitXor(b.regroup(word, i8), INT8_MIN), i32);
  }
  return words;
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

Value WordSteps::decode(Value word, int64_t step, const Index &depth,
                        int64_t vector) {
  if (!matmul.hasBlocks())
    return b.bitcast(step == 0 ? b.shiftLeft(word, 16)
                               : b.bitAnd(word, ~int{UINT16_MAX}),
                     b.f32());
  int64_t first =
      step % bytesPerWord * CHAR_BIT + step / bytesPerWord * nibbleBits;
  int width = matmul.getNibbles() ? nibbleBits : CHAR_BIT;
  Value code = b.bitAnd(b.shiftRight(word, first), (1 << width) - 1);
  Value scale = readBlock(matmul.getScales(), depth, vector, b.f32());
  Value zero = readBlock(matmul.getZeros(), depth, vector, b.f32());
  return b.mul(b.sub(b.convert(code, b.f32()), zero), scale);
}

Values WordSteps::addDecoded(const Index &depth, Values sums) {
  Values words = readWords(depth);
  for (int64_t step = 0; step < stepsPerWord; ++step) {
    Values right;
    for (auto [v, word] : llvm::enumerate(words))
      right.push_back(decode(word, step, depth, static_cast<int64_t>(v)));
    for (int64_t row = 0; row < tile.rows; ++row) {
      Value left = reader.readFactor(matmul, matmul.getLeft(),
                                     rowOf(row) * matmul.getK() + depth + step);
      for (int64_t v = 0; v < vectors; ++v)
        sums[row * vectors + v] =
            b.mulAdd(left, right[v], sums[row * vectors + v]);
    }
  }
  return sums;
}

Values WordSteps::addBf16Pairs(const Index &depth, Values sums) {
  Type bf16 = BFloat16Type::get(matmul.getContext());
  Values words = readWords(depth);
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left = b.splat(b.regroup(readLeft(row, depth, 2), i32), lanes);
    for (int64_t v = 0; v < vectors; ++v)
      sums[row * vectors + v] = b.intrinsic(
          machine.bf16Dot, {sums[row * vectors + v], b.regroup(words[v], bf16),
                            b.regroup(left, bf16)});
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// Bytes
//===----------------------------------------------------------------------===//

/// Each product fits 16 bits.
Value WordSteps::multiplyPairs(Value x, Value y) {
  if (!machine.pairedMultiply.empty())
    return b.intrinsic(machine.pairedMultiply, {x, y}, i32);
  if (!machine.pairedSum.empty())
    return b.intrinsic(machine.pairedSum, {b.mul(x, y)}, i32);
  Value products = b.regroup(b.mul(x, y), i32);
  return b.add(b.shiftRight(b.shiftLeft(products, 16), 16, false),
               b.shiftRight(products, 16, false));
}

Value WordSteps::addPairs(Value shorts) {
  return multiplyPairs(shorts, b.splat(b.number(i16, 1), 2 * lanes));
}

/// A `sum` of i16 gets pairs of products, and one of i32 all four.
Value WordSteps::addProducts(Value sum, Value left, Value right) {
  if (method == ByteMethod::Halves) {
    for (int shift : {CHAR_BIT, 0}) {
      auto half = [&](Value word, bool isUnsigned) {
        return b.shiftRight(b.shiftLeft(b.regroup(word, i16), shift), CHAR_BIT,
                            isUnsigned);
      };
      Value x = half(left, isLeftUnsigned);
      sum = b.add(sum, multiplyPairs(x, half(right, isRightUnsigned)));
    }
    return sum;
  }
  // The unsigned operand comes first, if there is one.
  Value x = b.regroup(isLeftUnsigned ? left : right, i8);
  Value y = b.regroup(isLeftUnsigned ? right : left, i8);
  if (method == ByteMethod::Dot)
    return b.intrinsic(machine.byteDot, {sum, x, y});
  if (method == ByteMethod::Signs) {
    Value signedRight = b.intrinsic(machine.applySign, {x, y});
    x = b.select(b.lt(y, 0), b.neg(y), y);
    y = signedRight;
  }
  Value pairs = b.intrinsic(machine.saturatingMultiply, {x, y}, i16);
  return b.add(sum,
               CodeBuilder::scalarTypeOf(sum) == i16 ? pairs : addPairs(pairs));
}

Values WordSteps::addWord(const Index &depth, Values sums, Value leftMask) {
  Values words = readWords(depth);
  for (int64_t half = 0; half < matmul.getStepsPerRow(); ++half) {
    Values right = takeBytes(words, half);
    for (int64_t row = 0; row < tile.rows; ++row) {
      Value left = b.regroup(
          readLeft(row, depth + half * bytesPerWord, bytesPerWord), i32);
      left = b.splat(leftMask ? b.bitAnd(left, leftMask) : left, lanes);
      for (int64_t v = 0; v < vectors; ++v)
        sums[row * vectors + v] =
            addProducts(sums[row * vectors + v], left, right[v]);
    }
  }
  return sums;
}

/// Each two rows of sums hold 2 x 2 matrices: the first those of the first two
/// columns of each vector, and the second those of the others. An odd row is
/// its own partner, and takes dot products.
Values WordSteps::addMatrices(const Index &depth, Values sums) {
  constexpr int64_t steps = 2 * bytesPerWord;
  Values words = readWords(depth);
  std::array<Values, 2> halves = {
      takeBytes(words, 0),
      takeBytes(matmul.getNibbles() ? words : readWords(depth + bytesPerWord),
                1)};
  auto bytes = [&](Value x) { return b.regroup(x, i8); };
  for (int64_t row = 0; row < tile.rows; row += 2) {
    Value *own = &sums[row * vectors];
    Value first = b.regroup(readLeft(row, depth, steps), i32);
    if (row + 1 == tile.rows) {
      for (int64_t half = 0; half < 2; ++half)
        for (int64_t v = 0; v < vectors; ++v)
          own[v] =
              b.intrinsic(machine.byteDot,
                          {own[v], bytes(halves[half][v]),
                           bytes(b.splat(b.takeLanes(first, half, 1), lanes))});
      break;
    }
    Value second = b.regroup(readLeft(row + 1, depth, steps), i32);
    Value left = bytes(b.shuffle(first, second, {0, 1, 2, 3}));
    for (int64_t v = 0; v < vectors; ++v)
      for (int64_t c : {0, 2}) {
        Value right =
            b.shuffle(halves[0][v], halves[1][v], {c, c + 4, c + 1, c + 5});
        Value &sum = own[c / 2 * vectors + v];
        sum = b.intrinsic(machine.byteMatrices, {sum, left, bytes(right)});
      }
  }
  return sums;
}

Values WordSteps::toRows(Values sums) {
  for (int64_t row = 0; method == ByteMethod::Matrices && row + 1 < tile.rows;
       row += 2)
    for (int64_t i = row * vectors; i < (row + 1) * vectors; ++i) {
      Value low = sums[i];
      sums[i] = b.shuffle(low, sums[i + vectors], {0, 1, 4, 5});
      sums[i + vectors] = b.shuffle(low, sums[i + vectors], {2, 3, 6, 7});
    }
  return sums;
}

/// LLVM would regroup unrolled steps, and then run out of registers.
Values WordSteps::addWords(const Index &depth, const Values &sums) {
  bool inMatrices = method == ByteMethod::Matrices;
  int64_t steps = inMatrices ? 2 * bytesPerWord : stepsPerWord;
  return b.fold(nest.getDepth() / steps, sums, [&](const Index &i, Values own) {
    return inMatrices ? addMatrices(depth + i * steps, std::move(own))
                      : addWord(depth + i * steps, std::move(own));
  });
}

Values WordSteps::addChecked(const Index &depth, const Values &sums) {
  Value flags;
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value pairs = b.regroup(readLeft(row, depth, nest.getDepth()), i16);
    Value sum =
        b.add(b.bitAnd(pairs, UINT8_MAX), b.shiftRight(pairs, CHAR_BIT));
    flags = flags ? b.bitOr(flags, sum) : sum;
  }
  Value isLarge = b.ne(b.bitAnd(flags, UINT8_MAX + 1), 0);
  auto apart = [&] {
    return b.fold(nest.getDepth() / 2, sums, [&](const Index &i, Values own) {
      auto [word, half] = b.divide(i, 2);
      Value mask =
          b.shiftLeft(evenBytes, b.convert(b.valueOf(half * CHAR_BIT), i32));
      return addWord(depth + word * bytesPerWord, std::move(own), mask);
    });
  };
  return b.branch(b.anyLane(isLarge), apart,
                  [&] { return addWords(depth, sums); });
}

Values WordSteps::addBlock(const Index &depth, Values totals) {
  bool inShorts =
      method == ByteMethod::Saturating && nest.getDepth() <= maxShortSteps;
  Value zeros =
      b.regroup(b.splat(b.number(i32, 0), lanes), inShorts ? i16 : i32);
  Values sums = toRows(addWords(depth, Values(totals.size(), zeros)));
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value leftSum = readLeftBlock(matmul.getLeftSums(), row, depth);
    Value leftScale = readLeftBlock(matmul.getLeftScales(), row, depth);
    for (int64_t v = 0; v < vectors; ++v) {
      Value sum = sums[row * vectors + v];
      Value zero = readBlock(matmul.getZeros(), depth, v, i32);
      if (flipsRight)
        zero = b.add(zero, INT8_MIN);
      sum = b.sub(inShorts ? addPairs(sum) : sum,
                  b.mul(b.splat(leftSum, lanes), zero));
      Value scale =
          b.mul(leftScale, readBlock(matmul.getScales(), depth, v, b.f32()));
      Value &total = totals[row * vectors + v];
      total = b.mulAdd(b.convert(sum, b.f32()), scale, total);
    }
  }
  return totals;
}

Values WordSteps::step(const Index &depth, Values sums) {
  if (matmul.hasLeftBlocks())
    return addBlock(depth, std::move(sums));
  if (method == ByteMethod::Checked)
    return addChecked(depth, sums);
  if (method)
    return addWords(depth, sums);
  if (elementOf(matmul.getLeft()).isBF16() && !machine.bf16Dot.empty())
    return addBf16Pairs(depth, std::move(sums));
  return addDecoded(depth, std::move(sums));
}

Values WordSteps::finish(Values sums) {
  return matmul.hasBlocks() ? sums : toRows(std::move(sums));
}

} // namespace gcomp
