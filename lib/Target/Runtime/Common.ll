; The part of the C interface that is the same for every model. Runtime.cpp
; defines the external constants, and gives the `model_` functions their prefix.
; All of this is built for the baseline CPU. %size is size_t.

; gcomp_context, without its reserved words.
%context = type { i32, ptr, ptr, i32, ptr, ptr }
; An entry: its function, its number of buffers, and for each buffer a byte that
; is 1 if it holds an element at all sizes. The function checks the others.
%entry = type { ptr, i64, ptr }
; One call: the context (never null), the first thread's scratch, the threads
; that may be used, and the thread state that tasks run under.
%frame = type { ptr, ptr, i32, i64 }
; One launch: the frame, the kernel, its arguments, its name, the number of
; tasks, and the largest status so far.
%job = type { ptr, ptr, ptr, ptr, i32, i32 }

@gcomp.arena_bytes = external constant i64
@gcomp.scratch_bytes = external constant i64
@gcomp.alignment = external constant i64
@gcomp.workspace_base_bytes = external constant i64
@gcomp.entry_count = external constant i32
@gcomp.entries = external constant [0 x %entry]
@gcomp.assert_count = external constant i32
@gcomp.assert_messages = external constant [0 x ptr]
@gcomp.site_bits = external constant i32
@gcomp.site_count = external constant i32
@gcomp.sites = external constant [0 x ptr]
@gcomp.info = external constant [0 x i8]
; The variants' names, and then an empty one for a CPU that runs none of them.
@gcomp.cpu_count = external constant i32
@gcomp.cpus = external constant [0 x ptr]

@default_context = private constant %context zeroinitializer

@ok = private constant [9 x i8] c"no error\00"
@cpu = private constant [58 x i8] c"this CPU lacks instructions that the model was built with\00"
@argument = private constant [47 x i8] c"a pointer is null, or a number is out of range\00"
@index = private constant [25 x i8] c"an index is out of range\00"
@divide = private constant [25 x i8] c"integer division by zero\00"
@size = private constant [49 x i8] c"a size is out of range or does not fit the model\00"
@unknown = private constant [15 x i8] c"unknown status\00"
@no_node = private constant [1 x i8] zeroinitializer
@status_messages = private constant [7 x ptr]
    [ptr @ok, ptr @cpu, ptr @argument, ptr @index, ptr @divide, ptr @size,
     ptr @unknown]

define ptr @model_info() {
  ret ptr @gcomp.info
}

define i32 @model_supported() {
  %choice = call i32 @gcomp.choose_cpu()
  %next = add i32 %choice, 1
  %count = load i32, ptr @gcomp.cpu_count
  %fits = icmp ult i32 %next, %count
  %answer = zext i1 %fits to i32
  ret i32 %answer
}

define ptr @model_cpu() {
  %choice = call i32 @gcomp.choose_cpu()
  %slot = getelementptr ptr, ptr @gcomp.cpus, i32 %choice
  %name = load ptr, ptr %slot
  ret ptr %name
}

define ptr @model_error(i32 %status) {
  %number = sub i32 %status, 256
  %count = load i32, ptr @gcomp.assert_count
  %is_assert = icmp ult i32 %number, %count
  %known = call i32 @llvm.umin.i32(i32 %status, i32 6)
  %table = select i1 %is_assert, ptr @gcomp.assert_messages, ptr @status_messages
  %row = select i1 %is_assert, i32 %number, i32 %known
  %slot = getelementptr ptr, ptr %table, i32 %row
  %message = load ptr, ptr %slot
  ret ptr %message
}

; An entry's status as the C interface has it. The number of a site that failed
; is left at the start of the workspace, which the call has no more use for.
define internal i32 @split_status(i32 %status, ptr %workspace) alwaysinline {
start:
  %bits = load i32, ptr @gcomp.site_bits
  %code = lshr i32 %status, %bits
  %has_site = icmp ne i32 %code, 0
  br i1 %has_site, label %split, label %plain
split:
  %high = shl i32 %code, %bits
  %site = sub i32 %status, %high
  store i32 %site, ptr %workspace, align 1
  ret i32 %code
plain:
  ret i32 %status
}

; Statuses 3 to 5 have a site.
define ptr @model_failed_node(i32 %status, ptr %workspace) {
start:
  %past_index = sub i32 %status, 3
  %has_site = icmp ult i32 %past_index, 3
  %has_workspace = icmp ne ptr %workspace, null
  %readable = and i1 %has_site, %has_workspace
  br i1 %readable, label %read, label %none
read:
  %site = load i32, ptr %workspace, align 1
  %count = load i32, ptr @gcomp.site_count
  %known = icmp ult i32 %site, %count
  br i1 %known, label %found, label %none
found:
  %slot = getelementptr ptr, ptr @gcomp.sites, i32 %site
  %node = load ptr, ptr %slot
  ret ptr %node
none:
  ret ptr @no_node
}

