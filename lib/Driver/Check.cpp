//===- Check.cpp - gcomp check --------------------------------------------===//

#include "CheckLayers.h"
#include "Diagnostics.h"
#include "InventInputs.h"
#include "Invocation.h"
#include "gcomp/Driver/OutputFiles.h"
#include "gcomp/Import/TensorFiles/Npy.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using gcomp::graph::HostTensor;

namespace gcomp {
namespace {

/// Deep networks in f32 stay ten times below this, Winograd's rounding
/// included.
constexpr double floatTolerance = 1e-4;
/// A few steps of bf16, each of which is up to 2^-7.
constexpr double halfTolerance = 2e-2;

/// How far a tensor is from its reference.
struct Distance {
  double error = 0, tolerance = 0;
  /// What a reader needs besides the error.
  std::string detail = {};

  bool strays() const { return error > tolerance; }
};

/// An output, a new state or the result of a layer.
struct Result {
  std::string name;
  HostTensor value;
  /// Has no finite element, though the sizes of the call leave room for one.
  bool isBlank = false;
};

/// How to make up what the command line leaves open, for one call.
struct Trial {
  std::map<std::string, int64_t> sizes;
  bool positive = false;
};

/// What a trial gave.
struct Outcome {
  std::vector<Result> results;
  /// Why the call failed, if it did.
  std::string failure;
};
using Outcomes = std::vector<Outcome>;

/// Only one Compilation may live at a time, so what each gives is copied.
class Checker {
public:
  Checker(const CompileOptions &options, const CallOptions &call,
          const CheckOptions &check);
  Error run();

private:
  HostTensor keep(const HostTensor &tensor);
  Error readExpectation(StringRef argument, const Interface::Entry &entry);
  Error checkCanCompare(const Invocation &invocation) const;
  /// Makes up the inputs at the positions `missing`, and calls once.
  Outcome attempt(Invocation &invocation, ArrayRef<size_t> missing,
                  const Trial &trial);
  /// Also chooses the trials.
  Expected<Outcomes> runTested();
  /// With `firstLayer`, gives the results of some layers from that one on, in
  /// place of the outputs.
  Expected<Outcomes> runAgain(CompileOptions with, ArrayRef<Trial> chosen,
                              std::optional<size_t> firstLayer = {});
  Expected<std::vector<Result>> runLayers(const CompileOptions &with,
                                          const Trial &trial, size_t first);
  Error reportFirstStray(const Trial &trial);
  /// `plain` is null if every result has an expectation.
  Error compare(const Trial &trial, const Outcome &tested,
                const Outcome *plain);
  Error checkNoneIsBlank(const Outcomes &tested) const;

  const CompileOptions &options;
  const CallOptions &call;
  const CheckOptions &check;
  CompileOptions plainOptions;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::string entryName;
  /// The first has the largest sizes.
  std::vector<Trial> trials;
  bool inventsInputs = false;
  /// The variant that ran, if there are several CPUs.
  std::string cpu;
  /// By the number of the result, each under the name of its file.
  std::map<size_t, Result> expectations;
};

} // namespace

static void measureFloats(const HostTensor &found, const HostTensor &reference,
                          Distance &distance) {
  double largest = 0;
  int64_t unmatched = 0, matched = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    double a = found.getFloat(i), b = reference.getFloat(i);
    if (std::isfinite(a) && std::isfinite(b))
      largest = std::max(largest, std::abs(b));
    else
      ++(a == b || (std::isnan(a) && std::isnan(b)) ? matched : unmatched);
  }
  if (unmatched > 0) {
    distance.error = INFINITY;
    distance.detail =
        formatv("{0} NaN or infinite unlike the other", unmatched);
    return;
  }

  double scale = largest > 0 ? largest : 1;
  double errorSquares = 0, squares = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    double b = reference.getFloat(i) / scale;
    if (!std::isfinite(b))
      continue;
    double error = std::abs(found.getFloat(i) / scale - b);
    distance.error = std::max(distance.error, error);
    errorSquares += error * error;
    squares += b * b;
  }
  raw_string_ostream os(distance.detail);
  if (squares > 0)
    os << format("rms %.2g", std::sqrt(errorSquares / squares));
  else
    os << "no value but 0 to compare with";
  if (matched > 0)
    os << ", " << matched << " NaN or infinite in both";
}

