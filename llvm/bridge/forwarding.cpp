// LLVM takes a region's entry to write every global if it writes one, and to write even when it
// declines. So after `dt = 0.1; step();` neither the original loop nor the code after it would know
// `dt`, and they would round differently. This gives such loads the value that was stored.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/VNCoercion.h"

using namespace llvm;

extern "C" bool docc_is_only_named(Value *Object);

namespace {

// On the call of an entry, and on the entry. See `codegen/src/attributes.rs`.
constexpr StringRef Reach = "docc-writes", WrittenTypes = "docc.types";
// How many instructions are looked at in one function.
constexpr unsigned MaxSteps = 100000;
// LLVM looks past so many writes for a load's value, and to find more would round differently too.
constexpr unsigned MaxWrites = 100;

bool isEntry(const Instruction &I) {
  auto *Call = dyn_cast<CallInst>(&I);
  return Call && Call->getCalledFunction() && Call->getAttributes().hasFnAttr(Reach);
}

// An object, and a constant distance from it.
using Place = std::pair<const Value *, int64_t>;

Place placeOf(const Instruction &Access) {
  int64_t Offset = 0;
  const Value *Address = getLoadStorePointerOperand(&Access);
  const Value *Base = GetPointerBaseWithConstantOffset(Address, Offset, Access.getDataLayout());
  return {Base, Offset};
}

// What the load would read just after `I`, if `I` sets it whole.
Value *setBy(Instruction &I, LoadInst &Load) {
  if (auto *Store = dyn_cast<StoreInst>(&I)) {
    Value *V = Store->getValueOperand();
    bool Fits = Store->isSimple() && V->getType() == Load.getType() && placeOf(I) == placeOf(Load);
    return Fits ? V : nullptr;
  }
  auto *Copy = dyn_cast<MemIntrinsic>(&I);
  if (!Copy || Copy->isVolatile())
    return nullptr;
  using namespace VNCoercion;
  const DataLayout &Layout = Load.getDataLayout();
  int Offset = analyzeLoadFromClobberingMemInst(Load.getType(), Load.getPointerOperand(), Copy, Layout);
  return Offset < 0 ? nullptr : getConstantMemInstValueForLoad(Copy, Offset, Load.getType(), Layout);
}

// The entry that has declined if `Condition` has that value. LLVM merges its test with others.
const Value *declinedIf(const Value *Condition, bool Holds, unsigned Depth = 4) {
  using namespace PatternMatch;
  const Value *A, *B;
  if (Depth && match(Condition, m_Not(m_Value(A))))
    return declinedIf(A, !Holds, Depth - 1);
  if (Depth && (Holds ? match(Condition, m_LogicalAnd(m_Value(A), m_Value(B)))
                      : match(Condition, m_LogicalOr(m_Value(A), m_Value(B))))) {
    const Value *First = declinedIf(A, Holds, Depth - 1);
    return First ? First : declinedIf(B, Holds, Depth - 1);
  }
  if (match(Condition, m_ExtractValue<0>(m_Value(A))))
    Condition = A;
  auto *Call = dyn_cast<Instruction>(Condition);
  return !Holds && Call && isEntry(*Call) ? Call : nullptr;
}

const Value *declinedOn(const BasicBlock *From, const BasicBlock *To) {
  auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
  if (!Branch || !Branch->isConditional() || all_equal(successors(From)))
    return nullptr;
  return declinedIf(Branch->getCondition(), Branch->getSuccessor(0) == To);
}

// Whether `V` is `Object`, an address in it, or a function that may write it by name.
bool mayLeadTo(const Value *V, const GlobalVariable *Object, SmallPtrSetImpl<const Value *> &Seen) {
  if (V == Object)
    return true;
  if (!isa<Constant>(V) || isa<ConstantData>(V) || !Seen.insert(V).second)
    return false;
  auto AnyOperand = [&](const User &U) {
    return any_of(U.operands(), [&](const Use &One) { return mayLeadTo(One, Object, Seen); });
  };
  auto *Callee = dyn_cast<Function>(V);
  if (!Callee)
    return !isa<PtrToIntOperator>(V) && AnyOperand(*cast<User>(V));
  return any_of(instructions(Callee), [&](const Instruction &I) {
    return !isa<LoadInst, ICmpInst, PtrToIntInst>(I) && AnyOperand(I);
  });
}

class Search {
public:
  Search(AAResults &AA, TypeBasedAAResult &Types) : AA(AA), Types(Types) {}

