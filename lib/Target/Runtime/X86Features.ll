; What ChooseCpu.ll needs to know about x86-64.

; eax, ebx, ecx and edx.
define internal {i32, i32, i32, i32} @cpuid(i32 %leaf, i32 %subleaf) alwaysinline {
  %words = call {i32, i32, i32, i32} asm sideeffect "cpuid",
      "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 %subleaf)
  ret {i32, i32, i32, i32} %words
}

; The words that X86Features.h lists.
define internal i256 @read_features() alwaysinline {
start:
  %leaf0 = call {i32, i32, i32, i32} @cpuid(i32 0, i32 0)
  %leaf1 = call {i32, i32, i32, i32} @cpuid(i32 1, i32 0)
  %leaf7 = call {i32, i32, i32, i32} @cpuid(i32 7, i32 0)
  %leaf7.1 = call {i32, i32, i32, i32} @cpuid(i32 7, i32 1)
  %extended = call {i32, i32, i32, i32} @cpuid(i32 u0x80000001, i32 0)
  %leaf1.ecx = extractvalue {i32, i32, i32, i32} %leaf1, 2
  %osxsave = and i32 %leaf1.ecx, u0x08000000
  %has_xcr0 = icmp ne i32 %osxsave, 0
  br i1 %has_xcr0, label %read_xcr0, label %gather

read_xcr0:
  %enabled = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  br label %gather

gather:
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
  %bits = bitcast <8 x i32> %present to i256
  ret i256 %bits
}
