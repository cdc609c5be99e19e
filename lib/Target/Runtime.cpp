//===- Runtime.cpp - The C interface around a program ---------------------===//
//
// The logic is in Runtime/*.ll. This file adds the tables that describe one
// model, and a function per entry that lists its parameters for `model_call`.
//
//===----------------------------------------------------------------------===//

#include "Runtime.h"

#include "Architecture/Architecture.h"
#include "SizeFunctions.h"
#include "Variants.h"
#include "gcomp/Codegen/Program.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/Target.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace gcomp {

static constexpr StringLiteral commonSource =
#include "Common.ll.inc"
    ;
static constexpr StringLiteral chooseCpuSource =
#include "ChooseCpu.ll.inc"
    ;
/// In its place, where the only variant needs nothing.
static constexpr StringLiteral onlyCpuSource =
    "define i32 @gcomp.choose_cpu() alwaysinline { ret i32 0 }";

/// What the public functions start with in those sources.
static constexpr StringLiteral sourcePrefix = "model_";

static bool checksCpu(ArrayRef<Variant> variants) {
  return !variants.front().needs.isZero();
}

static void linkSources(Module &module, const Target &target,
                        ArrayRef<Variant> variants) {
  const Architecture &architecture = target.getArchitecture();
  std::string text =
      formatv("%size = type i{0}\n%features = type i{1}\n{2}\n{3}\n",
              module.getDataLayout().getPointerSizeInBits(),
              variants.front().needs.getBitWidth(), commonSource,
              architecture.getThreadStateSource(target));
  text += checksCpu(variants)
              ? (chooseCpuSource + architecture.getFeatureReader(target)).str()
              : onlyCpuSource.str();
  SMDiagnostic error;
  // The parser tells types, values and labels apart by name.
  module.getContext().setDiscardValueNames(false);
  auto runtime = std::make_unique<Module>("runtime", module.getContext());
  runtime->setTargetTriple(module.getTargetTriple());
  runtime->setDataLayout(module.getDataLayout());
  if (parseAssemblyInto(MemoryBufferRef(text, "runtime"), runtime.get(),
                        /*Index=*/nullptr, error) ||
      Linker::linkModules(module, std::move(runtime)))
    reportFatalInternalError("the runtime is invalid: " + error.getMessage() +
                             " in '" + error.getLineContents() + "'");
}

static GlobalVariable *createConstant(Module &module, Constant *value) {
  auto *global =
      new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                         GlobalValue::PrivateLinkage, value);
  global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  return global;
}

/// Gives one of the sources' external constants its value.
static void define(Module &module, StringRef name, Constant *value) {
  GlobalVariable *declared = module.getNamedGlobal(("gcomp." + name).str());
  declared->replaceAllUsesWith(createConstant(module, value));
  declared->eraseFromParent();
}

static void defineTexts(Module &module, StringRef count, StringRef table,
                        ArrayRef<std::string> texts) {
  IRBuilder<> builder(module.getContext());
  SmallVector<Constant *> rows;
  for (const std::string &text : texts)
    rows.push_back(createConstant(
        module, ConstantDataArray::getString(module.getContext(), text)));
  define(module, count, builder.getInt32(rows.size()));
  define(module, table,
         ConstantArray::get(ArrayType::get(builder.getPtrTy(), rows.size()),
                            rows));
}

static void defineCpus(Module &module, ArrayRef<Variant> variants) {
  SmallVector<std::string> names;
  SmallVector<Constant *> needs;
  for (const Variant &variant : variants) {
    names.push_back(variant.cpu);
    needs.push_back(ConstantInt::get(module.getContext(), variant.needs));
  }
  Type *type = needs.front()->getType();
  names.emplace_back();
  needs.push_back(Constant::getNullValue(type));
  defineTexts(module, "cpu_count", "cpus", names);
  if (checksCpu(variants))
    define(module, "cpu_needs",
           ConstantArray::get(ArrayType::get(type, needs.size()), needs));
}

