//===- Load.cpp - Imports each entry and joins them -----------------------===//

#include "gcomp/Import/Load.h"

#include "LastPosition.h"
#include "Sizes.h"

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Import/Names.h"
#include "gcomp/Support/Locations.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace gcomp {

static bool hasName(Attribute attribute, StringRef name) {
  auto text = dyn_cast_or_null<StringAttr>(attribute);
  return text && text.getValue() == name;
}

static Expected<unsigned> findInput(func::FuncOp entry, StringRef name) {
  for (unsigned i = 0; i < entry.getNumArguments(); ++i)
    if (hasName(entry.getArgAttr(i, graph::nameAttr), name))
      return i;
  return usageError("'" + name +
                    "' has a default value, so it is no input of the compiled "
                    "model");
}

static SmallVector<unsigned, 1> findResults(func::FuncOp entry,
                                            StringRef name) {
  SmallVector<unsigned, 1> positions;
  for (unsigned i = 0; i < entry.getNumResults(); ++i)
    if (hasName(entry.getResultAttr(i, graph::nameAttr), name))
      positions.push_back(i);
  return positions;
}

static Error applyState(func::FuncOp entry, const Flags::State &state) {
  std::string flag = "--state " + state.input + "=" + state.output + ": ";
  Expected<unsigned> input = findInput(entry, state.input);
  if (!input)
    return input.takeError();
  Attribute position = Builder(entry).getI64IntegerAttr(*input);
  SmallVector<unsigned, 1> results = findResults(entry, state.output);
  for (unsigned i = 0; i < entry.getNumResults(); ++i) {
    if (entry.getResultAttr(i, graph::stateAttr) != position)
      continue;
    if (llvm::is_contained(results, i))
      return Error::success();
    return usageError(flag + "the model pairs that input with another output");
  }
  for (unsigned i : results) {
    if (entry.getResultAttr(i, graph::stateAttr))
      continue;
    Type before = entry.getArgumentTypes()[*input];
    Type after = entry.getResultTypes()[i];
    if (!graph::canShareBuffer(before, after))
      return usageError(flag + "one buffer needs one type, found " +
                        graph::formatType(before) + " and " +
                        graph::formatType(after));
    entry.setResultAttr(i, graph::stateAttr, position);
    return Error::success();
  }
  return usageError(flag + "no output of that name is free to be a state");
}

static Error applyLast(func::FuncOp entry, const Flags::Last &last) {
  std::string flag =
      "--last " + last.output + "=" + std::to_string(last.axis) + ": ";
  SmallVector<unsigned, 1> results = findResults(entry, last.output);
  if (results.size() != 1 || entry.getResultAttr(results[0], graph::stateAttr))
    return usageError(flag + "expected one output that is not a state");
  auto type = cast<RankedTensorType>(entry.getResultTypes()[results[0]]);
  if (last.axis < -type.getRank() || last.axis >= type.getRank())
    return usageError(flag + graph::formatType(type) + " has no such axis");
  return succeeded(keepLastPosition(
             entry, results[0], graph::resolveAxis(last.axis, type.getRank())))
             ? Error::success()
             : reportedError();
}

static Expected<GradientRequest>
resolveGradient(func::FuncOp entry, const Flags::Gradient &gradient) {
  std::string flag = (gradient.jacobian ? "--jacobian " : "--grad ") +
                     gradient.output + "=" + gradient.input + ": ";
  Expected<unsigned> input = findInput(entry, gradient.input);
  if (!input)
    return input.takeError();
  SmallVector<unsigned, 1> results = findResults(entry, gradient.output);
  if (results.empty())
    return usageError(flag + "expected an output that is one tensor");
  for (Type type : {entry.getResultTypes()[results.front()],
                    entry.getArgumentTypes()[*input]})
    if (!graph::isFloat(cast<RankedTensorType>(type).getElementType()))
      return usageError(flag + "expected floating-point tensors, found " +
                        graph::formatType(type));
  return GradientRequest{results.front(), *input, gradient.jacobian,
                         gradient.getName()};
}

static Error applyGradients(func::FuncOp entry, const Flags &flags,
                            const LoadOptions &options) {
  if (flags.gradients.empty())
    return Error::success();
  if (!options.appendGradients)
    return usageError("this command takes no --grad or --jacobian");
  // A derivative of a derivative waits until that is a result.
  for (ArrayRef rest = flags.gradients; !rest.empty();) {
    SmallVector<GradientRequest> requests;
    do {
      Expected<GradientRequest> request =
          resolveGradient(entry, rest.consume_front());
      if (!request)
        return request.takeError();
      requests.push_back(*request);
    } while (!rest.empty() && !rest.front().isNested);
    if (failed(options.appendGradients(entry, requests)) ||
        failed(verify(entry->getParentOp())))
      return reportedError();
  }

  llvm::BitVector unlisted(entry.getNumResults());
  for (StringRef name :
       ArrayRef(flags.import.outputs).take_back(flags.unlistedOutputs))
    if (unsigned i = findResults(entry, name).front();
        !entry.getResultAttr(i, graph::stateAttr))
      unlisted.set(i);
  entry.front().getTerminator()->eraseOperands(unlisted);
  return succeeded(entry.eraseResults(unlisted)) ? Error::success()
                                                 : reportedError();
}

