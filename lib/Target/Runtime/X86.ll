; What Common.ll needs to know about x86-64.

; The bits that must be set in each of the words that X86Features.h lists.
@gcomp.required_bits = external constant <8 x i32>

; 1 or 0 once known. One cpuid takes microseconds in a virtual machine.
@supported = internal global i32 -1

; MXCSR's flush-to-zero and denormals-are-zero.
@flush_bits = private constant i64 u0x8040

; MXCSR, and above it the x87 control word, which fegetround() reads.
define internal i64 @get_thread_state() alwaysinline {
  %state = alloca i64
  store i64 0, ptr %state
  call void asm sideeffect "stmxcsr ($0); fnstcw 4($0)", "r,~{memory}"(ptr %state)
  %sse = load i32, ptr %state
  %x87.p = getelementptr i8, ptr %state, i64 4
  %x87 = load i16, ptr %x87.p
  %low = zext i32 %sse to i64
  %wide = zext i16 %x87 to i64
  %high = shl i64 %wide, 32
  %both = or i64 %low, %high
  ret i64 %both
}

define internal void @set_thread_state(i64 %both) alwaysinline {
  %state = alloca i64
  store i64 %both, ptr %state
  call void asm sideeffect "ldmxcsr ($0); fldcw 4($0)", "r,~{memory}"(ptr %state)
  ret void
}

; eax, ebx, ecx and edx.
define internal {i32, i32, i32, i32} @cpuid(i32 %leaf, i32 %subleaf) alwaysinline {
  %words = call {i32, i32, i32, i32} asm sideeffect "cpuid",
      "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 %subleaf)
  ret {i32, i32, i32, i32} %words
}

define internal i32 @check_cpu() noinline cold {
start:
  %leaf0 = call {i32, i32, i32, i32} @cpuid(i32 0, i32 0)
  %leaf1 = call {i32, i32, i32, i32} @cpuid(i32 1, i32 0)
  %leaf7 = call {i32, i32, i32, i32} @cpuid(i32 7, i32 0)
  %leaf7.1 = call {i32, i32, i32, i32} @cpuid(i32 7, i32 1)
  %extended = call {i32, i32, i32, i32} @cpuid(i32 u0x80000001, i32 0)
  %leaf1.ecx = extractvalue {i32, i32, i32, i32} %leaf1, 2
  %osxsave = and i32 %leaf1.ecx, u0x08000000
  %has_xcr0 = icmp ne i32 %osxsave, 0
  br i1 %has_xcr0, label %read_xcr0, label %compare

read_xcr0:
  %enabled = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  br label %compare

compare:
  %xcr0 = phi i32 [0, %start], [%enabled, %read_xcr0]
  %leaf7.ebx = extractvalue {i32, i32, i32, i32} %leaf7, 1
  %leaf7.ecx = extractvalue {i32, i32, i32, i32} %leaf7, 2
  %leaf7.edx = extractvalue {i32, i32, i32, i32} %leaf7, 3
  %leaf7.1.eax = extractvalue {i32, i32, i32, i32} %leaf7.1, 0
  %leaf7.1.edx = extractvalue {i32, i32, i32, i32} %leaf7.1, 3
  %extended.ecx = extractvalue {i32, i32, i32, i32} %extended, 2
  %0 = insertelement <8 x i32> poison, i32 %leaf1.ecx, i32 0
  %1 = insertelement <8 x i32> %0, i32 %extended.ecx, i32 1
  %2 = insertelement <8 x i32> %1, i32 %xcr0, i32 2
  %3 = insertelement <8 x i32> %2, i32 %leaf7.ebx, i32 3
  %4 = insertelement <8 x i32> %3, i32 %leaf7.ecx, i32 4
  %5 = insertelement <8 x i32> %4, i32 %leaf7.edx, i32 5
  %6 = insertelement <8 x i32> %5, i32 %leaf7.1.eax, i32 6
  %words = insertelement <8 x i32> %6, i32 %leaf7.1.edx, i32 7
  ; A CPU without leaf 7 answers with the words of another leaf.
  %last_leaf = extractvalue {i32, i32, i32, i32} %leaf0, 0
  %has_leaf7 = icmp uge i32 %last_leaf, 7
  %valid = select i1 %has_leaf7, <8 x i32> splat (i32 -1),
      <8 x i32> <i32 -1, i32 -1, i32 -1, i32 0, i32 0, i32 0, i32 0, i32 0>
  %present = and <8 x i32> %words, %valid
  %absent = xor <8 x i32> %present, splat (i32 -1)
  %required = load <8 x i32>, ptr @gcomp.required_bits
  %missing = and <8 x i32> %required, %absent
  %any = call i32 @llvm.vector.reduce.or.v8i32(<8 x i32> %missing)
  %complete = icmp eq i32 %any, 0
  %answer = zext i1 %complete to i32
  store atomic i32 %answer, ptr @supported monotonic, align 4
  ret i32 %answer
}

define i32 @model_supported() {
  %known = load atomic i32, ptr @supported monotonic, align 4
  %is_unknown = icmp slt i32 %known, 0
  br i1 %is_unknown, label %check, label %done
check:
  %answer = call i32 @check_cpu()
  ret i32 %answer
done:
  ret i32 %known
}
