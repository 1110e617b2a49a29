// Optimises a copy of the module as clang would without docc, and watches what becomes of some
// calls of `llvm.fmuladd`. The copy has a context of its own, which drops its diagnostics.

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/LoopInfo.h"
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

// See `llvm/src/rehearsal.rs`.
enum class Rounding : uint8_t { Unsettled, Once, Twice };

// Whether some copy of a call rounds in that way.
struct Roundings {
  bool Once = false, Twice = false;
};

struct Finding {
  Rounding Rounds;
  // Shared by the calls that LLVM has merged into one, which also round alike.
  unsigned Family;
};

bool isProduct(const Value &V) {
  auto *Call = dyn_cast<IntrinsicInst>(&V);
  return Call && Call->getIntrinsicID() == Intrinsic::fmuladd;
}

SmallVector<CallInst *> productsIn(Module &M) {
  SmallVector<CallInst *> Calls;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (isProduct(I))
        Calls.push_back(cast<CallInst>(&I));
  return Calls;
}

bool isExactProduct(Value *A, Value *B) {
  using namespace PatternMatch;
  const APFloat *Left, *Right;
  return match(A, m_APFloat(Left)) && match(B, m_APFloat(Right)) &&
         APFloat(*Left).multiply(*Right, APFloat::rmNearestTiesToEven) == APFloat::opOK;
}

// Products go by their position in the module. A call passes that on to its copies in an
// annotation, which unlike an attribute does not keep LLVM from merging calls.
class Observer {
public:
  Observer(ArrayRef<CallInst *> All, const BitVector &IsHeld)
      : Found(All.size()), IsHeld(IsHeld), Merged(All.size()) {
    for (auto [Number, Call] : enumerate(All))
      Watches[Call] = std::make_unique<Watch>(Call, Number, *this);
    for (CallInst *Call : All)
      watch(*Call);
  }

  // Before a pass over a function. Earlier ones may have made copies, or dropped annotations.
  void watch(Instruction &I) {
    if (!isProduct(I))
      return;
    auto &Known = Watches[&I];
    if (!Known || !*Known)
      Known = std::make_unique<Watch>(&I, annotatedNumber(I), *this);
    if (auto Number = Known->Number; Number && !annotatedNumber(I))
      I.setMetadata(LLVMContext::MD_annotation,
                    MDNode::get(I.getContext(), MDString::get(I.getContext(), utostr(*Number))));
    cast<CallInst>(I).removeFnAttr(Attribute::NoBuiltin);
  }

  // Inlining and unrolling would evaluate a new copy at once, unseen. This makes it wait.
  void hold(Instruction &I) {
    if (auto Number = isProduct(I) ? numberOf(I) : std::nullopt; Number && IsHeld[*Number])
      cast<CallInst>(I).addFnAttr(Attribute::NoBuiltin);
  }

  // Before vectorising, since vector code has no annotations.
  void countAsFused(ArrayRef<CallInst *> Left) {
    for (CallInst *Call : Left)
      entry(numberOf(*Call)).Once = true;
    MayHaveFusedAny = Unnumbered.Once;
  }

  Finding of(unsigned Number) {
    Roundings Own = entry(Number);
    // A call that has lost its number may be a copy of any that was left at that time. A copy that
    // went unseen was dead or exact, or was evaluated, which rounds once.
    bool IsMixed = Own.Twice ? Own.Once || MayHaveFusedAny : Unnumbered.Twice;
    Rounding Alike = Own.Twice ? Rounding::Twice : Rounding::Once;
    return {IsMixed ? Rounding::Unsettled : Alike, Merged.findLeader(Number)};
  }

private:
  struct Watch final : CallbackVH {
    std::optional<unsigned> Number;
    Observer &Owner;
    Watch(Value *Call, std::optional<unsigned> Number, Observer &Owner)
        : CallbackVH(Call), Number(Number), Owner(Owner) {}
    void allUsesReplacedWith(Value *New) override {
      Owner.replaced(*cast<CallInst>(getValPtr()), Number, *New);
    }
  };

