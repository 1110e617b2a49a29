// Queries and edits of IR that LLVM's C API lacks. No decisions are made here.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/CaptureTracking.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

struct Text {
  const char *Data;
  size_t Size;
};

Text text(StringRef S) { return {S.data(), S.size()}; }

} // namespace

extern "C" {

Function *docc_clone_function(Function *F) {
  ValueToValueMapTy Map;
  return CloneFunction(F, Map);
}

// Moves the body of a clone into the function that it was cloned from.
void docc_adopt_body(Function *F, Function *Clone) {
  F->dropAllReferences();
  F->splice(F->end(), Clone);
  for (auto [Own, Cloned] : zip(F->args(), Clone->args()))
    Cloned.replaceAllUsesWith(&Own);
  F->copyAttributesFrom(Clone);
  F->copyMetadata(Clone, 0);
  Clone->clearMetadata();
}

void docc_drop_body(Function *F) { F->dropAllReferences(); }

BasicBlock *docc_prepend_entry(Function *F) {
  return BasicBlock::Create(F->getContext(), "", F, F->empty() ? nullptr : &F->front());
}

// Moves the allocas of fixed size from a former entry to the present one.
void docc_hoist_allocas(BasicBlock *From) {
  BasicBlock &Entry = From->getParent()->getEntryBlock();
  for (Instruction &I : make_early_inc_range(*From))
    if (auto *Alloca = dyn_cast<AllocaInst>(&I); Alloca && isa<Constant>(Alloca->getArraySize()))
      Alloca->moveBefore(Entry, Entry.begin());
}

void docc_erase_unreachable(Function *F) { EliminateUnreachableBlocks(*F); }

// From a function or a call: from its result, or from there, itself and each argument.
void docc_remove_attribute(Value *V, const char *Name, bool ResultOnly) {
  auto *Call = dyn_cast<CallBase>(V);
  AttributeList List = Call ? Call->getAttributes() : cast<Function>(V)->getAttributes();
  AttributeMask Unwanted;
  if (Attribute::AttrKind Kind = Attribute::getAttrKindFromName(Name))
    Unwanted.addAttribute(Kind);
  else
    Unwanted.addAttribute(Name);
  for (unsigned Index : List.indexes())
    if (!ResultOnly || Index == AttributeList::ReturnIndex)
      List = List.removeAttributesAtIndex(V->getContext(), Index, Unwanted);
  Call ? Call->setAttributes(List) : cast<Function>(V)->setAttributes(List);
}

DILocation *docc_function_location(Function *F) {
  DISubprogram *Described = F->getSubprogram();
  return Described ? DILocation::get(F->getContext(), Described->getLine(), 1, Described) : nullptr;
}

// The variable takes the type of the value.
void docc_initialise(GlobalVariable *Variable, Constant *Initial) {
  Variable->replaceInitializer(Initial);
}

Text docc_constant_string(Value *Pointer) {
  StringRef Contents;
  return getConstantStringInfo(Pointer, Contents) ? text(Contents) : Text{};
}

bool docc_inline_call(CallBase *Call) {
  InlineFunctionInfo Info;
  return InlineFunction(*Call, Info, /*MergeAttributes=*/true).isSuccess();
}

// Adds a twin of a loop in LCSSA form, which leaves by the same exits, and returns its header.
// Nothing leads there yet.
BasicBlock *docc_clone_loop(BasicBlock **Blocks, size_t Count) {
  ValueToValueMapTy Map;
  SmallVector<BasicBlock *> Twins;
  for (BasicBlock *Block : ArrayRef(Blocks, Count))
    Map[Block] = Twins.emplace_back(CloneBasicBlock(Block, Map, "", Block->getParent()));
  remapInstructionsInBlocks(Twins, Map);
  for (auto [Block, Twin] : zip(ArrayRef(Blocks, Count), Twins))
    for (BasicBlock *Next : successors(Block))
      if (!Map.count(Next))
        for (PHINode &Phi : Next->phis()) {
          Value *Own = Phi.getIncomingValueForBlock(Block), *Mapped = Map.lookup(Own);
          Phi.addIncoming(Mapped ? Mapped : Own, Twin);
        }
  return Twins.front();
}

BasicBlock *docc_split_before(Instruction *At) { return SplitBlock(At->getParent(), At); }

// Returns what is wrong, to be freed with LLVMDisposeMessage, or null.
char *docc_verify_function(Function *F) {
  std::string Problems;
  raw_string_ostream Stream(Problems);
  return verifyFunction(*F, &Stream) ? strdup(Problems.c_str()) : nullptr;
}

void docc_add_loop_hint(Instruction *BackEdge, const char *Name, unsigned Number) {
  LLVMContext &C = BackEdge->getContext();
  Metadata *Amount = ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(C), Number));
  MDNode *Property = MDNode::get(C, {MDString::get(C, Name), Amount});
  MDNode *Old = BackEdge->getMetadata(LLVMContext::MD_loop);
  BackEdge->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(C, Old, {}, Property));
}

