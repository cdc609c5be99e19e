//===- Features.cpp - What ai.onnx.ml does before and after a model -------===//

#include "../OpTable.h"
#include "Classical.h"

#include "../GraphImporter.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Checks that `values` has one entry, or one for each feature of `x`.
static Value perFeature(NodeBuilder &n, Value values, StringRef name, Value x) {
  int64_t count = n.fixedCount(values);
  if (count == 1)
    return n.reshape(values, {});
  Size features = rankOf(x) > 0 ? sizeOf(x, -1) : 1;
  n.expectEqual(count, features,
                "1 or " + features.str() + " entries in '" + name +
                    "', found " + Twine(count));
  return values;
}

static void convertScaler(NodeBuilder &n) {
  Value x = toReal(n, n.input(0));
  for (auto [name, op] :
       {std::pair("offset", ScalarOp::Sub), {"scale", ScalarOp::Mul}}) {
    if (!n.hasAttr(name))
      continue;
    Value values = makeVector(n, elementOf(x), n.floatsAttr(name));
    values = perFeature(n, values, name, x);
    if (n.failed())
      return;
    x = n.binary(op, x, values);
  }
  n.yield(n.cast(x, n.getF32Type()));
}

static void convertNormalizer(NodeBuilder &n) {
  Value x = toReal(n, n.input(0));
  StringRef norm = n.choiceAttr("norm", {"MAX", "L1", "L2"});
  if (!n.expectRank(x, "features", 1, 2))
    return;
  Value size = norm == "MAX"  ? n.reduce(ScalarOp::Max, x, {-1}, true)
               : norm == "L1" ? n.sum(n.abs(x), {-1}, true)
                              : n.sqrt(n.sum(n.mul(x, x), {-1}, true));
  n.yield(n.cast(n.div(x, n.select(n.eq(size, 0), 1, size)), n.getF32Type()));
}

/// Equality, with NaN equal to itself.
static Value isSame(NodeBuilder &n, Value a, Value b) {
  Value same = n.eq(a, b);
  return isFloat(elementOf(a)) ? n.either(same, n.both(n.ne(a, a), n.ne(b, b)))
                               : same;
}

static void convertImputer(NodeBuilder &n) {
  Value x = n.input(0);
  Type element = elementOf(x);
  bool isReal = isFloat(element);
  StringRef name = isReal ? "imputed_value_floats" : "imputed_value_int64s";
  Value imputed = isReal ? makeVector(n, element, n.floatsAttr(name))
                         : n.cast(n.indices(n.intsAttr(name)), element);
  imputed = perFeature(n, imputed, name, x);
  Value missing =
      isReal ? isSame(n, x,
                      n.scalar(element, n.floatAttr("replaced_value_float", 0)))
             : n.eq(n.cast(x, n.getI64Type()),
                    n.index(n.intAttr("replaced_value_int64", 0)));
  if (!n.failed())
    n.yield(n.select(missing, imputed, x));
}

static void convertBinarizer(NodeBuilder &n) {
  Value x = n.input(0);
  Value real = isFloat(elementOf(x)) ? toReal(n, x) : n.cast(x, n.getF64Type());
  n.yield(n.cast(n.gt(real, n.floatAttr("threshold", 0)), elementOf(x)));
}

static void convertArrayFeatureExtractor(NodeBuilder &n) {
  Value x = n.input(0);
  if (!n.expectRank(x, "features", 1, maxRank))
    return;
  Value picked = n.gather(x, flatten(n, n.indexInput(1)), -1);
  n.yield(rankOf(x) == 1 ? unsqueeze(n, picked, 0) : picked);
}

static void convertFeatureVectorizer(NodeBuilder &n) {
  Values parts = n.inputs();
  Shape widths = n.intsAttr("inputdimensions");
  if (!n.expectList(widths, "inputdimensions", std::ssize(parts), 0))
    return;
  for (auto [x, width] : llvm::zip_equal(parts, widths)) {
    if (!n.expectRank(x, "features", 1, maxRank))
      return;
    x = rankOf(x) == 1 ? unsqueeze(n, x, 0) : flattenFrom(n, x, 1);
    if (n.failed())
      return;
    x = padOrCrop(n, n.cast(x, n.getF32Type()), 0, {0, 0},
                  {0, width - sizeOf(x, 1)});
  }
  n.yield(n.concat(parts, 1));
}

