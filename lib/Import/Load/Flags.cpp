//===- Flags.cpp - The flags that shape a model's entries -----------------===//

#include "Flags.h"

#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace gcomp {
namespace {

using Tensor = ModelSummary::Tensor;
using Names = std::set<std::string>;

class FlagParser {
public:
  FlagParser(mlir::MLIRContext *context, const ModelSummary &model,
             WeightFiles &files);

  Expected<Flags> parse(const LoadOptions &options);

private:
  /// The names that one half of a flag may hold; null for any text.
  struct Half {
    const Names *names = nullptr;
    StringRef noun;
  };
  using Pair = std::pair<std::string, std::string>;

  Error fail(const Twine &reason) const {
    return usageError(current + ": " + reason);
  }
  Error failWithoutMain() const;
  Error unknown(Half half, StringRef name) const;
  Expected<Pair> split(StringRef text, StringRef form, Half left,
                       Half right) const;
  Half anInput() const { return {&inputs, "input"}; }
  Half aValue() const { return {&values, "value"}; }
  const Tensor &getInput(StringRef name) const;

  Error parseSizes(StringRef text, DimSizes &sizes) const;
  Error parseDim(StringRef text) { return parseSizes(text, flags.import.dims); }
  Error parseBound(StringRef text);
  Error parseEntry(StringRef text);
  Error parseShape(StringRef text);
  Error parseConstant(StringRef text);
  Error parseOutput(StringRef text);
  Error parseLast(StringRef text);
  Error parseState(StringRef text);
  Error parseStatePattern(StringRef text);
  Error addState(const Pair &pair);
  Error parseGrad(StringRef text) { return parseGradient(text, false); }
  Error parseJacobian(StringRef text) { return parseGradient(text, true); }
  Error parseGradient(StringRef text, bool jacobian);
  void completeOutputs();

  mlir::MLIRContext *context;
  const ModelSummary &model;
  WeightFiles &files;
  Names inputs, values;
  /// The flag in hand, as it was typed.
  std::string current;
  Flags flags;
};

} // namespace

std::string formatDeclaredType(const Tensor &tensor) {
  std::string text = tensor.element ? graph::formatType(tensor.element) : "";
  if (!tensor.shape)
    return text + "[...]";
  auto format = [](const ModelSummary::Dim &dim) {
    if (dim.size >= 0)
      return std::to_string(dim.size);
    return dim.name.empty() ? "?" : dim.name;
  };
  return text + "[" + join(map_range(*tensor.shape, format), ",") + "]";
}

std::string formatRange(const graph::Size &size) {
  return (size.isFixed() ? "" : std::to_string(size.lowest()) + "..") +
         std::to_string(size.highest());
}

/// Reads `N`, or `LOW..HIGH` as the range of `name`.
static std::optional<graph::Size> parseRange(StringRef text, StringRef name) {
  auto read = [](StringRef number, int64_t &value) {
    return !number.trim().getAsInteger(10, value);
  };
  auto [first, second] = text.split("..");
  int64_t lowest = 0;
  int64_t highest = 0;
  if (!read(first, lowest))
    return std::nullopt;
  if (!text.contains(".."))
    return lowest;
  if (!read(second, highest) || lowest < 0 || lowest > highest ||
      highest > graph::maxElements)
    return std::nullopt;
  return graph::Size::named(name, lowest, highest);
}

static bool fits(ArrayRef<graph::Size> shape, const Tensor &input) {
  return !input.shape ||
         equal(shape, *input.shape, [](const graph::Size &size, auto &dim) {
           return dim.size < 0 || size == dim.size;
         });
}

FlagParser::FlagParser(mlir::MLIRContext *context, const ModelSummary &model,
                       WeightFiles &files)
    : context(context), model(model), files(files), values(model.values) {
  for (const Tensor &input : model.inputs)
    inputs.insert(input.name);
  for (const Tensor &output : model.outputs)
    values.insert(output.name);
}