/// Floats err by their largest difference over the reference's largest
/// magnitude, and other types by the share of elements that differ.
static Distance measure(const HostTensor &found, const HostTensor &reference,
                        std::optional<double> tolerance) {
  mlir::Type element = found.getElementType();
  bool isFloat = graph::isFloat(element);
  Distance distance;
  distance.tolerance =
      tolerance.value_or(!isFloat                 ? 0
                         : graph::isHalf(element) ? halfTolerance
                                                  : floatTolerance);
  if (found.getShape() != reference.getShape()) {
    distance.error = INFINITY;
    distance.detail = "the other is " + graph::formatType(reference.getType());
  } else if (isFloat) {
    measureFloats(found, reference, distance);
  } else {
    int64_t unequal = count_if(seq(found.size()), [&](int64_t i) {
      return found.getBits(i) != reference.getBits(i);
    });
    distance.error = unequal ? static_cast<double>(unequal) / found.size() : 0;
    distance.detail = formatv("{0} of {1} differ", unequal, found.size());
  }
  return distance;
}

static void print(const Twine &subject, const HostTensor &found,
                  const Distance &distance, StringRef reference) {
  outs() << makePrintable(subject.str()) << ": "
         << graph::formatType(found.getType())
         << format(", error %.2g (", distance.error) << distance.detail
         << ") against " << makePrintable(reference)
         << format(", %s %g\n", distance.strays() ? "above" : "within",
                   distance.tolerance);
}

/// The positions of the outputs and states.
static SmallVector<size_t> findResults(const Interface::Entry &entry) {
  SmallVector<size_t> results;
  for (auto [i, buffer] : enumerate(entry.buffers))
    if (buffer.role != Interface::Role::Input)
      results.push_back(i);
  return results;
}

static bool isBlank(Invocation &invocation, size_t position,
                    const HostTensor &value) {
  const Interface::Entry &entry = invocation.getEntry();
  if (value.size() == 0)
    return none_of(
        entry.buffers[position].resultSizes, [&](const graph::Size &size) {
          return entry.isForeseen(size) &&
                 invocation.getSizes().substitute(size).highest() <= 0;
        });
  return graph::isFloat(value.getElementType()) &&
         none_of(seq(value.size()),
                 [&](int64_t i) { return std::isfinite(value.getFloat(i)); });
}

/// Has the sizes that nothing gave at their largest, at their least, and
/// between those, where an odd size leaves a part of a vector or a tile over.
static SmallVector<Trial> chooseSizes(Invocation &invocation) {
  Trial largest, least, between;
  for (auto [field, high] : zip(invocation.getEntry().getGivenSizes(),
                                invocation.getSizes().getValues())) {
    if (!is_contained(invocation.getAssumedSizes(), field.name))
      continue;
    int64_t low = field.size.lowest(), middle = low + (high - low) / 2;
    largest.sizes[field.name] = high;
    least.sizes[field.name] = low;
    between.sizes[field.name] = (middle | 1) < high ? middle | 1 : middle;
  }
  SmallVector<Trial> chosen = {largest};
  if (least.sizes != largest.sizes)
    chosen.push_back(least);
  if (between.sizes != least.sizes)
    chosen.push_back(between);
  return chosen;
}

static std::string describe(const Trial &trial) {
  SmallVector<std::string> parts;
  for (const auto &[name, value] : trial.sizes)
    parts.push_back(name + "=" + std::to_string(value));
  if (trial.positive || parts.empty())
    parts.push_back(trial.positive ? "floats in (0, 1]" : "floats in [-1, 1]");
  return "with " + makePrintable(join(parts, ", "));
}

Checker::Checker(const CompileOptions &options, const CallOptions &call,
                 const CheckOptions &check)
    : options(options), call(call), check(check), plainOptions(options) {
  plainOptions.optimize = plainOptions.compact = false;
  plainOptions.precision = CompileOptions().precision;
  plainOptions.cpu.clear();
}

HostTensor Checker::keep(const HostTensor &tensor) {
  mlir::Type element = graph::parseElementType(
      &context, graph::formatType(tensor.getElementType()));
  return HostTensor::create(
      mlir::RankedTensorType::get(tensor.getShape(), element),
      [&](MutableArrayRef<char> bytes) {
        copy(tensor.expand().getBytes(), bytes.begin());
      });
}

Error Checker::readExpectation(StringRef argument,
                               const Interface::Entry &entry) {
  SmallVector<size_t> results = findResults(entry);
  auto nameOf = [&](size_t i) {
    return StringRef(entry.buffers[i].resultName);
  };
  Expected<size_t> number = matchName("--expect", argument, "an output",
                                      map_to_vector(results, nameOf));
  if (!number)
    return number.takeError();
  const Interface::Buffer &buffer = entry.buffers[results[*number]];
  StringRef path = argument.drop_front(buffer.resultName.size() + 1);
  Expected<HostTensor> value = readNpy(buffer.type.getContext(), path);
  if (!value)
    return value.takeError();
  mlir::Type found = value->getElementType();
  mlir::Type wanted = buffer.type.getElementType();
  if (found != wanted && !(graph::isFloat(found) && graph::isFloat(wanted)))
    return makeError(formatv("{0}: expected {1} for output '{2}', found {3}",
                             path, graph::formatType(buffer.resultType),
                             buffer.resultName,
                             graph::formatType(value->getType())));
  if (!expectations.try_emplace(*number, path.str(), keep(*value)).second)
    return usageError("--expect: '" + buffer.resultName + "' is given twice");
  return Error::success();
}

