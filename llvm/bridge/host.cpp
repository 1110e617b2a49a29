// What needs clang's pass manager: registration, options, analyses, passes and diagnostics.
// The bridge exposes what LLVM's C API lacks, and makes no decisions.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;
using Analyses = FunctionAnalysisManager;
enum class Stage : uint8_t { Start, BeforeInlining, BeforeInliningForLto };
using Runner = bool (*)(Module *, Analyses *, unsigned speed, unsigned size, Stage);

namespace {

// Plugins declare their flags after clang has parsed them, so one list catches them all.
cl::list<std::string> Flags("docc-", cl::Prefix, cl::desc("docc's flags"));
Runner Run;

struct DoccPass : PassInfoMixin<DoccPass> {
  OptimizationLevel Level;
  Stage At;
  DoccPass(OptimizationLevel Level, Stage At) : Level(Level), At(At) {}
  static StringRef name() { return "docc"; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    Analyses &FAM = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    bool Changed = Run(&M, &FAM, Level.getSpeedupLevel(), Level.getSizeLevel(), At);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

template <class Remark>
void report(Function *F, DILocation *At, StringRef Name, StringRef Message) {
  Remark R("docc", Name, DebugLoc(At), &F->getEntryBlock());
  R << Message;
  F->getContext().diagnose(R);
}

} // namespace

void registerDivisionHoisting(PassBuilder &PB);
void registerForwarding(PassBuilder &PB);
void registerLateConstants(PassBuilder &PB);
void registerRehearsal(PassBuilder &PB);
void registerRoundedProducts(PassBuilder &PB);

extern "C" {

void docc_set_runner(Runner R) { Run = R; }

void docc_register_callbacks(PassBuilder &PB) {
  PB.registerPipelineStartEPCallback([](ModulePassManager &MPM, OptimizationLevel Level) {
    MPM.addPass(DoccPass(Level, Stage::Start));
  });
  PB.registerPipelineEarlySimplificationEPCallback(
      [](ModulePassManager &MPM, OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
        bool IsForLto = Phase != ThinOrFullLTOPhase::None;
        MPM.addPass(DoccPass(Level, IsForLto ? Stage::BeforeInliningForLto : Stage::BeforeInlining));
      });
  registerDivisionHoisting(PB);
  registerForwarding(PB);
  registerLateConstants(PB);
  registerRehearsal(PB);
  registerRoundedProducts(PB);
}

const char *docc_flag(unsigned Index) {
  return Index < Flags.size() ? Flags[Index].c_str() : nullptr;
}

void docc_error(Module *M, const char *Message) { M->getContext().emitError(Message); }

void docc_remark(Function *F, DILocation *At, bool Passed, const char *Name, const char *Message) {
  if (Passed)
    report<OptimizationRemark>(F, At, Name, Message);
  else
    report<OptimizationRemarkMissed>(F, At, Name, Message);
}

void docc_forget(Analyses *FAM, Function *F) { FAM->clear(*F, F->getName()); }

bool docc_run_passes(Analyses *FAM, Function *F, const char *Pipeline) {
  FunctionPassManager FPM;
  if (errorToBool(PassBuilder().parsePassPipeline(FPM, Pipeline)))
    return false;
  FPM.run(*F, *FAM);
  return true;
}

bool docc_can_inline(Analyses *FAM, CallBase *Call) {
  Function *Callee = Call->getCalledFunction();
  if (!Callee || Callee->isDeclaration() || Callee->isInterposable())
    return false;
  auto Library = [&](Function &F) -> const TargetLibraryInfo & {
    return FAM->getResult<TargetLibraryAnalysis>(F);
  };
  auto &Target = FAM->getResult<TargetIRAnalysis>(*Callee);
  auto Decided = getAttributeBasedInliningDecision(*Call, Callee, Target, Library);
  return (Decided ? *Decided : isInlineViable(*Callee)).isSuccess();
}

bool docc_calls_library(Analyses *FAM, CallBase *Call) {
  auto &Library = FAM->getResult<TargetLibraryAnalysis>(*Call->getFunction());
  LibFunc Which;
  return Library.getLibFunc(*Call, Which) && Library.has(Which);
}

bool docc_has_library_name(Analyses *FAM, Function *F) {
  LibFunc Which;
  return FAM->getResult<TargetLibraryAnalysis>(*F).getLibFunc(F->getName(), Which);
}

bool docc_has_vector_variant(Analyses *FAM, CallBase *Call) {
  auto &Library = FAM->getResult<TargetLibraryAnalysis>(*Call->getFunction());
  return Library.isFunctionVectorizable(Call->getCalledOperand()->getName());
}

BasicBlock *docc_dominator(Analyses *FAM, BasicBlock *Block) {
  DomTreeNode *Node = FAM->getResult<DominatorTreeAnalysis>(*Block->getParent()).getNode(Block);
  return Node && Node->getIDom() ? Node->getIDom()->getBlock() : nullptr;
}

struct LoopFacts {
  BasicBlock *Header, *ParentHeader, *Preheader;
  DILocation *Start;
  MDNode *Hints;
};

// Describes the innermost loop around a block. The last three only for the loop's header.
LoopFacts docc_loop_around(Analyses *FAM, BasicBlock *Block) {
  Loop *L = FAM->getResult<LoopAnalysis>(*Block->getParent()).getLoopFor(Block);
  if (!L)
    return {};
  BasicBlock *Parent = L->getParentLoop() ? L->getParentLoop()->getHeader() : nullptr;
  if (L->getHeader() != Block)
    return {L->getHeader(), Parent, nullptr, nullptr, nullptr};
  return {Block, Parent, L->getLoopPreheader(), L->getStartLoc().get(), L->getLoopID()};
}

bool docc_objects_may_alias(Analyses *FAM, Function *F, Value *A, Value *B) {
  return !FAM->getResult<AAManager>(*F).isNoAlias(MemoryLocation::getBeforeOrAfter(A),
                                                  MemoryLocation::getBeforeOrAfter(B));
}

bool docc_types_may_alias(Analyses *FAM, Instruction *A, Instruction *B) {
  Function &F = *A->getFunction();
  SimpleAAQueryInfo Query(FAM->getResult<AAManager>(F));
  return FAM->getResult<TypeBasedAA>(F).alias(MemoryLocation::get(A), MemoryLocation::get(B), Query,
                                              nullptr) != AliasResult::NoAlias;
}

struct TargetFacts {
  unsigned VectorBits, VectorRegisters, L1Bytes, L2Bytes;
};

TargetFacts docc_target_facts(Analyses *FAM, Function *F) {
  using TTI = TargetTransformInfo;
  TTI &Target = FAM->getResult<TargetIRAnalysis>(*F);
  return {unsigned(Target.getRegisterBitWidth(TTI::RGK_FixedWidthVector).getFixedValue()),
          Target.getNumberOfRegisters(Target.getRegisterClassForType(true)),
          Target.getCacheSize(TTI::CacheLevel::L1D).value_or(0),
          Target.getCacheSize(TTI::CacheLevel::L2D).value_or(0)};
}
}
