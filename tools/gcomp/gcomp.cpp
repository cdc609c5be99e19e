//===- gcomp.cpp - The command line ---------------------------------------===//

#include "gcomp/Driver/Commands.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <csignal>
#include <sys/resource.h>
#include <unistd.h>

using namespace gcomp;

/// More than any machine has cores for, but few enough to catch a typing slip.
static constexpr int32_t maxThreads = 1024;

/// Each use takes one value, so that INPUT may follow it.
static void addList(CLI::App &app, const std::string &name,
                    const std::string &form, std::vector<std::string> &values,
                    const std::string &text) {
  app.add_option_function<std::string>(
         name, [](const std::string &) {}, text)
      ->type_name(form)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&values](const std::string &value) { values.push_back(value); });
}

static void addText(CLI::App &app, const std::string &name,
                    const std::string &form, std::string &value,
                    const std::string &text) {
  app.add_option(name, value, text)->type_name(form);
}

static void addSwitch(CLI::App &app, const std::string &name, bool &value,
                      bool whenGiven, const std::string &text) {
  app.add_flag_callback(name, [&value, whenGiven] { value = whenGiven; }, text);
}

/// Strictly decimal, whereas CLI11 reads 010 as 8 and lets numbers overflow.
template <typename Number>
static void addNumber(CLI::App &app, const std::string &name, Number &value,
                      Number low, Number high, const std::string &text) {
  auto parse = [=, &value](const std::string &given) {
    bool wrong = false;
    if constexpr (std::is_integral_v<Number>)
      wrong = llvm::StringRef(given).getAsInteger(10, value);
    else
      wrong = llvm::StringRef(given).getAsDouble(value);
    if (wrong || !(value >= low && value <= high))
      throw CLI::ValidationError(
          name, "expected a number from " + CLI::detail::to_string(low) +
                    " to " + CLI::detail::to_string(high) + ", found '" +
                    given + "'");
  };
  app.add_option_function<std::string>(name, parse, text)->type_name("N");
}

static void addLevel(CLI::App &app, CompileOptions &options) {
  auto parse = [&options](const std::string &given) {
    unsigned level = 2;
    options.compact = given == "s";
    if (!options.compact &&
        (llvm::StringRef(given).getAsInteger(10, level) || level > 3))
      throw CLI::ValidationError(
          "-O", "expected a number from 0 to 3, or s, found '" + given + "'");
    options.optimize = level > 0;
  };
  app.add_option_function<std::string>(
         "-O", parse, "-O0: plain scalar loops; -Os: a small object")
      ->type_name("N");
}

static void addCompileOptions(CLI::App &app, CompileOptions &options) {
  app.add_option("INPUT", options.input,
                 "ONNX, a JSON graph or MLIR text; - for standard input")
      ->type_name("")
      ->required();

  app.option_defaults()->group("Inputs and outputs (each may be repeated)");
  addList(app, "--dim", "NAME=N[..N]", options.dims,
          "Fix a named dimension, or give it a range");
  addList(app, "--shape", "IN=N,N...", options.shapes,
          "The same for each axis of an input");
  addList(app, "--bound", "[VALUE=]N", options.bounds,
          "Limit a size that follows from data");
  addList(app, "--const", "IN=FILE.npy", options.constants,
          "Make an input a constant");
  addList(app, "--output", "NAME", options.outputs,
          "Keep only these values as outputs");
  addList(app, "--last", "OUT=AXIS", options.lasts,
          "Compute only the last position along an axis");
  addList(app, "--entry", "NAME:DIM=N,...", options.entries,
          "Compile main again at other dimensions");
  addList(app, "--state", "IN=OUT", options.states,
          "Update an input in place; * pairs many");
  addList(app, "--grad", "OUT=IN", options.grads,
          "Add the gradient of sum(OUT) as an output");
  addList(app, "--jacobian", "OUT=IN", options.jacobians,
          "Add the Jacobian of OUT as an output");
  addSwitch(app, "--training", options.training, true,
            "Let an input turn Dropout on");

  app.option_defaults()->group("Code");
  addText(app, "--name", "PREFIX", options.name,
          "Prefix of symbols (default: the output's stem)");
  addText(app, "--target", "TRIPLE", options.target,
          "Such as aarch64-linux-gnu or arm64-apple-macos11");
  addText(app, "--cpu", "NAME,...", options.cpu,
          "Or 'portable' (this one, or --target's baseline)");
  app.add_option("--precision", options.precision,
                 "Round weights to bf16, int8 or int4 (default: f32)")
      ->option_text("TYPE")
      ->check(CLI::IsMember({"f32", "bf16", "int8", "int4"}));
  addLevel(app, options);
  addNumber<int64_t>(
      app, "--unroll-budget", options.controlFlow.unrollBudget, 0, INT64_MAX,
      "Nodes that a loop nest may grow by; 0: any (" +
          std::to_string(options.controlFlow.unrollBudget) + ")");
  addSwitch(app, "--no-unroll", options.controlFlow.unroll, false,
            "Keep every loop");
  addSwitch(app, "--no-prune-before-inline",
            options.controlFlow.pruneBeforeInline, false,
            "Inline whole bodies, and prune afterwards");
  addSwitch(app, "--no-fusion", options.fusion, false,
            "Give each op a kernel of its own");
  addSwitch(app, "--trace", options.trace, true,
            "Call the context's trace around each task");
  addSwitch(app, "--allow-outside-weights", options.allowOutsideWeights, true,
            "Let weight files lie outside the model's folder");

  app.option_defaults()->group("Reports (to standard error)");
  addList(app, "--print-after", "PASS", options.printAfter,
          "Print the IR after a pass, 'import' or 'all'");
  addSwitch(app, "--remarks", options.remarks, true,
            "Say what was unrolled, pruned and fused");
  addSwitch(app, "--time-passes", options.timePasses, true,
            "Say how long each step took");
}