; A size that size_t cannot hold becomes its largest, which nobody can allocate.
define %size @model_workspace_size(i32 %threads) {
  %some = call i32 @llvm.smax.i32(i32 %threads, i32 1)
  %count = zext i32 %some to i64
  %each = load i64, ptr @gcomp.scratch_bytes
  %scratch = mul i64 %each, %count
  %base = load i64, ptr @gcomp.workspace_base_bytes
  %bytes = add i64 %base, %scratch
  %largest = ptrtoint ptr inttoptr (i64 -1 to ptr) to i64
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 %largest)
  ; Unlike trunc, these casts may leave the width as it is.
  %pointer = inttoptr i64 %capped to ptr
  %size = ptrtoint ptr %pointer to %size
  ret %size %size
}

; Whether every buffer that holds an element is there.
define internal i1 @has_buffers(ptr %entry, ptr %buffers) alwaysinline {
start:
  %count.p = getelementptr %entry, ptr %entry, i32 0, i32 1
  %count = load i64, ptr %count.p
  %needed.p = getelementptr %entry, ptr %entry, i32 0, i32 2
  %needed = load ptr, ptr %needed.p
  %none = icmp eq i64 %count, 0
  br i1 %none, label %yes, label %list
list:
  %no_list = icmp eq ptr %buffers, null
  br i1 %no_list, label %no, label %loop
loop:
  %i = phi i64 [0, %list], [%i.next, %next]
  %buffer.p = getelementptr ptr, ptr %buffers, i64 %i
  %buffer = load ptr, ptr %buffer.p
  %is_null = icmp eq ptr %buffer, null
  br i1 %is_null, label %absent, label %next
absent:
  %flag.p = getelementptr i8, ptr %needed, i64 %i
  %flag = load i8, ptr %flag.p
  %is_empty = icmp eq i8 %flag, 0
  br i1 %is_empty, label %next, label %no
next:
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %count
  br i1 %more, label %loop, label %yes
yes:
  ret i1 true
no:
  ret i1 false
}

define i32 @model_call(i32 %number, ptr %buffers, ptr %workspace, ptr %given) noinline {
start:
  %frame = alloca %frame
  %supported = call i32 @model_supported() alwaysinline
  %wrong_cpu = icmp eq i32 %supported, 0
  br i1 %wrong_cpu, label %bad_cpu, label %check_numbers

check_numbers:
  %no_context = icmp eq ptr %given, null
  %context = select i1 %no_context, ptr @default_context, ptr %given
  %denormals.p = getelementptr %context, ptr %context, i32 0, i32 3
  %denormals = load i32, ptr %denormals.p
  %bad_denormals = icmp ugt i32 %denormals, 2
  %entries = load i32, ptr @gcomp.entry_count
  %bad_entry = icmp uge i32 %number, %entries
  %no_workspace = icmp eq ptr %workspace, null
  %bad_number = or i1 %bad_denormals, %bad_entry
  %bad = or i1 %bad_number, %no_workspace
  br i1 %bad, label %bad_argument, label %check_buffers

check_buffers:
  %entry = getelementptr %entry, ptr @gcomp.entries, i32 %number
  %complete = call i1 @has_buffers(ptr %entry, ptr %buffers)
  br i1 %complete, label %set_up, label %bad_argument

set_up:
  %function = load ptr, ptr %entry
  %alignment = load i64, ptr @gcomp.alignment
  %slack = sub i64 %alignment, 1
  %address = ptrtoint ptr %workspace to i64
  %negated = sub i64 0, %address
  %skipped = and i64 %negated, %slack
  %arena = getelementptr i8, ptr %workspace, i64 %skipped
  %arena_bytes = load i64, ptr @gcomp.arena_bytes
  %scratch = getelementptr i8, ptr %arena, i64 %arena_bytes
  %asked = load i32, ptr %context
  %parallel.p = getelementptr %context, ptr %context, i32 0, i32 1
  %parallel = load ptr, ptr %parallel.p
  %has_pool = icmp ne ptr %parallel, null
  %several = icmp sgt i32 %asked, 1
  %threaded = and i1 %has_pool, %several
  %threads = select i1 %threaded, i32 %asked, i32 1
  store ptr %context, ptr %frame
  %scratch.p = getelementptr %frame, ptr %frame, i32 0, i32 1
  store ptr %scratch, ptr %scratch.p
  %threads.p = getelementptr %frame, ptr %frame, i32 0, i32 2
  store i32 %threads, ptr %threads.p
  %overrides = icmp ne i32 %denormals, 0
  %needs_state = or i1 %threaded, %overrides
  br i1 %needs_state, label %with_state, label %as_is

as_is:
  %status = call i32 %function(ptr %buffers, ptr %arena, ptr %frame)
  br label %done

with_state:
  %own = call i64 @get_thread_state()
  %flush_bits = load i64, ptr @flush_bits
  %flushing = or i64 %own, %flush_bits
  %keeping = xor i64 %flushing, %flush_bits
  %flush = icmp eq i32 %denormals, 1
  %overridden = select i1 %flush, i64 %flushing, i64 %keeping
  %state = select i1 %overrides, i64 %overridden, i64 %own
  %state.p = getelementptr %frame, ptr %frame, i32 0, i32 3
  store i64 %state, ptr %state.p
  call void @set_thread_state(i64 %state)
  %result = call i32 %function(ptr %buffers, ptr %arena, ptr %frame)
  call void @set_thread_state(i64 %own)
  br label %done

done:
  %inner = phi i32 [%status, %as_is], [%result, %with_state]
  %outer = call i32 @split_status(i32 %inner, ptr %workspace)
  ret i32 %outer

bad_cpu:
  ret i32 1
bad_argument:
  ret i32 2
}