  std::optional<unsigned> annotatedNumber(const Instruction &I) const {
    MDNode *Note = I.getMetadata(LLVMContext::MD_annotation);
    auto *Text = Note ? dyn_cast<MDString>(Note->getOperand(0)) : nullptr;
    unsigned Number;
    return Text && to_integer(Text->getString(), Number) && Number < Found.size()
               ? std::optional(Number)
               : std::nullopt;
  }

  std::optional<unsigned> numberOf(const Instruction &I) {
    auto Known = Watches.find(&I);
    return Known != Watches.end() && *Known->second ? Known->second->Number : annotatedNumber(I);
  }

  Roundings &entry(std::optional<unsigned> Number) {
    return Number ? Found[Merged.findLeader(*Number)] : Unnumbered;
  }

  void replaced(CallInst &Call, std::optional<unsigned> Number, Value &New) {
    Value *A = Call.getArgOperand(0), *B = Call.getArgOperand(1);
    if (isProduct(New) && Number && numberOf(cast<Instruction>(New)))
      return share(*Number, *numberOf(cast<Instruction>(New)));
    if (isExactProduct(A, B))
      return;
    // With a constant addend too, LLVM evaluates it as if fused.
    if (isa<Constant>(A) && isa<Constant>(B) && isa<Instruction>(New) && !isProduct(New))
      entry(Number).Twice = true;
    else
      entry(Number).Once = true;
  }

  // For two calls that have become one.
  void share(unsigned First, unsigned Second) {
    Roundings A = entry(First), B = entry(Second);
    Found[Merged.join(First, Second)] = {A.Once || B.Once, A.Twice || B.Twice};
  }

  std::vector<Roundings> Found;
  Roundings Unnumbered;
  bool MayHaveFusedAny = false;
  const BitVector &IsHeld;
  IntEqClasses Merged;
  DenseMap<const Value *, std::unique_ptr<Watch>> Watches;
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

std::unique_ptr<Module> copyInto(LLVMContext &Context, const Module &M) {
  SmallString<0> Bitcode;
  raw_svector_ostream Stream(Bitcode);
  WriteBitcodeToFile(M, Stream, /*ShouldPreserveUseListOrder=*/true);
  auto Copy = expectedToOptional(parseBitcodeFile({Bitcode, M.getModuleIdentifier()}, Context));
  return Copy ? std::move(*Copy) : nullptr;
}

// Each function names its own processor. The models change what an address costs.
std::unique_ptr<TargetMachine> machineFor(const Module &M) {
  std::string Problem;
  const Target *Backend = TargetRegistry::lookupTarget(M.getTargetTriple(), Problem);
  if (!Backend)
    return nullptr;
  Reloc::Model Relocation = M.getPICLevel() == PICLevel::NotPIC ? Reloc::Static : Reloc::PIC_;
  std::unique_ptr<TargetMachine> Machine(
      Backend->createTargetMachine(M.getTargetTriple(), "", "", {}, Relocation, M.getCodeModel()));
  if (auto Threshold = M.getLargeDataThreshold(); Threshold && Machine)
    Machine->setLargeDataThreshold(*Threshold);
  return Machine;
}

struct Options {
  PipelineTuningOptions Tuning;
  std::optional<PGOOptions> Profiling;
};

// PassBuilder keeps these private, and the IR does not show flags such as `-fno-unroll-loops`.
// C++ lets an explicit instantiation name private members, and checks their types.
Options optionsOf(const PassBuilder &PB);
template <PipelineTuningOptions PassBuilder::*Tuning,
          std::optional<PGOOptions> PassBuilder::*Profiling>
struct OptionsReader {
  friend Options optionsOf(const PassBuilder &PB) { return {PB.*Tuning, PB.*Profiling}; }
};
template struct OptionsReader<&PassBuilder::PTO, &PassBuilder::PGOOpt>;

// Of the last PassBuilder on this thread to register docc, which precedes any run of docc's pass.
thread_local Options HostOptions;

// clang's own PassBuilder would run every plugin's passes a second time. This one has its options,
// but not the passes that clang adds, such as the sanitizers'.
void optimise(Module &M, TargetMachine &Machine, OptimizationLevel Level, Observer &Seen) {
  bool HasResumed = false;
  PassInstrumentationCallbacks Hooks;
  OptNoneInstrumentation OptNone(/*DebugLogging=*/false);
  OptNone.registerCallbacks(Hooks);
  Hooks.registerShouldRunOptionalPassCallback([&](StringRef, Any) { return HasResumed; });
  Hooks.registerBeforeNonSkippedPassCallback([&](StringRef, Any Unit) {
    if (auto *F = any_cast<const Function *>(&Unit))
      for (Instruction &I : instructions(const_cast<Function *>(*F)))
        Seen.watch(I);
    else if (auto *L = any_cast<const Loop *>(&Unit))
      for (BasicBlock *Block : (*L)->blocks())
        for (Instruction &I : *Block)
          Seen.hold(I);
  });
  Hooks.registerAfterPassCallback([&](StringRef, Any Unit, const PreservedAnalyses &) {
    // Pass managers run even while their passes are skipped.
    if (auto *F = any_cast<const Function *>(&Unit); F && HasResumed)
      for (Instruction &I : instructions(const_cast<Function *>(*F)))
        Seen.hold(I);
  });
  PassBuilder PB(&Machine, HostOptions.Tuning, HostOptions.Profiling, &Hooks);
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
  Seen.countAsFused(productsIn(M));
  PB.buildModuleOptimizationPipeline(Level, ThinOrFullLTOPhase::None).run(M, MAM);
}

// What becomes of each product. Empty if there could be no copy.
SmallVector<Finding> rehearse(const Module &M, OptimizationLevel Level, const BitVector &IsHeld) {
  std::unique_ptr<TargetMachine> Machine = machineFor(M);
  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<Silence>());
  Context.setDiscardValueNames(M.getContext().shouldDiscardValueNames());
  std::unique_ptr<Module> Copy = copyInto(Context, M);
  if (!Machine || !Copy)
    return {};
  Observer Seen(productsIn(*Copy), IsHeld);
  optimise(*Copy, *Machine, Level, Seen);
  return map_to_vector(seq<unsigned>(IsHeld.size()), [&](unsigned Number) { return Seen.of(Number); });
}

} // namespace