static void addOutputOptions(CLI::App &app, OutputOptions &options) {
  app.add_option("-o", options.path, "The output; code gets a header beside it")
      ->type_name("FILE")
      ->required();
  addText(app, "--emit", "KIND", options.kind,
          "obj, so, asm, llvm, mlir, json or dot (by -o)");
  addSwitch(app, "--MD", options.depfile, true,
            "Write a depfile beside the output");
  addText(app, "--MF", "FILE", options.depfilePath, "Write the depfile there");
  addSwitch(app, "--MP", options.phonyTargets, true,
            "Add an empty rule for each weight file");
}

static void addCallOptions(CLI::App &app, CallOptions &options) {
  addList(app, "--input", "IN=FILE.npy", options.inputs,
          "The value of an input or a state");
  addList(app, "--size", "NAME=N", options.sizes,
          "A size with a range, if no input gives it");
  addText(app, "--call", "ENTRY", options.entry,
          "The entry to run (default: the first)");
  addNumber(app, "--threads", options.threads, 1, maxThreads,
            "Threads to run on (1)");
  addNumber<uint64_t>(app, "--seed", options.seed, 0, UINT64_MAX,
                      "The seed of a model that draws (0)");
}

/// The same in an installation and in the build tree.
static std::string getIncludeFolder(const char *program) {
  static char anchor;
  llvm::SmallString<256> path(
      llvm::sys::fs::getMainExecutable(program, &anchor));
  llvm::sys::path::append(path, "../../include/gcomp");
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return path.str().str();
}

static std::string replaceAll(std::string text, const std::string &from,
                              const std::string &to) {
  return CLI::detail::find_and_replace(std::move(text), from, to);
}

/// The arguments as CLI11 wants them: last first, and with two dashes on every
/// long option.
static std::vector<std::string> prepareArguments(char **begin, char **end) {
  std::vector<std::string> words;
  for (llvm::StringRef word : llvm::make_range(begin, end)) {
    if (word == "-MD" || word == "-MP" || word.starts_with("-MF")) {
      words.push_back("-" + word.take_front(3).str());
      if (word.size() > 3)
        words.push_back(word.drop_front(3).str());
    } else {
      words.push_back(word.str());
    }
  }
  return {words.rbegin(), words.rend()};
}

