//===- TargetTest.cpp - Targets, names and the runtime --------------------===//

#include "gcomp/Target/Target.h"
#include "gcomp/Runtime/gcomp_context.h"
#include "gcomp/Target/CNames.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/LoadedModel.h"
#include "gcomp/Target/NativeModule.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"

#include <catch2/catch.hpp>

#include <array>

using namespace gcomp;
using llvm::cantFail;

namespace {

/// Task i writes weight i to its buffer, and fails with that as its status.
constexpr llvm::StringLiteral program = R"(
llvm.mlir.global external constant @gcomp.weights() : !llvm.array<0 x i8>
llvm.func @gcomp.launch(!llvm.ptr, !llvm.ptr, !llvm.ptr, i32, !llvm.ptr) -> i32
llvm.func internal @copy(%args: !llvm.ptr, %scratch: !llvm.ptr, %task: i32,
                         %count: i32) -> i32 {
  %weights = llvm.mlir.addressof @gcomp.weights : !llvm.ptr
  %from = llvm.getelementptr %weights[%task] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  %value = llvm.load %from : !llvm.ptr -> i32
  %y = llvm.load %args : !llvm.ptr -> !llvm.ptr
  %to = llvm.getelementptr %y[%task] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  llvm.store %value, %to : i32, !llvm.ptr
  llvm.return %value : i32
}
llvm.func @entry.main(%buffers: !llvm.ptr, %arena: !llvm.ptr,
                      %frame: !llvm.ptr) -> i32 {
  %kernel = llvm.mlir.addressof @copy : !llvm.ptr
  %three = llvm.mlir.constant(3 : i32) : i32
  %name = llvm.mlir.zero : !llvm.ptr
  %status = llvm.call @gcomp.launch(%frame, %kernel, %buffers, %three, %name)
      : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32, !llvm.ptr) -> i32
  llvm.return %status : i32
})";

constexpr std::array<int32_t, 2> weights = {256, 3};

/// A kernel and its caller, each with a frame of 32 KiB.
constexpr llvm::StringLiteral deepProgram = R"(
llvm.func @use(!llvm.ptr, !llvm.ptr) -> i32
llvm.func internal @kernel() {
  %size = llvm.mlir.constant(32768 : i32) : i32
  %local = llvm.alloca %size x i8 : (i32) -> !llvm.ptr
  %status = llvm.call @use(%local, %local) : (!llvm.ptr, !llvm.ptr) -> i32
  llvm.return
}
llvm.func @entry.main(%buffers: !llvm.ptr, %arena: !llvm.ptr,
                      %frame: !llvm.ptr) -> i32 {
  %size = llvm.mlir.constant(32768 : i32) : i32
  %local = llvm.alloca %size x i8 : (i32) -> !llvm.ptr
  %kernel = llvm.mlir.addressof @kernel : !llvm.ptr
  %status = llvm.call @use(%local, %kernel) : (!llvm.ptr, !llvm.ptr) -> i32
  llvm.return %status : i32
})";

llvm::Expected<NativeModule> buildProgram(llvm::StringRef triple,
                                          int64_t weightBytes = 16,
                                          llvm::StringRef text = program) {
  mlir::DialectRegistry registry;
  registerTranslations(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  auto type =
      mlir::RankedTensorType::get(4, mlir::IntegerType::get(&context, 32));
  Interface interface{
      "m", {{"main", "m_run", {{"y", Interface::Role::Output, type, "y"}}}}};
  ProgramLayout layout;
  layout.scratchBytes = 128;
  layout.weights = {
      {4, {reinterpret_cast<const char *>(weights.data()), sizeof weights}}};
  layout.weightBytes = weightBytes;
  layout.assertMessages = {"too hot"};
  llvm::Expected<NativeModule> native = NativeModule::translate(
      {*module}, layout, interface, cantFail(Target::select(triple, "")), true);
  if (native)
    native->runPasses();
  return native;
}

} // namespace

TEST_CASE("a CPU gets the widest instruction set that it has in full") {
  auto machineOf = [](llvm::StringRef triple, llvm::StringRef cpu) {
    return cantFail(Target::select(triple, cpu)).getCpus().back().machine.name;
  };
  CHECK(machineOf("x86_64-linux-gnu", "") == "sse2");
  CHECK(machineOf("x86_64", "sandybridge") == "sse2");
  CHECK(machineOf("x86-64", "x86-64-v3") == "avx2");
  CHECK(machineOf("x86_64", "knl") == "avx2");
  CHECK(machineOf("x86_64", "x86-64-v4") == "avx512");
  CHECK(machineOf("x86_64", "znver4") == "avx512-bf16");
  CHECK(machineOf("x86_64", "cascadelake") == "avx512-vnni");
  CHECK(machineOf("x86_64", "alderlake") == "avx-vnni");
  CHECK(machineOf("arm64", "cortex-a53") == "neon");
  CHECK(machineOf("arm64", "neoverse-n1") == "neon-dotprod");
  CHECK(machineOf("arm64", "neoverse-v1") == "neon-bf16");
}

