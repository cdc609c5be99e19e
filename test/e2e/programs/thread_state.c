/* Runs y = a * b on workers whose floating-point mode is not the caller's. */

#include "check.h"
#include "model.h"

#include <fenv.h>
#include <pthread.h>
#include <string.h>

enum { THREADS = 3, COUNT = MODEL_Y_COUNT };

#ifdef __x86_64__
enum { FLUSH = 0x8040, STICKY_FLAGS = 0x3f };
static unsigned get_control(void) {
  return __builtin_ia32_stmxcsr() & ~STICKY_FLAGS;
}
static void set_control(unsigned bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__arm__)
enum { FLUSH = 1 << 24, MODE = 0x07c00000 };
static unsigned get_control(void) { return __builtin_arm_get_fpscr() & MODE; }
static void set_control(unsigned bits) { __builtin_arm_set_fpscr(bits); }
#else
enum { FLUSH = 1 << 24 };
static unsigned get_control(void) { return __builtin_aarch64_get_fpcr(); }
static void set_control(unsigned bits) { __builtin_aarch64_set_fpcr(bits); }
#endif

struct mode {
  int rounding, flush;
};

static void set_mode(struct mode mode) {
  fesetround(mode.rounding);
  set_control(mode.flush ? get_control() | FLUSH : get_control() & ~FLUSH);
}

static struct mode caller_mode, worker_mode;
static __thread int32_t own_task = -1;
static int begun[THREADS], ended[THREADS];

struct work {
  gcomp_task task;
  void *arg;
  int32_t index;
};

static void *work(void *argument) {
  struct work *work = argument;
  set_mode(worker_mode);
  unsigned control = get_control();
  own_task = work->index;
  work->task(work->arg, work->index);
  CHECK(get_control() == control && fegetround() == worker_mode.rounding);
  return NULL;
}

static void parallel(void *pool, gcomp_task task, void *arg, int32_t count) {
  pthread_t threads[THREADS];
  struct work works[THREADS];
  CHECK(pool == &worker_mode && count == THREADS);
  for (int32_t i = 0; i < count; ++i) {
    works[i] = (struct work){task, arg, i};
    CHECK(pthread_create(&threads[i], NULL, work, &works[i]) == 0);
  }
  for (int32_t i = 0; i < count; ++i)
    pthread_join(threads[i], NULL);
}

static void trace(void *user, const char *kernel, int32_t index,
                  int32_t begin) {
  int threaded = *(int32_t *)user > 1;
  CHECK(kernel[0] != 0 && own_task == (threaded ? index : -1));
  CHECK(fegetround() == caller_mode.rounding);
  CHECK(begun[index] == ended[index] + !begin);
  ++*(begin ? &begun[index] : &ended[index]);
}

static float a[COUNT], b[COUNT];
static uint32_t y[COUNT];
static char workspace[MODEL_WORKSPACE_SIZE(THREADS)];

static void run(int32_t threads, int32_t denormals) {
  gcomp_context context = {threads, parallel, &worker_mode, denormals,
                           trace,   &threads, {0}};
  memset(y, 0xff, sizeof y);
  memset(begun, 0, sizeof begun);
  memset(ended, 0, sizeof ended);
  set_mode(caller_mode);
  unsigned control = get_control();
  CHECK(model_run(a, b, (float *)y, workspace, &context) == GCOMP_OK);
  CHECK(get_control() == control && fegetround() == caller_mode.rounding);

  int flush = denormals ? denormals == 1 : caller_mode.flush;
  for (int i = 0; i < COUNT; i += 2) {
    CHECK(y[i] ==
          (caller_mode.rounding == FE_UPWARD ? 0x3f800003 : 0x3f800002));
    CHECK(y[i + 1] == (flush ? 0 : 0x00400000));
  }
  for (int i = 0; i < THREADS; ++i)
    CHECK(begun[i] == (i < threads) && ended[i] == begun[i]);
}

int main(void) {
  /* One product is inexact, and the next subnormal. */
  for (int i = 0; i < COUNT; i += 2) {
    a[i] = b[i] = 0x1.000002p0f;
    a[i + 1] = 0x1p-100f;
    b[i + 1] = 0x1p-27f;
  }
  for (int flush = 0; flush < 2; ++flush) {
    caller_mode = (struct mode){flush ? FE_TONEAREST : FE_UPWARD, flush};
    worker_mode = (struct mode){flush ? FE_UPWARD : FE_DOWNWARD, !flush};
    for (int32_t denormals = 0; denormals < 3; ++denormals) {
      run(1, denormals);
      run(THREADS, denormals);
    }
  }
  return 0;
}