static void convertZipMap(NodeBuilder &n) {
  ArrayAttr labels = readLabels(n, "classlabels_int64s");
  n.yield(nameScores(n, labels, toRows(n, n.input(0))));
}

//===----------------------------------------------------------------------===//
// Encoders
//===----------------------------------------------------------------------===//

namespace {
/// One side of an encoder's table: a vector of numbers, or else strings.
struct Column {
  int64_t size() const {
    return numbers ? totalOf(numbers).highest() : std::ssize(strings);
  }

  Value numbers;
  std::vector<std::string> strings;
};
} // namespace

static Column readColumn(NodeBuilder &n, StringRef name) {
  const Attribute *attribute = n.findAttr(name);
  if (!attribute) {
    n.fail("expects the attribute '" + name + "'");
    return {};
  }
  if (attribute->kind == Attribute::Kind::Strings)
    return {{}, attribute->strings};
  if (attribute->kind == Attribute::Kind::Ints)
    return {n.indices(attribute->ints), {}};
  if (attribute->kind == Attribute::Kind::Floats)
    return {makeVector(n, n.getF32Type(), attribute->floats), {}};
  if (attribute->tensor &&
      attribute->tensor->dataType == static_cast<int64_t>(DataType::String))
    return {{}, attribute->tensor->strings};
  std::optional<HostTensor> data = n.tensorAttr(name);
  return data ? Column{flatten(n, n.constant(*data)), {}} : Column();
}

/// The name of the only attribute that begins with `prefix`.
static StringRef findOnly(NodeBuilder &n, StringRef prefix) {
  SmallVector<StringRef, 1> names;
  for (const Attribute &attribute : n.getNode().attributes)
    if (attribute.name.starts_with(prefix) && n.hasAttr(attribute.name))
      names.push_back(attribute.name);
  return n.expect(names.size() == 1, "exactly one attribute '" + prefix + "*'")
             ? names.front()
             : prefix;
}

/// Whether each element of `x` is each of `keys`, along a new last axis.
static Value matchKeys(NodeBuilder &n, Value x, const Column &keys) {
  Value wanted = keys.numbers;
  if (ArrayAttr strings = n.getImporter().getLabels().findStrings(x)) {
    n.expect(!keys.numbers, "strings as the keys for an input of strings");
    llvm::StringMap<int64_t> positions;
    for (auto [i, text] :
         llvm::enumerate(strings.getAsValueRange<StringAttr>()))
      positions[text] = static_cast<int64_t>(i);
    wanted = n.indices(llvm::map_to_vector(keys.strings, [&](StringRef key) {
      return positions.contains(key) ? positions.at(key) : int64_t{-1};
    }));
  } else if (!n.expect(wanted &&
                           isFloat(elementOf(wanted)) == isFloat(elementOf(x)),
                       "keys of the type of its input " + describe(x))) {
    return x;
  }
  Type wide = elementOf(x) == elementOf(wanted) ? elementOf(x)
              : isFloat(elementOf(x))           ? Type(n.getF64Type())
                                                : n.getI64Type();
  return isSame(n, unsqueeze(n, n.cast(x, wide), rankOf(x)),
                n.cast(wanted, wide));
}

