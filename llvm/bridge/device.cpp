// What moving functions to a module of another target needs, beyond LLVM's C API.

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// Gives the new module its own copy of each global that it meets.
struct Copier final : ValueMaterializer {
  Module &To;
  SmallVector<Function *> Waiting;
  explicit Copier(Module &To) : To(To) {}

  Value *materialize(Value *V) override {
    auto *Global = dyn_cast<GlobalValue>(V);
    if (!Global)
      return nullptr;
    if (GlobalValue *Known = To.getNamedValue(Global->getName()))
      return Known;
    if (auto *F = dyn_cast<Function>(V)) {
      if (!F->isDeclaration())
        Waiting.push_back(F);
      return Function::Create(F->getFunctionType(), F->getLinkage(), F->getName(), To);
    }
    // Only plain data has a value of its own. Anything else is left as a declaration.
    auto *Variable = dyn_cast<GlobalVariable>(V);
    bool IsData = Variable && Variable->isConstant() && Variable->hasDefinitiveInitializer() &&
                  isa<ConstantData>(Variable->getInitializer());
    return new GlobalVariable(To, Global->getValueType(), IsData,
                              IsData ? GlobalValue::PrivateLinkage : GlobalValue::ExternalLinkage,
                              IsData ? Variable->getInitializer() : nullptr, Global->getName(),
                              nullptr, GlobalValue::NotThreadLocal, Global->getAddressSpace());
  }
};

} // namespace

extern "C" {

// Copies a function, and what it refers to. The originals lose their debug information.
void docc_copy_function(Function *Root, Module *To) {
  Copier Globals(*To);
  Globals.materialize(Root);
  while (!Globals.Waiting.empty()) {
    Function *F = Globals.Waiting.pop_back_val(), *Copy = To->getFunction(F->getName());
    stripDebugInfo(*F);
    ValueToValueMapTy Map;
    for (auto [Own, Copied] : zip(F->args(), Copy->args()))
      Map[&Own] = &Copied;
    SmallVector<ReturnInst *> Returns;
    CloneFunctionInto(Copy, F, Map, CloneFunctionChangeType::DifferentModule, Returns, "", nullptr,
                      nullptr, &Globals);
  }
}

void docc_clear_attributes(Function *F) { F->setAttributes({}); }
}