  // What every path to the load has stored there, if an entry lies on one of them.
  Value *storedFor(LoadInst &Load) {
    Place At = placeOf(Load);
    MemoryLocation Read = MemoryLocation::get(&Load);
    Value *Stored = nullptr;
    bool HasPassedEntry = false;
    unsigned Writes = 0;
    SmallPtrSet<const Value *, 32> Passed;
    DenseSet<std::pair<Instruction *, const Value *>> Seen;
    // Where to go back from, and the entry that has declined on the way there.
    SmallVector<std::pair<Instruction *, const Value *>> Open{{&Load, nullptr}};
    while (!Open.empty()) {
      auto [From, Declined] = Open.pop_back_val();
      Instruction *I = From->getPrevNode();
      for (; I; I = I->getPrevNode()) {
        if (++Steps > MaxSteps || I == At.first)
          return nullptr;
        if (Value *V = setBy(*I, Load)) {
          if (Stored && Stored != V)
            return nullptr;
          Stored = V;
          break;
        }
        bool IsNew = Passed.insert(I).second;
        if (IsNew && I->mayWriteToMemory() && !isEntry(*I) && ++Writes >= MaxWrites)
          return nullptr;
        if (!isModSet(AA.getModRefInfo(I, Read)))
          continue;
        if (!isEntry(*I))
          return nullptr;
        auto &Entry = cast<CallInst>(*I);
        if (I != Declined && mayWriteType(Entry, Load) && mayWriteObject(Entry, At.first))
          return nullptr;
        HasPassedEntry = true;
      }
      if (I)
        continue;
      BasicBlock *Block = From->getParent();
      if (pred_empty(Block))
        return nullptr;
      for (BasicBlock *Before : predecessors(Block)) {
        Instruction *Last = Before->getTerminator();
        if (Last == At.first || isModSet(AA.getModRefInfo(Last, Read)))
          return nullptr;
        Passed.insert(Last);
        if (std::pair Next(Last, declinedOn(Before, Block)); Seen.insert(Next).second)
          Open.push_back(Next);
      }
    }
    // A value that is computed again on the way is no longer the one that was stored.
    return HasPassedEntry && Stored != &Load && !Passed.contains(Stored) ? Stored : nullptr;
  }

private:
  bool mayWriteType(const CallInst &Entry, const LoadInst &Load) {
    MDNode *Tags = Entry.getCalledFunction()->getMetadata(WrittenTypes);
    // A maths function may set `errno`, which is no variable that a program names.
    bool MayBeErrno = Load.getType()->isIntegerTy() && !isa<GlobalVariable>(placeOf(Load).first);
    MemoryLocation Read = MemoryLocation::get(&Load);
    return !Tags || MayBeErrno || any_of(Tags->operands(), [&](const MDOperand &Tag) {
      MemoryLocation Written = Read;
      Written.AATags.TBAA = cast<MDNode>(Tag);
      SimpleAAQueryInfo Query(AA);
      return Types.alias(Written, Read, Query, nullptr) != AliasResult::NoAlias;
    });
  }

  bool mayWriteObject(const CallInst &Entry, const Value *Base) {
    auto *Object = dyn_cast<GlobalVariable>(Base);
    if (!Object)
      return true;
    auto [Known, IsNew] = Answers.try_emplace({&Entry, Object});
    if (IsNew) {
      // IPSCCP may have put a global in an argument's place, so the entry's code is what counts.
      SmallPtrSet<const Value *, 32> Seen;
      Known->second = mayPointTo(Entry, Object) || mayLeadTo(Entry.getCalledFunction(), Object, Seen);
    }
    return Known->second;
  }

  // Whether a pointer that the entry writes through may lead to the object.
  bool mayPointTo(const CallInst &Entry, const GlobalVariable *Object) {
    StringRef How = Entry.getAttributes().getFnAttr(Reach).getValueAsString();
    if (How != "anything" && docc_is_only_named(const_cast<GlobalVariable *>(Object)))
      return false;
    return How != "named" || any_of(Entry.args(), [&](const Use &Argument) {
      return Argument->getType()->isPointerTy() &&
             !Entry.onlyReadsMemory(Argument.getOperandNo()) && !AA.isNoAlias(Argument, Object);
    });
  }

  AAResults &AA;
  TypeBasedAAResult &Types;
  DenseMap<std::pair<const Value *, const Value *>, bool> Answers;
  unsigned Steps = 0;
};

struct ForwardPastEntries : PassInfoMixin<ForwardPastEntries> {
  static StringRef name() { return "docc-forwarding"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    if (none_of(instructions(F), isEntry))
      return PreservedAnalyses::all();
    SmallPtrSet<const Value *, 16> Set;
    SmallVector<LoadInst *> Loads;
    for (Instruction &I : instructions(F)) {
      if (isa<StoreInst>(I))
        Set.insert(placeOf(I).first);
      else if (auto *Copy = dyn_cast<MemIntrinsic>(&I))
        Set.insert(Copy->getDest()->stripInBoundsConstantOffsets());
      else if (auto *Load = dyn_cast<LoadInst>(&I); Load && Load->isSimple())
        Loads.push_back(Load);
    }
    // Where a pointer leads may be what shows that a loop leaves a number alone.
    std::stable_partition(Loads.begin(), Loads.end(),
                          [](LoadInst *Load) { return Load->getType()->isPointerTy(); });
    Search Back(FAM.getResult<AAManager>(F), FAM.getResult<TypeBasedAA>(F));
    bool Changed = false;
    for (LoadInst *Load : Loads) {
      if (!Set.contains(placeOf(*Load).first))
        continue;
      if (Value *Stored = Back.storedFor(*Load)) {
        Load->replaceAllUsesWith(Stored);
        Load->eraseFromParent();
        Changed = true;
      }
    }
    return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>() : PreservedAnalyses::all();
  }
};

// LLVM has now dropped the results that are unused, so the first may no longer be the flag. That
// would mislead a second run over the same code, as in a linker.
struct ForgetEntries : PassInfoMixin<ForgetEntries> {
  static StringRef name() { return "docc-forget-entries"; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (Function &F : M) {
      F.setMetadata(WrittenTypes, nullptr);
      for (Instruction &I : instructions(F))
        if (isEntry(I))
          cast<CallInst>(I).removeFnAttr(Reach);
    }
    return PreservedAnalyses::all();
  }
};

} // namespace

void registerForwarding(PassBuilder &PB) {
  PB.registerPeepholeEPCallback(
      [](FunctionPassManager &FPM, OptimizationLevel) { FPM.addPass(ForwardPastEntries()); });
  PB.registerOptimizerEarlyEPCallback([](ModulePassManager &MPM, OptimizationLevel,
                                         ThinOrFullLTOPhase) { MPM.addPass(ForgetEntries()); });
}