void registerRehearsal(PassBuilder &PB) { HostOptions = optionsOf(PB); }

// Fills `Found`, which has an entry for each call. The first `AskedCount` calls are asked about, and
// the others may be settled with them. Returns false if there could be no copy.
extern "C" bool docc_rehearse(Module *M, unsigned Speed, CallInst **Calls, Rounding *Found,
                              size_t Count, size_t AskedCount) {
  OptimizationLevel Level = Speed > 2 ? OptimizationLevel::O3 : OptimizationLevel::O2;
  SmallVector<CallInst *> All = productsIn(*M);
  DenseMap<CallInst *, unsigned> Numbers;
  for (auto [Number, Call] : enumerate(All))
    Numbers[Call] = Number;
  BitVector IsHeld(All.size());
  SmallVector<Finding> Findings = rehearse(*M, Level, IsHeld);
  if (Findings.empty())
    return false;

  // Calls of different kinds would no longer merge, so a family is settled whole or not at all.
  std::vector<Rounding> ByFamily(All.size(), Rounding::Unsettled);
  for (CallInst *Call : ArrayRef(Calls, AskedCount))
    ByFamily[Findings[Numbers[Call]].Family] = Findings[Numbers[Call]].Rounds;
  DenseSet<CallInst *> MayChange(Calls, Calls + Count);
  for (auto [Call, One] : zip(All, Findings))
    if (!MayChange.contains(Call))
      ByFamily[One.Family] = Rounding::Unsettled;

  // Holding calls shows copies that round once, but it can also change what LLVM inlines and
  // propagates. So it has a run of its own, which can only withdraw a verdict.
  for (auto [Number, One] : enumerate(Findings))
    IsHeld[Number] = ByFamily[One.Family] == Rounding::Twice;
  if (IsHeld.any()) {
    SmallVector<Finding> WhenHeld = rehearse(*M, Level, IsHeld);
    if (WhenHeld.empty())
      return false;
    for (unsigned Number : IsHeld.set_bits())
      if (WhenHeld[Number].Rounds != Rounding::Twice)
        ByFamily[Findings[Number].Family] = Rounding::Unsettled;
  }
  transform(ArrayRef(Calls, Count), Found,
            [&](CallInst *Call) { return ByFamily[Findings[Numbers[Call]].Family]; });
  return true;
}
