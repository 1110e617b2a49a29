// LLVM 22's loop vectoriser miscompiles a loop-invariant division under a branch: it divides only
// if the first lane takes the branch, and gives the other lanes poison. So just before it runs, such
// divisions leave the loops of the functions that docc has made or changed.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace {

// Where it would have trapped, its result is unused, and it divides by 1.
void hoist(Instruction &Division, Instruction *Before) {
  IRBuilder<> B(Before);
  Value *Dividend = B.CreateFreeze(Division.getOperand(0));
  Value *Divisor = B.CreateFreeze(Division.getOperand(1));
  Type *Ty = Division.getType();
  Value *Traps = B.CreateIsNull(Divisor);
  if (is_contained({Instruction::SDiv, Instruction::SRem}, Division.getOpcode())) {
    Value *Least = ConstantInt::get(Ty, APInt::getSignedMinValue(Ty->getScalarSizeInBits()));
    Value *IsMinusOne = B.CreateICmpEQ(Divisor, Constant::getAllOnesValue(Ty));
    Traps = B.CreateOr(Traps, B.CreateAnd(IsMinusOne, B.CreateICmpEQ(Dividend, Least)));
  }
  Division.setOperand(0, Dividend);
  Division.setOperand(1, B.CreateSelect(Traps, ConstantInt::get(Ty, 1), Divisor));
  Division.moveBefore(Before->getIterator());
}

struct HoistDivisions : PassInfoMixin<HoistDivisions> {
  static StringRef name() { return "docc-divisions"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    if (!F.hasFnAttribute("docc-done"))
      return PreservedAnalyses::all();
    LoopInfo &Loops = FAM.getResult<LoopAnalysis>(F);
    bool Changed = false;
    for (Loop *L : Loops.getLoopsInPreorder()) {
      BasicBlock *Entry = L->getLoopPredecessor();
      if (!L->isInnermost() || !Entry || !isa<BranchInst>(Entry->getTerminator()))
        continue;
      auto Leaves = [&](Value *V) { return L->makeLoopInvariant(V, Changed, Entry->getTerminator()); };
      LoopBlocksRPO Blocks(L);
      Blocks.perform(&Loops);
      for (BasicBlock *Block : Blocks)
        for (Instruction &I : make_early_inc_range(*Block))
          if (I.isIntDivRem() && all_of(I.operands(), Leaves)) {
            hoist(I, Entry->getTerminator());
            Changed = true;
          }
    }
    return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>() : PreservedAnalyses::all();
  }
};

} // namespace

void registerDivisionHoisting(PassBuilder &PB) {
  PB.registerVectorizerStartEPCallback(
      [](FunctionPassManager &FPM, OptimizationLevel) { FPM.addPass(HoistDivisions()); });
  // ThinLTO vectorises in the linker, which loads no plugin.
  PB.registerOptimizerLastEPCallback(
      [](ModulePassManager &MPM, OptimizationLevel, ThinOrFullLTOPhase Phase) {
        if (Phase == ThinOrFullLTOPhase::ThinLTOPreLink)
          MPM.addPass(createModuleToFunctionPassAdaptor(HoistDivisions()));
      });
}