const Tensor &FlagParser::getInput(StringRef name) const {
  return *find_if(model.inputs,
                  [&](const Tensor &input) { return input.name == name; });
}

Error FlagParser::failWithoutMain() const {
  auto names = map_range(model.exports, [](const ModelSummary::Export &entry) {
    return entry.name;
  });
  return fail("this needs a function called 'main', and the file has only '" +
              join(names, "', '") + "'");
}

Error FlagParser::unknown(Half half, StringRef name) const {
  constexpr size_t maxListed = 12;
  std::string hint = suggest(name, *half.names);
  if (half.names->empty())
    hint = "; it has none";
  else if (hint.empty() && half.names->size() <= maxListed)
    hint = "; it has '" + join(*half.names, "', '") + "'";
  else if (hint.empty())
    hint = "; see 'gcomp inspect'";
  return fail("the model has no " + half.noun + " '" + name + "'" + hint);
}

/// Names may hold `=` themselves, so every place is tried.
Expected<FlagParser::Pair> FlagParser::split(StringRef text, StringRef form,
                                             Half left, Half right) const {
  auto holds = [](Half half, const std::string &name) {
    return !half.names || half.names->contains(name);
  };
  std::optional<Pair> found;
  std::optional<Pair> leftOnly;
  for (size_t at = text.find('='); at != StringRef::npos;
       at = text.find('=', at + 1)) {
    Pair pair(text.take_front(at), text.drop_front(at + 1));
    if (!holds(left, pair.first))
      continue;
    leftOnly = pair;
    if (!holds(right, pair.second))
      continue;
    if (found && right.names)
      return fail("this can pair '" + found->first + "' with '" +
                  found->second + "', or '" + pair.first + "' with '" +
                  pair.second + "'; rename one of them");
    found = pair;
  }
  if (found)
    return *found;
  if (leftOnly)
    return unknown(right, leftOnly->second);
  if (!text.contains('='))
    return fail("expected " + form);
  return unknown(left, text.split('=').first);
}

Error FlagParser::parseSizes(StringRef text, DimSizes &sizes) const {
  do {
    auto [name, rest] = text.split('=');
    auto [number, others] = rest.split(',');
    if (!model.dims.contains(name.str()) && !rest.empty())
      return unknown({&model.dims, "named dimension"}, name);
    std::optional<graph::Size> size = parseRange(number, name);
    if (!size || size->lowest() < 0 || size->highest() > graph::maxElements)
      return fail(
          "expected NAME=SIZE or NAME=LOW..HIGH, with sizes from 0 to " +
          Twine(graph::maxElements));
    if (sizes.try_emplace(name.str(), *size).first->second != *size)
      return fail("'" + name + "' already has the size " +
                  formatRange(sizes[name.str()]));
    text = others.ltrim();
  } while (!text.empty());
  return Error::success();
}

Error FlagParser::parseBound(StringRef text) {
  Pair pair("", text);
  if (text.contains('='))
    if (Error error = split(text, "[VALUE=]N", aValue(), {}).moveInto(pair))
      return error;
  int64_t bound = 0;
  if (StringRef(pair.second).getAsInteger(10, bound) || bound < 0 ||
      bound > graph::maxElements)
    return fail("expected [VALUE=]N, with N from 0 to " +
                Twine(graph::maxElements));
  if (flags.import.bounds.try_emplace(pair.first, bound).first->second != bound)
    return fail("another --bound says otherwise");
  return Error::success();
}

Error FlagParser::parseEntry(StringRef text) {
  auto [name, sizes] = text.split(':');
  if (name.empty() || name.contains('=') || sizes.empty())
    return fail("expected NAME:DIM=SIZE[,DIM=SIZE...]");
  if (name == "main" || any_of(flags.entries, [&](const Flags::Entry &entry) {
        return entry.name == name;
      }))
    return fail("the name '" + name + "' is taken");
  flags.entries.push_back({name.str(), {}});
  return parseSizes(sizes, flags.entries.back().dims);
}

