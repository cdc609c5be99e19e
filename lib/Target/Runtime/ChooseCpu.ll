; Finds the first variant that this CPU can run. %features is the integer type
; that @read_features gives.

; The bits that each variant needs, and then a row that needs none.
@gcomp.cpu_needs = external constant [0 x %features]

; Negative until known. Asking takes microseconds in a virtual machine.
@choice = internal global i32 -1

define internal i32 @check_cpu() noinline cold {
start:
  %present = call %features @read_features()
  br label %try
try:
  %i = phi i32 [0, %start], [%next, %try]
  %needs.p = getelementptr %features, ptr @gcomp.cpu_needs, i32 %i
  %needs = load %features, ptr %needs.p
  %met = and %features %needs, %present
  %fits = icmp eq %features %met, %needs
  %next = add i32 %i, 1
  br i1 %fits, label %found, label %try
found:
  store atomic i32 %i, ptr @choice monotonic, align 4
  ret i32 %i
}

define i32 @gcomp.choose_cpu() alwaysinline {
  %known = load atomic i32, ptr @choice monotonic, align 4
  %is_unknown = icmp slt i32 %known, 0
  br i1 %is_unknown, label %check, label %done
check:
  %answer = call i32 @check_cpu()
  ret i32 %answer
done:
  ret i32 %known
}