bool docc_has_address_taken(BasicBlock *Block) { return Block->hasAddressTaken(); }

void docc_drop_named_metadata(Module *M) {
  while (!M->named_metadata_empty())
    M->eraseNamedMetadata(&*M->named_metadata_begin());
}

bool docc_is_pure_call(CallBase *Call) {
  return Call->doesNotAccessMemory() && Call->doesNotThrow() && Call->willReturn() &&
         !Call->isConvergent();
}

bool docc_is_the_one_that_runs(Function *F) {
  return !F->isDeclaration() && !F->isInterposable() &&
         (F->isDSOLocal() || F->hasLinkOnceODRLinkage() || F->hasWeakODRLinkage());
}

bool docc_may_throw(CallBase *Call) { return !Call->doesNotThrow(); }

void docc_set_memory_effects(Function *F, unsigned Arguments, unsigned Other, bool Errno) {
  MemoryEffects Effects = MemoryEffects::argMemOnly(ModRefInfo(Arguments));
  Effects |= MemoryEffects(IRMemLocation::Other, ModRefInfo(Other));
  if (Errno)
    Effects |= MemoryEffects::errnoMemOnly();
  F->setMemoryEffects(Effects);
}

// Empty for attributes that are more than a flag, a number or a type.
Text docc_attribute_name(LLVMAttributeRef Ref) {
  Attribute A = unwrap(Ref);
  bool Simple = A.isEnumAttribute() || A.isIntAttribute() || A.isTypeAttribute();
  return text(Simple ? Attribute::getNameFromAttrKind(A.getKindAsEnum()) : "");
}

bool docc_constant_bits(Value *V, uint64_t Words[2]) {
  APInt Bits;
  if (auto *Int = dyn_cast<ConstantInt>(V))
    Bits = Int->getValue();
  else if (auto *Float = dyn_cast<ConstantFP>(V))
    Bits = Float->getValueAPF().bitcastToAPInt();
  else
    return false;
  if (Bits.getBitWidth() > 128 || V->getType()->isVectorTy())
    return false;
  Bits = Bits.zext(128);
  Words[0] = Bits.extractBitsAsZExtValue(64, 0);
  Words[1] = Bits.extractBitsAsZExtValue(64, 64);
  return true;
}

// Fills one entry for each distinct variable index, and returns their number, or -1.
int docc_gep_offsets(Module *M, Value *V, Value **Indices, int64_t *Scales, int64_t *Constant) {
  auto *GEP = dyn_cast<GEPOperator>(V);
  SmallMapVector<Value *, APInt, 4> Variable;
  APInt Fixed(64, 0);
  if (!GEP || GEP->getType() != PointerType::get(M->getContext(), 0) ||
      !GEP->collectOffset(M->getDataLayout(), 64, Variable, Fixed))
    return -1;
  for (auto &[Index, Scale] : Variable) {
    *Indices++ = Index;
    *Scales++ = Scale.getSExtValue();
  }
  *Constant = Fixed.getSExtValue();
  return Variable.size();
}

// The innermost struct that the type tag names, or else its scalar type, and the offset in that.
MDNode *docc_accessed_field(Instruction *Access, int64_t *Offset) {
  MDNode *Tag = Access->getMetadata(LLVMContext::MD_tbaa);
  if (!Tag)
    return nullptr;
  auto Number = [](Metadata *Text) { return mdconst::extract<ConstantInt>(Text)->getSExtValue(); };
  auto *Holder = cast<MDNode>(Tag->getOperand(0));
  *Offset = Number(Tag->getOperand(2));
  // A type is its name, then each member's type and offset. -new-struct-path-tbaa has another form.
  while (Holder != Tag->getOperand(1) && Holder->getNumOperands() > 2 &&
         isa<MDString>(Holder->getOperand(0))) {
    unsigned At = 1;
    while (At + 3 < Holder->getNumOperands() && Number(Holder->getOperand(At + 3)) <= *Offset)
      At += 2;
    if (Holder->getOperand(At) == Tag->getOperand(1))
      break;
    *Offset -= Number(Holder->getOperand(At + 1));
    Holder = cast<MDNode>(Holder->getOperand(At));
  }
  return Holder;
}