static void defineEntries(Module &module, const Interface &interface,
                          std::vector<std::string> sites) {
  IRBuilder<> builder(module.getContext());
  auto *rowType = StructType::get(builder.getPtrTy(), builder.getInt64Ty(),
                                  builder.getPtrTy());
  SmallVector<Constant *> rows;
  for (const Interface::Entry &entry : interface.entries) {
    Function *function = module.getFunction((entryPrefix + entry.name).str());
    assert(function && "code generation defines every entry");
    // It may need more than the baseline, and must see the thread state set.
    function->addFnAttr(Attribute::NoInline);
    SmallVector<uint8_t> needed;
    for (const Interface::Buffer &buffer : entry.buffers)
      needed.push_back(!buffer.mayBeEmpty());
    if (!entry.sizes.empty()) {
      needed.push_back(false);
      function = addSizeChecks(*function, entry, sites);
    }
    Constant *flags = createConstant(
        module, ConstantDataArray::get(module.getContext(), needed));
    rows.push_back(ConstantStruct::get(
        rowType, {function, builder.getInt64(needed.size()), flags}));
  }
  define(module, "entry_count", builder.getInt32(rows.size()));
  define(module, "entries",
         ConstantArray::get(ArrayType::get(rowType, rows.size()), rows));
  defineTexts(module, "site_count", "sites", sites);
}

static void defineTables(Module &module, const Interface &interface,
                         const ProgramLayout &layout, const Target &target) {
  LLVMContext &context = module.getContext();
  IRBuilder<> builder(context);
  define(module, "arena_bytes", builder.getInt64(layout.arenaBytes));
  define(module, "scratch_bytes", builder.getInt64(layout.scratchBytes));
  define(module, "alignment", builder.getInt64(bufferAlignment));
  define(module, "workspace_base_bytes",
         builder.getInt64(getWorkspaceBaseBytes(layout)));
  define(module, "info",
         ConstantDataArray::getString(context,
                                      formatModelInfo(interface, target)));

  defineTexts(module, "assert_count", "assert_messages", layout.assertMessages);
  define(module, "site_bits", builder.getInt32(siteBits));

  defineEntries(module, interface, layout.sites);
}

static void nameSymbols(Module &module, const Interface &interface) {
  // In two steps, since one function's new name may be another's old one.
  SmallVector<std::pair<Function *, std::string>> names;
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    StringRef name = function.getName();
    bool isPublic =
        function.hasExternalLinkage() && name.consume_front(sourcePrefix);
    name.consume_front("gcomp.");
    if (!isPublic)
      function.setLinkage(GlobalValue::InternalLinkage);
    // Another library's model of the same name must not stand in for this one.
    function.setDSOLocal(true);
    names.emplace_back(&function, isPublic
                                      ? (interface.prefix + "_" + name).str()
                                      : (module.getName() + "." + name).str());
    function.setName("");
  }
  for (auto &[function, name] : names)
    function->setName(name);
}

static void addRunFunction(Function &call, const Interface::Entry &entry,
                           uint32_t number) {
  IRBuilder<> builder(call.getContext());
  Type *pointer = builder.getPtrTy();
  unsigned count = entry.getPointerCount();
  auto *type = FunctionType::get(builder.getInt32Ty(),
                                 SmallVector<Type *>(count + 2, pointer),
                                 /*isVarArg=*/false);
  Function *run = Function::Create(type, GlobalValue::ExternalLinkage,
                                   entry.symbol, call.getParent());
  builder.SetInsertPoint(BasicBlock::Create(call.getContext(), "", run));
  Value *buffers = builder.CreateAlloca(ArrayType::get(pointer, count));
  for (unsigned i = 0; i < count; ++i)
    builder.CreateStore(run->getArg(i),
                        builder.CreateConstGEP1_32(pointer, buffers, i));
  builder.CreateRet(
      builder.CreateCall(&call, {builder.getInt32(number), buffers,
                                 run->getArg(count), run->getArg(count + 1)}));
}

void addRuntime(Module &module, const Interface &interface,
                const ProgramLayout &layout, const Target &target,
                ArrayRef<Variant> variants) {
  linkSources(module, target, variants);
  defineCpus(module, variants);
  defineTables(module, interface, layout, target);
  nameSymbols(module, interface);
  Function *call = module.getFunction(interface.prefix + "_call");
  for (auto [number, entry] : enumerate(interface.entries))
    addRunFunction(*call, entry, number);
  addInferFunctions(module, interface);
}

} // namespace gcomp