/// The last of equal keys counts.
static void encode(NodeBuilder &n, const Column &keys, Column values) {
  if (!n.expect(keys.size() == values.size(),
                "a value for each of " + Twine(keys.size()) + " keys, found " +
                    Twine(values.size())))
    return;
  Labels &labels = n.getImporter().getLabels();
  Column fallback;
  if (n.hasAttr("default_tensor"))
    fallback = readColumn(n, "default_tensor");
  else if (!values.numbers)
    fallback.strings.emplace_back(n.hasAttr("default_string")
                                      ? n.stringAttr("default_string")
                                      : "_Unused");
  else if (isFloat(elementOf(values.numbers)))
    fallback.numbers =
        makeVector(n, n.getF32Type(), n.floatAttr("default_float", -0.0));
  else
    fallback.numbers = n.indices(n.intAttr("default_int64", -1));
  if (!n.expect(fallback.size() == 1 && !fallback.numbers == !values.numbers,
                "one value of the type of the others in 'default_tensor'"))
    return;

  llvm::append_range(values.strings, fallback.strings);
  Value table =
      values.numbers
          ? n.concat({values.numbers,
                      n.cast(fallback.numbers, elementOf(values.numbers))},
                     0)
          : labels.makeStrings(n, {values.size()}, values.strings);
  Value matches = matchKeys(n, n.input(0), keys);
  if (n.failed())
    return;
  // Position -1 is the fallback.
  Value positions = n.select(matches, ramp(n, keys.size(), n.getI32Type()), -1);
  n.yield(labels.lookUp(n, table,
                        n.max(n.reduce(ScalarOp::Max, positions, {-1}), -1)));
}

static void convertLabelEncoder(NodeBuilder &n) {
  Column keys = readColumn(n, findOnly(n, "keys_"));
  encode(n, keys, readColumn(n, findOnly(n, "values_")));
}

static void convertCategoryMapper(NodeBuilder &n) {
  Column keys = readColumn(n, "cats_int64s");
  Column values = readColumn(n, "cats_strings");
  if (n.getImporter().getLabels().findStrings(n.input(0)))
    std::swap(keys, values);
  encode(n, keys, values);
}

static void convertOneHotEncoder(NodeBuilder &n) {
  Value x = n.input(0);
  Value hot = matchKeys(n, n.cast(x, n.getI64Type()),
                        readColumn(n, findOnly(n, "cats_")));
  if (n.failed())
    return;
  // NaN is cast to 0, but is no category.
  if (isFloat(elementOf(x)))
    hot = n.both(hot, unsqueeze(n, n.eq(x, x), rankOf(x)));
  if (!n.boolAttr("zeros", true))
    require(n,
            n.reduce(ScalarOp::Min, n.reduce(ScalarOp::Max, hot, {-1}),
                     axisRange(0, rankOf(x))),
            "finds a value that is none of its categories");
  n.yield(n.cast(hot, n.getF32Type()));
}

OpFamily getFeatureOps() {
  static const OpEntry ops[] = {
      {"ai.onnx.ml.ArrayFeatureExtractor", 1, 2, convertArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", 1, 1, convertBinarizer, "threshold"},
      {"ai.onnx.ml.CategoryMapper", 1, 1, convertCategoryMapper,
       "cats_int64s cats_strings default_int64 default_string"},
      {"ai.onnx.ml.FeatureVectorizer", 1, variadic, convertFeatureVectorizer,
       "inputdimensions"},
      {"ai.onnx.ml.Imputer", 1, 1, convertImputer,
       "imputed_value_floats imputed_value_int64s replaced_value_float "
       "replaced_value_int64"},
      {"ai.onnx.ml.LabelEncoder", 2, 1, convertLabelEncoder,
       "default_float default_int64 default_string default_tensor keys_floats "
       "keys_int64s keys_strings keys_tensor values_floats values_int64s "
       "values_strings values_tensor",
       "Each element is compared with every key."},
      {"ai.onnx.ml.Normalizer", 1, 1, convertNormalizer, "norm"},
      {"ai.onnx.ml.OneHotEncoder", 1, 1, convertOneHotEncoder,
       "cats_int64s cats_strings zeros"},
      {"ai.onnx.ml.Scaler", 1, 1, convertScaler, "offset scale"},
      {"ai.onnx.ml.ZipMap", 1, 1, convertZipMap,
       "classlabels_int64s classlabels_strings",
       "Gives its input, with a column for each label."},
  };
  return ops;
}

} // namespace gcomp::onnx
