// Optimises a copy of the module as clang would without docc, and watches what becomes of some
// calls of `llvm.fmuladd`. The copy has a context of its own, so nothing of it reaches the user.

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

// Holds a call's number. Unlike metadata, it keeps LLVM from merging two calls that differ in it.
constexpr StringRef Site = "docc-site";

// Whether some copy of a call rounds in that way. See `llvm/src/rehearsal.rs`.
struct Roundings {
  bool Once, Twice;
};

std::optional<unsigned> siteOf(const Instruction &I) {
  auto *Call = dyn_cast<CallInst>(&I);
  unsigned Number;
  if (!Call || Call->getAttributes().getFnAttr(Site).getValueAsString().getAsInteger(10, Number))
    return std::nullopt;
  return Number;
}

class Observer {
public:
  explicit Observer(MutableArrayRef<Roundings> Sites) : Sites(Sites) {}

  // Inlining and unrolling make new copies, so each pass starts with this.
  void watch(const Function &F) {
    for (const Instruction &I : instructions(F)) {
      auto *Call = dyn_cast<IntrinsicInst>(&I);
      if (Call && Call->getIntrinsicID() == Intrinsic::fmuladd &&
          (siteOf(I) || (IsVectorising && I.getType()->isVectorTy())))
        if (auto &Known = Watches[Call]; !Known || !*Known)
          Known = std::make_unique<Watch>(Call, *this);
    }
  }

  // What has lasted until now may become vector code, which has no number.
  void startVectorising(const Module &M) {
    IsVectorising = true;
    for (const Function &F : M)
      for (const Instruction &I : instructions(F))
        if (auto Number = siteOf(I))
          Sites[*Number].Once = true;
  }

private:
  struct Watch final : CallbackVH {
    Observer &Owner;
    Watch(const Value *Call, Observer &Owner) : CallbackVH(Call), Owner(Owner) {}
    void allUsesReplacedWith(Value *New) override {
      Owner.replaced(*cast<CallInst>(getValPtr()), *New);
    }
  };

  void replaced(const CallInst &Call, const Value &New) {
    auto *A = dyn_cast<Constant>(Call.getArgOperand(0));
    auto *B = dyn_cast<Constant>(Call.getArgOperand(1));
    if (!A || !B || isExactProduct(A, B))
      return;
    // With a constant addend too, LLVM evaluates all three at once.
    bool IsFused = isa<Constant>(New);
    if (auto Number = siteOf(Call))
      (IsFused ? Sites[*Number].Once : Sites[*Number].Twice) = true;
    else if (!IsFused)
      for (Roundings &Any : Sites)
        Any.Twice |= Any.Once;
  }

  static bool isExactProduct(Constant *A, Constant *B) {
    using namespace PatternMatch;
    const APFloat *Left, *Right;
    return match(A, m_APFloat(Left)) && match(B, m_APFloat(Right)) &&
           APFloat(*Left).multiply(*Right, APFloat::rmNearestTiesToEven) == APFloat::opOK;
  }

  MutableArrayRef<Roundings> Sites;
  DenseMap<const Value *, std::unique_ptr<Watch>> Watches;
  bool IsVectorising = false;
};

struct Silence final : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

// Stands where docc does in the real pipeline. The module has been through the passes before it.
struct Resume : PassInfoMixin<Resume> {
  bool &HasResumed;
  explicit Resume(bool &HasResumed) : HasResumed(HasResumed) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &, ModuleAnalysisManager &) {
    HasResumed = true;
    return PreservedAnalyses::all();
  }
};

std::unique_ptr<Module> numberedCopy(Module &M, ArrayRef<CallInst *> Calls, LLVMContext &Into) {
  for (auto [Number, Call] : enumerate(Calls))
    Call->addFnAttr(Attribute::get(M.getContext(), Site, std::to_string(Number)));
  SmallString<0> Bitcode;
  raw_svector_ostream Stream(Bitcode);
  WriteBitcodeToFile(M, Stream, /*ShouldPreserveUseListOrder=*/true);
  for (CallInst *Call : Calls)
    Call->removeFnAttr(Site);
  auto Copy = expectedToOptional(parseBitcodeFile({Bitcode, M.getModuleIdentifier()}, Into));
  return Copy ? std::move(*Copy) : nullptr;
}

// clang's own PassBuilder would run every plugin's passes a second time.
void optimise(Module &M, TargetMachine &Machine, OptimizationLevel Level, Observer &Seen) {
  bool HasResumed = false;
  PassInstrumentationCallbacks Hooks;
  OptNoneInstrumentation OptNone(/*DebugLogging=*/false);
  OptNone.registerCallbacks(Hooks);
  Hooks.registerShouldRunOptionalPassCallback([&](StringRef, Any) { return HasResumed; });
  Hooks.registerBeforeNonSkippedPassCallback([&](StringRef, Any Unit) {
    if (auto *F = any_cast<const Function *>(&Unit))
      Seen.watch(**F);
  });
  PipelineTuningOptions Tuning;
  Tuning.SLPVectorization = true;
  PassBuilder PB(&Machine, Tuning, std::nullopt, &Hooks);
  PB.registerPipelineEarlySimplificationEPCallback(
      [&](ModulePassManager &MPM, OptimizationLevel, ThinOrFullLTOPhase) {
        MPM.addPass(Resume(HasResumed));
      });
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  PB.registerModuleAnalyses(MAM);
  PB.registerCGSCCAnalyses(CGAM);
  PB.registerFunctionAnalyses(FAM);
  PB.registerLoopAnalyses(LAM);
  PB.crossRegisterProxies(LAM, FAM, CGAM, MAM);
  PB.buildModuleSimplificationPipeline(Level, ThinOrFullLTOPhase::None).run(M, MAM);
  Seen.startVectorising(M);
  PB.buildModuleOptimizationPipeline(Level, ThinOrFullLTOPhase::None).run(M, MAM);
}

} // namespace

// Adds to `Found`, which has an entry for each call. Returns false if there could be no copy.
extern "C" bool docc_rehearse(Module *M, unsigned Speed, CallInst **Calls, Roundings *Found,
                              size_t Count) {
  std::string Problem;
  const Target *Backend = TargetRegistry::lookupTarget(M->getTargetTriple(), Problem);
  // Each function names its own processor.
  std::unique_ptr<TargetMachine> Machine(
      Backend ? Backend->createTargetMachine(M->getTargetTriple(), "", "", {}, std::nullopt) : nullptr);
  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<Silence>());
  Context.setDiscardValueNames(M->getContext().shouldDiscardValueNames());
  std::unique_ptr<Module> Copy = numberedCopy(*M, {Calls, Count}, Context);
  if (!Machine || !Copy)
    return false;
  Observer Seen({Found, Count});
  optimise(*Copy, *Machine, Speed > 2 ? OptimizationLevel::O3 : OptimizationLevel::O2, Seen);
  return true;
}
