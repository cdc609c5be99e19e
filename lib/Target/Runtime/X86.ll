; What Common.ll needs to know about x86-64.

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
