; What Common.ll needs to know about 32-bit ARM with a floating-point unit.

; FPSCR's flush-to-zero.
@flush_bits = private constant i64 u0x01000000

define internal i64 @get_thread_state() alwaysinline {
  %fpscr = call i32 asm sideeffect "vmrs $0, fpscr", "=r,~{memory}"()
  %state = zext i32 %fpscr to i64
  ret i64 %state
}

define internal void @set_thread_state(i64 %state) alwaysinline {
  %fpscr = trunc i64 %state to i32
  call void asm sideeffect "vmsr fpscr, $0", "r,~{memory}"(i32 %fpscr)
  ret void
}