; Calls the context's `trace`, if there is one and the kernel has a name.
define internal void @trace(ptr %frame, ptr %name, i32 %task, i32 %begin) alwaysinline {
start:
  %untraced = icmp eq ptr %name, null
  br i1 %untraced, label %done, label %look
look:
  %context = load ptr, ptr %frame
  %trace.p = getelementptr %context, ptr %context, i32 0, i32 4
  %trace = load ptr, ptr %trace.p
  %unset = icmp eq ptr %trace, null
  br i1 %unset, label %done, label %call
call:
  %user.p = getelementptr %context, ptr %context, i32 0, i32 5
  %user = load ptr, ptr %user.p
  call void %trace(ptr %user, ptr %name, i32 %task, i32 %begin)
  br label %done
done:
  ret void
}

define internal i32 @run_kernel(ptr %frame, ptr %kernel, ptr %args, ptr %name,
                                i32 %task, i32 %count) alwaysinline {
  %first.p = getelementptr %frame, ptr %frame, i32 0, i32 1
  %first = load ptr, ptr %first.p
  %each = load i64, ptr @gcomp.scratch_bytes
  %wide = zext i32 %task to i64
  %offset = mul i64 %each, %wide
  %scratch = getelementptr i8, ptr %first, i64 %offset
  call void @trace(ptr %frame, ptr %name, i32 %task, i32 1)
  %status = call i32 %kernel(ptr %args, ptr %scratch, i32 %task, i32 %count)
  call void @trace(ptr %frame, ptr %name, i32 %task, i32 0)
  ret i32 %status
}

; The gcomp_task that a pool runs, on a thread of its choice.
define internal void @task(ptr %job, i32 %task) {
start:
  %frame = load ptr, ptr %job
  %kernel.p = getelementptr %job, ptr %job, i32 0, i32 1
  %kernel = load ptr, ptr %kernel.p
  %args.p = getelementptr %job, ptr %job, i32 0, i32 2
  %args = load ptr, ptr %args.p
  %name.p = getelementptr %job, ptr %job, i32 0, i32 3
  %name = load ptr, ptr %name.p
  %count.p = getelementptr %job, ptr %job, i32 0, i32 4
  %count = load i32, ptr %count.p
  %state.p = getelementptr %frame, ptr %frame, i32 0, i32 3
  %state = load i64, ptr %state.p
  %own = call i64 @get_thread_state()
  call void @set_thread_state(i64 %state)
  %status = call i32 @run_kernel(ptr %frame, ptr %kernel, ptr %args, ptr %name,
                                 i32 %task, i32 %count)
  call void @set_thread_state(i64 %own)
  %ok = icmp eq i32 %status, 0
  br i1 %ok, label %done, label %failed
failed:
  %status.p = getelementptr %job, ptr %job, i32 0, i32 5
  %earlier = atomicrmw umax ptr %status.p, i32 %status monotonic
  br label %done
done:
  ret void
}

define i32 @gcomp.launch(ptr %frame, ptr %kernel, ptr %args, i32 %max_tasks,
                         ptr %name) noinline {
start:
  %job = alloca %job
  %threads.p = getelementptr %frame, ptr %frame, i32 0, i32 2
  %threads = load i32, ptr %threads.p
  %count = call i32 @llvm.smin.i32(i32 %threads, i32 %max_tasks)
  %split = icmp sgt i32 %count, 1
  br i1 %split, label %on_pool, label %on_caller

on_caller:
  %status = call i32 @run_kernel(ptr %frame, ptr %kernel, ptr %args, ptr %name,
                                 i32 0, i32 1)
  ret i32 %status

on_pool:
  store ptr %frame, ptr %job
  %kernel.p = getelementptr %job, ptr %job, i32 0, i32 1
  store ptr %kernel, ptr %kernel.p
  %args.p = getelementptr %job, ptr %job, i32 0, i32 2
  store ptr %args, ptr %args.p
  %name.p = getelementptr %job, ptr %job, i32 0, i32 3
  store ptr %name, ptr %name.p
  %count.p = getelementptr %job, ptr %job, i32 0, i32 4
  store i32 %count, ptr %count.p
  %status.p = getelementptr %job, ptr %job, i32 0, i32 5
  store i32 0, ptr %status.p
  %context = load ptr, ptr %frame
  %parallel.p = getelementptr %context, ptr %context, i32 0, i32 1
  %parallel = load ptr, ptr %parallel.p
  %pool.p = getelementptr %context, ptr %context, i32 0, i32 2
  %pool = load ptr, ptr %pool.p
  call void %parallel(ptr %pool, ptr @task, ptr %job, i32 %count)
  %largest = load i32, ptr %status.p
  ret i32 %largest
}