TEST_CASE("LLVM has the option that makes it reload constants, and it is set") {
  REQUIRE(cantFail(Target::select("", "")).createMachine(/*optimize=*/true));
  llvm::cl::Option *limit =
      llvm::cl::getRegisteredOptions().lookup("huge-size-for-split");
  REQUIRE(limit);
  CHECK(limit->getNumOccurrences() == 1);
}

TEST_CASE("parameters avoid each other, keywords and macros") {
  NameScope scope;
  CHECK(scope.claimParameter("a.b") == "a_b");
  CHECK(scope.claimParameter("a_b_2") == "a_b_2");
  CHECK(scope.claimParameter("a_b") == "a_b_3");
  CHECK(scope.claimParameter("größe") == "gr__e");
  CHECK(scope.claimParameter("0") == "_0");
  CHECK(scope.claimParameter("") == "_");
  CHECK(scope.claimParameter("NULL") == "null");
  CHECK(scope.claimParameter("Int") == "int_2");
  CHECK(scope.claimParameter("size_t") == "size_t_2");
}

TEST_CASE(
    "a launch runs no more tasks than it may, and keeps the worst status") {
  NativeModule native = cantFail(buildProgram(""));
  LoadedModel model = cantFail(LoadedModel::load(
      cantFail(native.emitObjectWithoutWeights()), native.getLayout(), "m"));
  std::vector<char> workspace(model.getWorkspaceSize(8));
  CHECK(workspace.size() == 64 + 8 * 128);
  std::array<int32_t, 4> y = {-1, -1, -1, -1};
  void *buffers[] = {y.data()};

  gcomp_context context = {};
  context.threads = 8;
  CHECK(model.call(0, buffers, workspace.data(), &context) == GCOMP_OK);
  CHECK(y == std::array{0, -1, -1, -1});

  context.parallel = [](void *, gcomp_task task, void *arg, int32_t count) {
    for (int32_t i = 0; i < count; ++i)
      task(arg, i);
  };
  CHECK(model.call(0, buffers, workspace.data(), &context) == 256);
  CHECK(y == std::array{0, 256, 3, -1});
  CHECK(model.getError(256) == std::string("too hot"));
  CHECK(model.getError(257) == std::string("unknown status"));
  CHECK(model.getError(-1) == std::string("unknown status"));
}

TEST_CASE("the weights of an object are a section with zeros in its gaps") {
  const char *triple = GENERATE("x86_64", "aarch64");
  NativeModule native = cantFail(buildProgram(triple));
  llvm::SmallVector<char, 0> code = cantFail(native.emitObject());
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  native.writeObject(code, os);

  auto object = cantFail(llvm::object::ObjectFile::createObjectFile(
      llvm::MemoryBufferRef(bytes, "m.o")));
  std::string contents;
  for (llvm::object::SectionRef section : object->sections())
    if (cantFail(section.getName()) == ".rodata.m.weights")
      contents = cantFail(section.getContents());
  CHECK(contents == std::string("\0\0\0\0\0\1\0\0\3\0\0\0\0\0\0\0", 16));
}

TEST_CASE("large weights lie where they do not part code from its data") {
  auto getObject = [](llvm::StringRef triple) {
    llvm::SmallVector<char, 0> code =
        cantFail(cantFail(buildProgram(triple, int64_t{3} << 30)).emitObject());
    return std::string(code.begin(), code.end());
  };
  CHECK_THAT(getObject("x86_64"), Catch::Contains(".lrodata.m.weights"));
  CHECK_THAT(getObject("aarch64"), Catch::Contains(".data.rel.ro.m.weights"));
  CHECK_THAT(toString(buildProgram("aarch64", int64_t{4} << 30).takeError()),
             Catch::Contains("the weights take 4096 MiB"));
}

TEST_CASE("frames that are too large together are refused") {
  NativeModule native = cantFail(buildProgram("", 16, deepProgram));
  CHECK_THAT(toString(native.emitObject().takeError()),
             Catch::Contains("'m.entry.main' would need 65"));
}
