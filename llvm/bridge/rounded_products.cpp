// docc spells a product that clang rounds twice as `fmuladd(a * b, 1, c)`, which is what regions
// need. The extra instruction could tip LLVM's choice to inline or unroll, and so change other
// results. What stays outside regions is therefore one call again until those choices are made.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace {

// On such a call. See `pass/src/rounding.rs`.
constexpr StringRef RoundsTwice = "docc-rounds-twice";

SmallVector<CallInst *> markedProducts(Module &M) {
  SmallVector<CallInst *> Calls;
  for (Function &F : M)
    if (F.getIntrinsicID() == Intrinsic::fmuladd)
      for (User *Use : F.users())
        if (auto *Call = dyn_cast<CallInst>(Use); Call && Call->hasFnAttr(RoundsTwice))
          Calls.push_back(Call);
  return Calls;
}

struct JoinProducts : PassInfoMixin<JoinProducts> {
  static StringRef name() { return "docc-join-products"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    using namespace PatternMatch;
    SmallVector<CallInst *> Calls = markedProducts(M);
    for (CallInst *Call : Calls) {
      auto *Product = dyn_cast<Instruction>(Call->getArgOperand(0));
      Value *A, *B;
      if (!Product || !match(Product, m_FMul(m_Value(A), m_Value(B))) ||
          !match(Call->getArgOperand(1), m_FPOne()))
        continue;
      Call->setArgOperand(0, A);
      Call->setArgOperand(1, B);
      // LLVM would evaluate a call of three constants as if fused.
      Call->addFnAttr(Attribute::NoBuiltin);
      if (Product->use_empty())
        Product->eraseFromParent();
    }
    return Calls.empty() ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }
};

// By now LLVM has folded them, except where a region hid a factor. Vectorising would drop the mark.
struct SplitProducts : PassInfoMixin<SplitProducts> {
  static StringRef name() { return "docc-split-products"; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    SmallVector<CallInst *> Calls = markedProducts(M);
    for (CallInst *Call : Calls) {
      IRBuilder<> Builder(Call);
      Value *Product = Builder.CreateFMul(Call->getArgOperand(0), Call->getArgOperand(1));
      Call->replaceAllUsesWith(Builder.CreateFAdd(Product, Call->getArgOperand(2)));
      Call->eraseFromParent();
    }
    return Calls.empty() ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }
};

} // namespace

// After docc's own pass has been registered, so that joining follows it.
void registerRoundedProducts(PassBuilder &PB) {
  PB.registerPipelineEarlySimplificationEPCallback(
      [](ModulePassManager &MPM, OptimizationLevel, ThinOrFullLTOPhase) {
        MPM.addPass(JoinProducts());
      });
  PB.registerOptimizerEarlyEPCallback([](ModulePassManager &MPM, OptimizationLevel,
                                         ThinOrFullLTOPhase) { MPM.addPass(SplitProducts()); });
}