Error Checker::checkCanCompare(const Invocation &invocation) const {
  const Interface::Entry &entry = invocation.getEntry();
  SmallVector<size_t> missing = invocation.getMissingInputs();
  if (!expectations.empty() && !missing.empty())
    return usageError(
        "--expect needs the inputs that it belongs to; add --input " +
        entry.buffers[missing.front()].name + "=FILE.npy");
  if (!expectations.empty() && !invocation.getAssumedSizes().empty())
    return usageError(
        "--expect needs the sizes that it belongs to; add --size " +
        invocation.getAssumedSizes().front() + "=N");
  if (expectations.size() == findResults(entry).size())
    return Error::success();
  if (!options.optimize && options.precision == plainOptions.precision)
    return usageError("-O0 would be compared with itself; leave it out, or "
                      "give --expect for every output");
  if (isStream(options.input))
    return usageError("the model must be a file, as it is compiled again to "
                      "compare with -O0");
  return Error::success();
}

Outcome Checker::attempt(Invocation &invocation, ArrayRef<size_t> missing,
                         const Trial &trial) {
  const Interface::Entry &entry = invocation.getEntry();
  for (auto [field, value] :
       zip(entry.getGivenSizes(), invocation.getSizes().getValues()))
    if (trial.sizes.contains(field.name))
      value = trial.sizes.at(field.name);
  if (Error error = inventInputs(invocation, missing, trial.positive))
    return {{}, toString(std::move(error))};
  Outcome outcome;
  for (size_t i : findResults(entry)) {
    HostTensor value = keep(invocation.getBuffer(i));
    outcome.results.push_back(
        {entry.buffers[i].resultName, value, isBlank(invocation, i, value)});
  }
  return outcome;
}

Expected<Outcomes> Checker::runTested() {
  Compilation compilation(options);
  Invocation invocation(compilation, call);
  if (Error error = invocation.readInputs())
    return error;
  entryName = invocation.getEntry().name;
  for (const std::string &argument : check.expectations)
    if (Error error = readExpectation(argument, invocation.getEntry()))
      return error;
  if (Error error = checkCanCompare(invocation))
    return error;
  if (Error error = invocation.load())
    return error;
  if (compilation.getTarget().getCpus().size() > 1)
    cpu = invocation.getCpu();

  SmallVector<size_t> missing = invocation.getMissingInputs();
  inventsInputs = !missing.empty();
  bool inventsFloats = any_of(missing, [&](size_t i) {
    return graph::isFloat(invocation.getInputType(i).getElementType());
  });
  Outcomes outcomes;
  for (Trial &trial : chooseSizes(invocation)) {
    trials.push_back(trial);
    outcomes.push_back(attempt(invocation, missing, trial));
    if (!outcomes.front().failure.empty())
      return makeError(outcomes.front().failure);
    if (!inventsFloats ||
        none_of(outcomes.back().results, std::mem_fn(&Result::isBlank)))
      continue;
    // Logarithms, roots and thresholds do better with these.
    trial.positive = true;
    trials.push_back(trial);
    outcomes.push_back(attempt(invocation, missing, trial));
  }
  return outcomes;
}

Expected<Outcomes> Checker::runAgain(CompileOptions with,
                                     ArrayRef<Trial> chosen,
                                     std::optional<size_t> firstLayer) {
  // The first compile has made the reports and the warnings.
  with.printAfter.clear();
  with.remarks = with.timePasses = false;
  Compilation compilation(std::move(with));
  compilation.getContext()->getDiagEngine().registerHandler(
      [](mlir::Diagnostic &diagnostic) {
        return success(diagnostic.getSeverity() ==
                       mlir::DiagnosticSeverity::Warning);
      });
  std::vector<std::string> layers;
  if (firstLayer)
    compilation.editAfterImport([&](mlir::ModuleOp module) {
      layers = exposeLayers(module.lookupSymbol<mlir::func::FuncOp>(entryName),
                            *firstLayer);
    });
  Invocation invocation(compilation, call);
  if (Error error = invocation.readInputs())
    return error;
  if (firstLayer && layers.empty())
    return Outcomes(chosen.size());
  if (Error error = invocation.load())
    return error;
  SmallVector<size_t> missing = invocation.getMissingInputs();
  Outcomes outcomes;
  for (const Trial &trial : chosen) {
    outcomes.push_back(attempt(invocation, missing, trial));
    if (!firstLayer || !outcomes.back().failure.empty())
      continue;
    std::vector<Result> &results = outcomes.back().results;
    results.erase(results.begin(), results.end() - std::ssize(layers));
    for (auto [result, layer] : zip_equal(results, layers))
      result.name = layer;
  }
  return outcomes;
}