static ExitStatus execute(int argc, char **argv) {
  std::string command = argc > 1 ? argv[1] : "";
  if (!llvm::is_contained({"run", "check", "bench", "inspect"}, command))
    command.clear();

  CLI::App app("", command.empty() ? "gcomp" : "gcomp " + command);
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("REQUIRED", "");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  CompileOptions options;
  OutputOptions output;
  CallOptions call;
  BenchOptions bench;
  CheckOptions check;
  double tolerance = -1;
  std::string saveFolder;
  bool json = false;
  if (command.empty()) {
    app.description("Compiles a model to an object file and a C header.");
    app.footer(
        "Other commands, each with its own --help:\n"
        "  gcomp run INPUT        compile, and run once on .npy files\n"
        "  gcomp check INPUT      compile, and compare with -O0 or .npy files\n"
        "  gcomp bench INPUT      compile, and measure the time per call\n"
        "  gcomp inspect INPUT    list inputs, outputs and ops");
    app.set_version_flag("--version", "gcomp " GCOMP_VERSION,
                         "Print the version");
    app.add_flag_callback(
        "--print-include-dir",
        [&] { throw CLI::CallForVersion(getIncludeFolder(argv[0]), 0); },
        "Print where gcomp_pool.h and gcomp.mk are");
    addOutputOptions(app, output);
  } else if (command == "run") {
    app.description("Compiles a model, runs it once and prints its outputs.");
    addCallOptions(app, call);
    addText(app, "--save", "DIR", saveFolder, "Write each DIR/OUTPUT.npy");
  } else if (command == "check") {
    app.description(
        "Compiles a model, and compares its outputs with those "
        "expected, or else\nwith -O0. Inputs not given are made up.");
    addCallOptions(app, call);
    addList(app, "--expect", "OUT=FILE.npy", check.expectations,
            "The right value of an output");
    addNumber(app, "--tolerance", tolerance, 0.0, 1e6,
              "The most error that passes (1e-4 for f32)");
  } else if (command == "bench") {
    app.description("Compiles a model, and measures the time per call. Inputs "
                    "not given are made up.");
    addCallOptions(app, call);
    addNumber(app, "--seconds", bench.seconds, 0.0, 3600.0,
              "How long to measure (1)");
    addSwitch(app, "--profile", bench.profile, true, "Time each layer too");
    addText(app, "--timeline", "FILE", bench.timeline,
            "Write one call as a trace for Perfetto");
    addSwitch(app, "--json", bench.json, true, "Print JSON");
  } else {
    app.description("Lists a model's inputs, outputs, dimensions and ops.");
    addSwitch(app, "--json", json, true, "Print JSON");
  }
  addCompileOptions(app, options);

  try {
    app.parse(prepareArguments(argv + (command.empty() ? 1 : 2), argv + argc));
  } catch (const CLI::CallForHelp &) {
    std::string help = app.help();
    for (std::string flag : {"-MD", "-MF FILE", "-MP"})
      help = replaceAll(help, "-" + flag, flag + " ");
    llvm::outs() << replaceAll(help, "\n\n\n", "\n\n");
    return ExitStatus::Done;
  } catch (const CLI::CallForVersion &answer) {
    llvm::outs() << answer.what() << "\n";
    return ExitStatus::Done;
  } catch (const CLI::ParseError &error) {
    llvm::errs() << "gcomp: error: " << replaceAll(error.what(), "--M", "-M")
                 << "\nSee '" << app.get_name() << " --help'.\n";
    return ExitStatus::WrongUsage;
  }
  options.verify = llvm::StringRef(std::getenv("GCOMP_VERIFY")) == "1";

  // These write no header whose signature would change.
  options.training |=
      command == "run" || command == "check" || command == "bench";
  if (command == "run")
    return runCommand(options, call, saveFolder);
  if (tolerance >= 0)
    check.tolerance = tolerance;
  if (command == "check")
    return checkCommand(options, call, check);
  if (command == "bench")
    return benchCommand(options, call, bench);
  if (command == "inspect")
    return inspectCommand(options, json);
  return compileCommand(options, output);
}

[[noreturn]] static void exitOutOfMemory() {
  llvm::errs() << "gcomp: error: out of memory\n";
  _exit(static_cast<int>(ExitStatus::Failed));
}

/// Passes recurse into calls and bodies, up to the limits on nesting. That must
/// fit whatever the shell's limit is, and however large this build's frames
/// are.
static void growStackLimit() {
  constexpr rlim_t stackBytes = rlim_t{64} << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= stackBytes)
    return;
  limit.rlim_cur = std::min(stackBytes, limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

int main(int argc, char **argv) {
  growStackLimit();
  // Past a file size limit, writing then fails as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler(exitOutOfMemory);
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { exitOutOfMemory(); });

  ExitStatus status = execute(argc, argv);
  llvm::outs().flush();
  if (std::error_code cause = llvm::outs().error()) {
    llvm::outs().clear_error();
    llvm::errs() << "gcomp: error: cannot write to standard output: "
                 << cause.message() << "\n";
    status = ExitStatus::Failed;
  }
  return static_cast<int>(status);
}