Value *docc_underlying_object(Value *V) { return getUnderlyingObject(V); }

bool docc_is_unescaped(Value *Object) {
  return isIdentifiedFunctionLocal(Object) && !PointerMayBeCaptured(Object, false);
}

// Whether every pointer into it is evidently derived from its name, so that no other can reach it.
bool docc_is_only_named(Value *Object) {
  constexpr unsigned MaxUses = 500;
  auto *Variable = dyn_cast<GlobalVariable>(Object);
  if (!Variable || !Variable->hasLocalLinkage() || Variable->hasSection())
    return false;
  unsigned Uses = 0;
  for (SmallVector<Value *> Open{Variable}; !Open.empty();)
    for (Use &One : Open.pop_back_val()->uses()) {
      User *By = One.getUser();
      // Only a variable's or a field's own address: a chain of offsets could hide the name.
      bool IsField = isa<GEPOperator>(By) && isa<Constant>(By);
      bool IsAccess = isa<LoadInst>(By) || (isa<StoreInst>(By) && One.getOperandNo() == 1);
      if (++Uses > MaxUses || !(IsAccess || (IsField && getUnderlyingObject(By) == Variable)))
        return false;
      if (IsField)
        Open.push_back(By);
    }
  return true;
}

uint64_t docc_readable_bytes(Module *M, Value *V) {
  bool MayBeNull, MayBeFreed;
  uint64_t Bytes = V->getPointerDereferenceableBytes(M->getDataLayout(), MayBeNull, MayBeFreed);
  return MayBeNull ? 0 : Bytes;
}

// 0 unless the size is fixed and the alloca runs once, on entry.
uint64_t docc_static_alloca_bytes(AllocaInst *Alloca) {
  auto Size = Alloca->getAllocationSize(Alloca->getDataLayout());
  return Alloca->isStaticAlloca() && Size && Size->isFixed() ? Size->getFixedValue() : 0;
}

Text docc_variable_name(Value *V) {
  SmallVector<DbgVariableRecord *> Records;
  if (!isa<Constant>(V))
    findDbgUsers(V, Records);
  return text(Records.empty() ? "" : Records.back()->getVariable()->getName());
}

struct SourcePosition {
  Text Directory, File, Function;
  unsigned Line, Column, FunctionLine;
  DILocation *InlinedAt;
};

SourcePosition docc_describe_location(DILocation *At) {
  DISubprogram *Function = At->getScope()->getSubprogram();
  return {text(At->getDirectory()), text(At->getFilename()), text(Function->getName()),
          At->getLine(),            At->getColumn(),         Function->getLine(),
          At->getInlinedAt()};
}

// A new debug description of a function, in the compile unit of `Sibling`; null if that has none.
DISubprogram *docc_describe_function(Function *Sibling, const char *Name, const char *Directory,
                                     const char *File, unsigned Line) {
  DISubprogram *Model = Sibling->getSubprogram();
  if (!Model)
    return nullptr;
  LLVMContext &C = Sibling->getContext();
  DIFile *Source = DIFile::get(C, File, Directory);
  auto *Signature = DISubroutineType::get(C, DINode::FlagZero, 0, MDTuple::get(C, {}));
  auto Flags = DISubprogram::toSPFlags(/*Local=*/true, /*Definition=*/true, /*Optimized=*/true);
  return DISubprogram::getDistinct(C, Source, Name, "", Source, Line, Signature, Line, nullptr, 0,
                                   0, DINode::FlagZero, Flags, Model->getUnit());
}

DILocation *docc_make_location(DISubprogram *Function, const char *Directory, const char *File,
                               unsigned Line, unsigned Column, DILocation *InlinedAt) {
  LLVMContext &C = Function->getContext();
  DILocalScope *Scope = Function;
  if (DIFile *Source = DIFile::get(C, File, Directory); Source != Function->getFile())
    Scope = DILexicalBlockFile::get(C, Function, Source, 0);
  return DILocation::get(C, Line, Column, Scope, InlinedAt);
}
}
