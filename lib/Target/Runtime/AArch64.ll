; What Common.ll needs to know about AArch64.

; FPCR's flush-to-zero.
@flush_bits = private constant i64 u0x01000000

define internal i64 @get_thread_state() alwaysinline {
  %state = call i64 asm sideeffect "mrs $0, fpcr", "=r,~{memory}"()
  ret i64 %state
}

; Writing FPCR drains the pipeline on many cores, even with the same value.
define internal void @set_thread_state(i64 %state) alwaysinline {
  %current = call i64 @get_thread_state()
  %same = icmp eq i64 %current, %state
  br i1 %same, label %done, label %write
write:
  call void asm sideeffect "msr fpcr, $0", "r,~{memory}"(i64 %state)
  br label %done
done:
  ret void
}