Error FlagParser::parseShape(StringRef text) {
  Expected<Pair> pair = split(text, "INPUT=SIZE,SIZE,...", anInput(), {});
  if (!pair)
    return pair.takeError();
  graph::Sizes shape;
  for (StringRef rest = pair->second; !rest.empty();
       rest = rest.split(',').second) {
    std::optional<graph::Size> size =
        parseRange(rest.split(',').first,
                   pair->first + "_" + std::to_string(shape.size()));
    if (!size)
      return fail("expected sizes or ranges with commas between them, as in "
                  "1,3,32..640,224");
    shape.push_back(*size);
  }
  if (!graph::isValidShape(graph::boundsOf(shape)))
    return fail("sizes cannot be negative, and the limits are " +
                Twine(graph::maxRank) + " axes and " +
                Twine(graph::maxElements) + " elements");
  const Tensor &input = getInput(pair->first);
  if (!fits(shape, input))
    return fail("'" + input.name + "' is declared as " +
                formatDeclaredType(input) +
                "; its rank and fixed sizes cannot change");
  if (flags.import.shapes.try_emplace(input.name, shape).first->second != shape)
    return fail("'" + input.name + "' already has another shape");
  return Error::success();
}

Error FlagParser::parseConstant(StringRef text) {
  Expected<Pair> pair = split(text, "INPUT=FILE.npy", anInput(), {});
  if (!pair)
    return pair.takeError();
  Expected<graph::HostTensor> data = readNpy(context, pair->second);
  if (!data)
    return data.takeError();
  files.record(pair->second);

  const Tensor &input = getInput(pair->first);
  if ((input.element && input.element != data->getElementType()) ||
      !fits(graph::toSizes(data->getShape()), input))
    return makeError(current + ": expected " + formatDeclaredType(input) +
                     ", found " + graph::formatType(data->getType()));
  auto shape = flags.import.shapes.find(input.name);
  if (shape != flags.import.shapes.end() &&
      shape->second != graph::toSizes(data->getShape()))
    return fail("--shape gives '" + input.name + "' another shape");
  if (!flags.import.constants.try_emplace(input.name, *data).second)
    return fail("'" + input.name + "' is a constant already");
  return Error::success();
}

Error FlagParser::parseOutput(StringRef text) {
  if (!values.contains(text.str()))
    return unknown(aValue(), text);
  flags.import.outputs.emplace_back(text);
  return Error::success();
}

Error FlagParser::parseLast(StringRef text) {
  Expected<Pair> pair = split(text, "OUTPUT=AXIS", aValue(), {});
  if (!pair)
    return pair.takeError();
  int64_t axis = 0;
  if (StringRef(pair->second).getAsInteger(10, axis))
    return fail("expected the number of an axis");
  flags.lasts.push_back({pair->first, axis});
  return Error::success();
}

Error FlagParser::addState(const Pair &pair) {
  if (flags.import.constants.contains(pair.first))
    return fail("--const makes '" + pair.first + "' a constant");
  for (const Flags::State &state : flags.states)
    if (state.input == pair.first)
      return fail("'" + state.input + "' is already paired with '" +
                  state.output + "'");
  flags.states.push_back({pair.first, pair.second});
  return Error::success();
}

Error FlagParser::parseStatePattern(StringRef text) {
  auto [prefix, rest] = text.split('*');
  auto [middle, outputSuffix] = rest.split('*');
  auto [suffix, outputPrefix] = middle.split('=');
  size_t before = flags.states.size();
  for (const Tensor &input : model.inputs) {
    StringRef stem = input.name;
    if (!stem.consume_front(prefix) || !stem.consume_back(suffix))
      continue;
    std::string output = (outputPrefix + stem + outputSuffix).str();
    if (!values.contains(output))
      return unknown(aValue(), output);
    if (Error error = addState({input.name, output}))
      return error;
  }
  if (flags.states.size() == before)
    return fail("no input matches '" + prefix + "*" + suffix + "'");
  return Error::success();
}