static LogicalResult checkStates(func::FuncOp function) {
  llvm::BitVector taken(function.getNumArguments());
  for (auto [i, type] : llvm::enumerate(function.getResultTypes())) {
    Attribute state = function.getResultAttr(i, graph::stateAttr);
    if (!state)
      continue;
    if (!function.isPublic()) {
      function.removeResultAttr(i, graph::stateAttr);
      continue;
    }
    auto number = dyn_cast<IntegerAttr>(state);
    int64_t input =
        number && number.getType().isSignlessInteger(64) ? number.getInt() : -1;
    if (input < 0 || input >= std::ssize(taken) || taken.test(input))
      return emitError(function.getLoc())
             << "each state of '" << function.getName()
             << "' needs an input of its own, found " << state;
    taken.set(input);
    if (Type before = function.getArgumentTypes()[input];
        before != type && !(graph::isTensor(before) && graph::isTensor(type) &&
                            graph::canShareBuffer(before, type)))
      return emitError(function.getLoc())
             << "a state of '" << function.getName()
             << "' needs one type, found " << graph::formatType(before)
             << " and " << graph::formatType(type);
  }
  return success();
}

static LogicalResult checkLabels(func::FuncOp function) {
  auto isNumber = [](Attribute label) {
    auto number = dyn_cast<IntegerAttr>(label);
    return number && number.getType().isSignlessInteger(64);
  };
  for (unsigned i = 0; i < function.getNumResults(); ++i) {
    Attribute given = function.getResultAttr(i, graph::labelsAttr);
    auto labels = dyn_cast_or_null<ArrayAttr>(given);
    if (given && (!labels || labels.empty() ||
                  !(llvm::all_of(labels, isNumber) ||
                    llvm::all_of(labels, llvm::IsaPred<StringAttr>))))
      return emitError(function.getLoc())
             << "the labels of an output must be one or more strings, or else "
                "integers, found "
             << given;
  }
  return success();
}

/// The C interface passes tensors and nothing else.
static LogicalResult checkEntries(ModuleOp module) {
  SymbolTableCollection symbols;
  for (auto entry : module.getOps<func::FuncOp>()) {
    if (failed(checkStates(entry)) || failed(checkLabels(entry)))
      return failure();
    if (!entry.isPublic())
      continue;
    for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(),
                                              entry.getResultTypes()))
      if (!graph::isTensor(type))
        return emitError(entry.getLoc())
               << "the inputs and outputs of the entry '" << entry.getName()
               << "' must be tensors, found " << graph::formatType(type);
    llvm::StringSet<> names;
    for (const graph::Size &size : graph::findGivenSizes(entry, symbols))
      if (!names.insert(size.getName()).second)
        return emitError(entry.getLoc())
               << "the size '" << size.getName() << "' has two ranges in the "
               << "entry '" << entry.getName() << "'";
  }
  return success();
}

static Expected<OwningOpRef<ModuleOp>> importOnce(Importer &importer,
                                                  const ImportSizes &sizes,
                                                  const Flags &flags,
                                                  const LoadOptions &options) {
  OwningOpRef<ModuleOp> module = importer.import(sizes.options);
  if (!module || failed(verify(*module)) || failed(checkEntries(*module)))
    return reportedError();
  auto main = module->lookupSymbol<func::FuncOp>("main");
  for (const Flags::State &state : flags.states)
    if (Error error = applyState(main, state))
      return error;
  for (const Flags::Last &last : flags.lasts)
    if (Error error = applyLast(main, last))
      return error;
  if (Error error = applyGradients(main, flags, options))
    return error;
  return module;
}

static std::string describeEntry(const Flags::Entry &entry) {
  SmallVector<std::string> sizes;
  for (const auto &[name, size] : entry.dims)
    sizes.push_back(name + "=" + formatRange(size));
  return "in the entry '" + entry.name + "', where " + llvm::join(sizes, ", ");
}

static Error nameEntry(Error error, const Flags::Entry &entry) {
  return handleErrors(std::move(error), [&](const UsageError &usage) {
    return usageError(describeEntry(entry) + ": " + usage.message());
  });
}

