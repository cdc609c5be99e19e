//===- Check.cpp - gcomp check --------------------------------------------===//

#include "CheckLayers.h"
#include "Diagnostics.h"
#include "InventInputs.h"
#include "Invocation.h"
#include "gcomp/Driver/OutputFiles.h"
#include "gcomp/Import/TensorFiles/Npy.h"

#include "llvm/ADT/SmallVectorExtras.h"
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
};
using Results = std::vector<Result>;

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
  /// Compiles, makes up the inputs that have no value, and calls once.
  Expected<Results> finish(Invocation &invocation);
  Expected<Results> runTested();
  /// With `firstLayer`, gives the results of some layers from that one on, in
  /// place of the outputs.
  Expected<Results> runAgain(CompileOptions with,
                             std::optional<size_t> firstLayer = {});
  Error reportFirstStray();

  const CompileOptions &options;
  const CallOptions &call;
  const CheckOptions &check;
  CompileOptions plainOptions;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::string entryName;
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

Expected<Results> Checker::finish(Invocation &invocation) {
  if (Error error = invocation.load())
    return error;
  if (Error error = inventInputs(invocation))
    return error;
  Results results;
  for (size_t i : findResults(invocation.getEntry()))
    results.push_back({invocation.getEntry().buffers[i].resultName,
                       keep(invocation.getBuffer(i))});
  return results;
}

Expected<Results> Checker::runTested() {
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
  return finish(invocation);
}

Expected<Results> Checker::runAgain(CompileOptions with,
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
    return Results();
  Expected<Results> results = finish(invocation);
  if (results && firstLayer) {
    results->erase(results->begin(), results->end() - std::ssize(layers));
    for (auto [result, layer] : zip_equal(*results, layers))
      result.name = layer;
  }
  return results;
}

Error Checker::reportFirstStray() {
  Results found, plain;
  for (size_t first = 0;; first += found.size()) {
    if (Error error = runAgain(options, first).moveInto(found))
      return error;
    if (found.empty())
      break;
    if (Error error = runAgain(plainOptions, first).moveInto(plain))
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

Error Checker::run() {
  Results results, plain;
  if (Error error = runTested().moveInto(results))
    return error;
  if (expectations.size() < results.size())
    if (Error error = runAgain(plainOptions).moveInto(plain))
      return error;

  size_t strays = 0;
  bool straysFromPlain = false;
  for (auto [i, result] : enumerate(results)) {
    bool isPlain = !expectations.contains(i);
    Result reference =
        isPlain ? Result{"-O0", plain[i].value} : expectations.at(i);
    Distance distance = measure(result.value, reference.value, check.tolerance);
    print(result.name, result.value, distance, reference.name);
    strays += distance.strays();
    straysFromPlain |= isPlain && distance.strays();
  }
  outs().flush();
  if (straysFromPlain)
    if (Error error = reportFirstStray())
      return error;
  outs().flush();
  if (strays == 0)
    return Error::success();
  return makeError(formatv("{0} of {1} outputs {2} above the tolerance", strays,
                           results.size(), strays == 1 ? "is" : "are"));
}

ExitStatus checkCommand(const CompileOptions &options, const CallOptions &call,
                        const CheckOptions &check) {
  return report(Checker(options, call, check).run());
}

} // namespace gcomp