Expected<std::vector<Result>> Checker::runLayers(const CompileOptions &with,
                                                 const Trial &trial,
                                                 size_t first) {
  Expected<Outcomes> outcomes = runAgain(with, trial, first);
  if (!outcomes)
    return outcomes.takeError();
  if (!outcomes->front().failure.empty())
    return makeError(outcomes->front().failure);
  return std::move(outcomes->front().results);
}

Error Checker::reportFirstStray(const Trial &trial) {
  std::vector<Result> found, plain;
  for (size_t first = 0;; first += found.size()) {
    if (Error error = runLayers(options, trial, first).moveInto(found))
      return error;
    if (found.empty())
      break;
    if (Error error = runLayers(plainOptions, trial, first).moveInto(plain))
      return error;
    for (auto [layer, reference] : zip_equal(found, plain)) {
      Distance distance =
          measure(layer.value, reference.value, check.tolerance);
      if (!distance.strays())
        continue;
      print("the first layer that strays is '" + layer.name + "'", layer.value,
            distance, "-O0");
      return Error::success();
    }
  }
  outs() << "no layer strays once the result of each is stored, so the error "
            "comes from fusing or folding them\n";
  return Error::success();
}

Error Checker::compare(const Trial &trial, const Outcome &tested,
                       const Outcome *plain) {
  if (plain && tested.failure.empty() != plain->failure.empty())
    return makeError(tested.failure.empty()
                         ? "only with -O0, " + plain->failure
                         : "unlike with -O0, " + tested.failure);
  // A model need not take every size in a range.
  if (!tested.failure.empty()) {
    outs() << "not compared, as the call fails with -O0 too\n";
    return Error::success();
  }

  ArrayRef<Result> results = tested.results;
  size_t strays = 0;
  bool straysFromPlain = false;
  for (auto [i, result] : enumerate(results)) {
    bool isPlain = !expectations.contains(i);
    Result reference =
        isPlain ? Result{"-O0", plain->results[i].value} : expectations.at(i);
    Distance distance = measure(result.value, reference.value, check.tolerance);
    print(result.name, result.value, distance, reference.name);
    strays += distance.strays();
    straysFromPlain |= isPlain && distance.strays();
  }
  outs().flush();
  if (straysFromPlain)
    if (Error error = reportFirstStray(trial))
      return error;
  outs().flush();
  if (strays == 0)
    return Error::success();
  return makeError(formatv("{0} of {1} outputs {2} above the tolerance", strays,
                           results.size(), strays == 1 ? "is" : "are"));
}

/// Goes by the largest sizes, since the least may give a result, such as an
/// empty sum, that says nothing.
Error Checker::checkNoneIsBlank(const Outcomes &tested) const {
  if (!inventsInputs)
    return Error::success();
  ArrayRef<Result> retried;
  if (trials.size() > 1 && trials[1].positive)
    retried = tested[1].results;
  for (auto [i, result] : enumerate(tested.front().results))
    if (result.isBlank && (retried.empty() || retried[i].isBlank))
      return makeError("'" + result.name +
                       "' has no finite value to compare; the inputs were "
                       "made up, so give real ones with --input");
  return Error::success();
}

Error Checker::run() {
  Outcomes tested, plain;
  if (Error error = runTested().moveInto(tested))
    return error;
  if (expectations.size() < tested.front().results.size())
    if (Error error = runAgain(plainOptions, trials).moveInto(plain))
      return error;

  if (!cpu.empty())
    outs() << "ran the variant for " << cpu << "\n";
  for (auto [i, trial] : enumerate(trials)) {
    if (trials.size() > 1)
      outs() << describe(trial) << ":\n";
    Error error =
        compare(trial, tested[i], plain.empty() ? nullptr : &plain[i]);
    outs().flush();
    if (error)
      return error;
  }
  return checkNoneIsBlank(tested);
}

ExitStatus checkCommand(const CompileOptions &options, const CallOptions &call,
                        const CheckOptions &check) {
  return report(Checker(options, call, check).run());
}

} // namespace gcomp