Error FlagParser::parseState(StringRef text) {
  // A `*` is a pattern only if the halves do not name tensors as they stand.
  Expected<Pair> pair = split(text, "INPUT=OUTPUT", anInput(), aValue());
  if (pair)
    return addState(*pair);
  if (!text.contains('*'))
    return pair.takeError();
  consumeError(pair.takeError());
  if (text.count('*') != 2 ||
      !text.slice(text.find('*'), text.rfind('*')).contains('='))
    return fail("expected one '*' on each side, as in 'past.*=present.*'");
  return parseStatePattern(text);
}

Error FlagParser::parseGradient(StringRef text, bool jacobian) {
  Names outputs = values;
  for (const Flags::Gradient &earlier : flags.gradients)
    outputs.insert(earlier.getName());
  Expected<Pair> pair =
      split(text, "OUTPUT=INPUT", {&outputs, aValue().noun}, anInput());
  if (!pair)
    return pair.takeError();
  if (flags.import.constants.contains(pair->second))
    return fail("--const makes '" + pair->second + "' a constant");
  flags.gradients.push_back(
      {pair->first, pair->second, jacobian, !values.contains(pair->first)});
  return Error::success();
}

/// Adds what states and gradients need to the outputs.
void FlagParser::completeOutputs() {
  std::vector<std::string> outputs = flags.import.outputs;
  if (outputs.empty())
    for (const Tensor &output : model.outputs)
      outputs.push_back(output.name);
  size_t listed = outputs.size();

  // A value that goes to two states takes two results.
  std::map<StringRef, int64_t> uses;
  for (const Flags::State &state : flags.states)
    if (++uses[state.output] > count(outputs, state.output))
      outputs.push_back(state.output);
  for (const Flags::Gradient &gradient : flags.gradients) {
    if (gradient.isNested || is_contained(outputs, gradient.output))
      continue;
    outputs.push_back(gradient.output);
    ++flags.unlistedOutputs;
  }
  if (outputs.size() > listed)
    flags.import.outputs = std::move(outputs);
}

Expected<Flags> FlagParser::parse(const LoadOptions &options) {
  struct Flag {
    StringRef name;
    ArrayRef<std::string> uses;
    Error (FlagParser::*parse)(StringRef);
  };
  // Each is checked against those before it.
  for (const Flag &flag : std::initializer_list<Flag>{
           {"--dim", options.dims, &FlagParser::parseDim},
           {"--entry", options.entries, &FlagParser::parseEntry},
           {"--shape", options.shapes, &FlagParser::parseShape},
           {"--bound", options.bounds, &FlagParser::parseBound},
           {"--const", options.constants, &FlagParser::parseConstant},
           {"--output", options.outputs, &FlagParser::parseOutput},
           {"--state", options.states, &FlagParser::parseState},
           {"--last", options.lasts, &FlagParser::parseLast},
           {"--grad", options.grads, &FlagParser::parseGrad},
           {"--jacobian", options.jacobians, &FlagParser::parseJacobian}}) {
    for (const std::string &text : flag.uses) {
      current = (flag.name + " " + text).str();
      if (!model.hasMain && flag.name != "--dim")
        return failWithoutMain();
      if (Error error = (this->*flag.parse)(text))
        return error;
    }
  }
  completeOutputs();
  flags.import.training = options.training;
  flags.examples = options.examples;
  return std::move(flags);
}

Expected<Flags> parseFlags(mlir::MLIRContext *context,
                           const LoadOptions &options,
                           const ModelSummary &model, WeightFiles &files) {
  return FlagParser(context, model, files).parse(options);
}

} // namespace gcomp
