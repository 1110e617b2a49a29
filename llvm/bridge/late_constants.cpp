// LLVM answers a guard's `llvm.is.constant` before it vectorises and unrolls for the last time, and
// those make more constants, such as the last `t = i * 0.1` of an earlier loop. The original loop
// folds them and a region would not, so a call that has gained one is left to the original.

#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// On the arguments of a region's entry that its guard has asked about. See `codegen/src/guard.rs`.
constexpr StringRef Asked = "docc-asked";

// Takes the mark off each such argument that is a constant, and returns their calls.
SmallVector<CallInst *> unmarkConstants(Function &F) {
  SmallVector<CallInst *> Calls;
  for (Instruction &I : instructions(F)) {
    auto *Call = dyn_cast<CallInst>(&I);
    for (unsigned At = 0; Call && At < Call->arg_size(); ++At) {
      if (!isa<ConstantInt, ConstantFP>(Call->getArgOperand(At)) ||
          !Call->getAttributes().hasParamAttr(At, Asked))
        continue;
      Call->removeParamAttr(At, Asked);
      if (!is_contained(Calls, Call))
        Calls.push_back(Call);
    }
  }
  return Calls;
}

struct NoteEarlyConstants : PassInfoMixin<NoteEarlyConstants> {
  static StringRef name() { return "docc-early-constants"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (Function &F : M)
      unmarkConstants(F);
    return PreservedAnalyses::all();
  }
};

struct YieldToLateConstants : PassInfoMixin<YieldToLateConstants> {
  static StringRef name() { return "docc-late-constants"; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    bool Changed = false;
    for (Function &F : M) {
      SmallVector<CallInst *> Calls = unmarkConstants(F);
      for (CallInst *Call : Calls) {
        OptimizationRemarkMissed Remark("docc", "LateConstant", Call);
        Remark << "this call of the loop runs as clang compiled it: vectorising or unrolling "
                  "earlier code has made a constant of a value that it computes with [LateConstant]";
        M.getContext().diagnose(Remark);
        // An entry that declines returns false. The call goes even though it has effects.
        WeakVH Left(Call);
        if (!Call->use_empty())
          replaceAndRecursivelySimplify(Call, Constant::getNullValue(Call->getType()));
        if (Left)
          Call->eraseFromParent();
      }
      if (!Calls.empty())
        removeUnreachableBlocks(F);
      Changed |= !Calls.empty();
    }
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

} // namespace

void registerLateConstants(PassBuilder &PB) {
  PB.registerOptimizerEarlyEPCallback([](ModulePassManager &MPM, OptimizationLevel,
                                         ThinOrFullLTOPhase) { MPM.addPass(NoteEarlyConstants()); });
  PB.registerOptimizerLastEPCallback([](ModulePassManager &MPM, OptimizationLevel,
                                        ThinOrFullLTOPhase) { MPM.addPass(YieldToLateConstants()); });
}