/// As importOnce(), and all errors name `entry`, those of later passes too.
static Expected<OwningOpRef<ModuleOp>>
importEntry(MLIRContext *context, Importer &importer, const Flags::Entry &entry,
            const ImportSizes &sizes, const Flags &flags,
            const LoadOptions &options) {
  std::string words = describeEntry(entry);
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    noteEntry(diagnostic, words);
    return failure();
  });
  Expected<OwningOpRef<ModuleOp>> module =
      importOnce(importer, sizes, flags, options);
  if (!module)
    return nameEntry(module.takeError(), entry);
  for (auto function : (*module)->getOps<func::FuncOp>())
    markEntry(function, words);
  return module;
}

/// Gives functions the names that `rename` picks, in calls to them as well.
static void renameFunctions(ModuleOp module,
                            function_ref<std::string(func::FuncOp)> rename) {
  DenseMap<Attribute, FlatSymbolRefAttr> renamed;
  for (auto function : module.getOps<func::FuncOp>()) {
    auto before = FlatSymbolRefAttr::get(function);
    function.setName(rename(function));
    renamed[before] = FlatSymbolRefAttr::get(function);
  }
  module.walk([&](Operation *op) {
    if (FlatSymbolRefAttr callee = renamed.lookup(op->getAttr("callee")))
      op->setAttr("callee", callee);
  });
}

/// Moves the functions of `part` into `whole`, with `main` as the entry `name`.
static Error addEntry(ModuleOp whole, ModuleOp part, StringRef name) {
  llvm::StringSet<> taken = {name};
  for (auto function : whole.getOps<func::FuncOp>())
    if (!taken.insert(function.getName()).second && function.isPublic())
      return usageError("--entry " + name +
                        ": the model exports a function of that name");
  auto freshName = [&](StringRef base) {
    std::string fresh = (base + "." + name).str();
    while (!taken.insert(fresh).second)
      fresh += "_";
    return fresh;
  };
  renameFunctions(whole, [&](func::FuncOp function) {
    return function.getName() == name ? freshName(name)
                                      : function.getName().str();
  });
  renameFunctions(part, [&](func::FuncOp function) {
    if (function.getName() == "main")
      return name.str();
    function.setPrivate();
    return freshName(function.getName());
  });
  whole.getBody()->getOperations().splice(whole.getBody()->end(),
                                          part.getBody()->getOperations());
  return Error::success();
}

static void stripNames(ModuleOp module) {
  module.walk([](Operation *op) {
    if (op->getRawDictionaryAttrs().empty())
      return;
    NamedAttrList attributes(op->getDiscardableAttrDictionary());
    for (StringRef name : {graph::nameAttr, outputNamesAttr, inputNamesAttr})
      attributes.erase(name);
    op->setDiscardableAttrs(attributes.getDictionary(op->getContext()));
  });
}

static Error reportOpenSizes(const Twine &subject, const ImportSizes &sizes) {
  return usageError(subject + " has sizes that are still open; add " +
                    llvm::join(sizes.missingFlags, " ") +
                    ", with a number or a range such as 1..8 for each N");
}

Expected<OwningOpRef<ModuleOp>> Model::load(const LoadOptions &options) {
  Expected<Flags> flags = parseFlags(context, options, summary, files);
  if (!flags)
    return flags.takeError();

  if (!options.bounds.empty() && !format.starts_with("ONNX"))
    return usageError("--bound is for ONNX models; a graph gives the bound in "
                      "its 'define_size'");

  // Every flag is checked before the first import, which may be slow.
  std::vector<ImportSizes> entrySizes;
  Expected<ImportSizes> base = resolveSizes(*importer, summary, *flags, {});
  if (!base)
    return base.takeError();
  if (!base->missingFlags.empty() && flags->entries.empty())
    return reportOpenSizes("the model", *base);
  for (const Flags::Entry &entry : flags->entries) {
    Expected<ImportSizes> sizes =
        resolveSizes(*importer, summary, *flags, entry.dims);
    if (!sizes)
      return nameEntry(sizes.takeError(), entry);
    if (!sizes->missingFlags.empty())
      return reportOpenSizes("the entry '" + entry.name + "'", *sizes);
    entrySizes.push_back(*sizes);
  }

  OwningOpRef<ModuleOp> whole;
  if (base->missingFlags.empty())
    if (Error error =
            importOnce(*importer, *base, *flags, options).moveInto(whole))
      return error;
  for (auto [entry, sizes] : llvm::zip_equal(flags->entries, entrySizes)) {
    Expected<OwningOpRef<ModuleOp>> part =
        importEntry(context, *importer, entry, sizes, *flags, options);
    if (!part)
      return part.takeError();
    if (!whole)
      whole = ModuleOp::create(part->get().getLoc());
    if (Error error = addEntry(*whole, **part, entry.name))
      return error;
  }
  if (!options.keepNames)
    stripNames(*whole);
  return whole;
}

} // namespace gcomp
