/* gcomp_pool.h - An optional thread pool for compiled models (C99 and C++).
 *
 *   gcomp_pool *pool = gcomp_pool_create(4);
 *   gcomp_context context = gcomp_pool_context(pool);
 *   model_run(x, y, workspace, &context);
 *   gcomp_pool_destroy(pool);
 *
 * Task i belongs to thread i, and the caller is thread 0, so a task finds the
 * previous kernel's data in its own cache. A thread that is done takes any task
 * that has not started. The caller thus never waits for a worker that is asleep
 * or has no core, only for tasks that are running. In a forked child, which has
 * no workers, the caller runs them all.
 */

#ifndef GCOMP_POOL_H
#define GCOMP_POOL_H

/* A model's header has the same declarations. */
#ifndef GCOMP_CONTEXT_DEFINED
#include "gcomp_context.h"
#endif

#include <stdlib.h>

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <sys/types.h>
#endif
#if defined(_MSC_VER)
#include <intrin.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Atomic operations, all sequentially consistent. */

#if defined(_MSC_VER)

static inline int32_t gcomp_pool_load(const int32_t *word) {
  int32_t value = __iso_volatile_load32(word);
#if defined(_M_ARM64)
  __dmb(_ARM64_BARRIER_ISH);
#endif
  return value;
}

static inline int32_t gcomp_pool_swap(int32_t *word, int32_t value) {
  return _InterlockedExchange((volatile long *)word, value);
}

static inline int32_t gcomp_pool_subtract(int32_t *word, int32_t value) {
  return _InterlockedExchangeAdd((volatile long *)word, -value) - value;
}

static inline void gcomp_pool_pause(void) {
#if defined(_M_ARM64)
  __yield();
#else
  _mm_pause();
#endif
}

#else

static inline int32_t gcomp_pool_load(const int32_t *word) {
  return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

static inline int32_t gcomp_pool_swap(int32_t *word, int32_t value) {
  return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

static inline int32_t gcomp_pool_subtract(int32_t *word, int32_t value) {
  return __atomic_sub_fetch(word, value, __ATOMIC_SEQ_CST);
}

static inline void gcomp_pool_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ __volatile__("isb");
#elif defined(__arm__)
  __asm__ __volatile__("yield");
#endif
}

#endif

/* The system's threads. */

static inline void gcomp_pool_serve(void *argument);

#ifdef _WIN32

/* As in <windows.h>, which would bring hundreds of macros along. */
struct _RTL_CONDITION_VARIABLE;
struct _RTL_SRWLOCK;
struct _SECURITY_ATTRIBUTES;
#define GCOMP_POOL_API __declspec(dllimport)
GCOMP_POOL_API void AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
GCOMP_POOL_API void ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);
GCOMP_POOL_API int SleepConditionVariableSRW(struct _RTL_CONDITION_VARIABLE *,
                                             struct _RTL_SRWLOCK *,
                                             unsigned long, unsigned long);
GCOMP_POOL_API void WakeConditionVariable(struct _RTL_CONDITION_VARIABLE *);
GCOMP_POOL_API void *CreateThread(struct _SECURITY_ATTRIBUTES *, size_t,
                                  unsigned long (*)(void *), void *,
                                  unsigned long, unsigned long *);
GCOMP_POOL_API unsigned long WaitForSingleObject(void *, unsigned long);
GCOMP_POOL_API int CloseHandle(void *);
GCOMP_POOL_API int SwitchToThread(void);
#undef GCOMP_POOL_API

/* Each of these is one pointer. */
typedef void *gcomp_pool_thread, *gcomp_pool_mutex, *gcomp_pool_condition;
typedef int gcomp_pool_process;

/* No process inherits a pool. */
static inline gcomp_pool_process gcomp_pool_getpid(void) { return 0; }
static inline void gcomp_pool_yield(void) { SwitchToThread(); }

static inline void gcomp_pool_init_mutex(gcomp_pool_mutex *m) { *m = NULL; }
static inline void gcomp_pool_free_mutex(gcomp_pool_mutex *m) { (void)m; }
static inline void gcomp_pool_lock(gcomp_pool_mutex *m) {
  AcquireSRWLockExclusive((struct _RTL_SRWLOCK *)m);
}
static inline void gcomp_pool_unlock(gcomp_pool_mutex *m) {
  ReleaseSRWLockExclusive((struct _RTL_SRWLOCK *)m);
}

static inline void gcomp_pool_init_condition(gcomp_pool_condition *c) {
  *c = NULL;
}
static inline void gcomp_pool_free_condition(gcomp_pool_condition *c) {
  (void)c;
}
static inline void gcomp_pool_sleep(gcomp_pool_condition *c,
                                    gcomp_pool_mutex *m) {
  SleepConditionVariableSRW((struct _RTL_CONDITION_VARIABLE *)c,
                            (struct _RTL_SRWLOCK *)m, ~0UL, 0);
}
static inline void gcomp_pool_signal(gcomp_pool_condition *c) {
  WakeConditionVariable((struct _RTL_CONDITION_VARIABLE *)c);
}

static inline unsigned long gcomp_pool_worker(void *slot) {
  gcomp_pool_serve(slot);
  return 0;
}
static inline int gcomp_pool_start(gcomp_pool_thread *thread, void *slot) {
  *thread = CreateThread(NULL, 0, gcomp_pool_worker, slot, 0, NULL);
  return *thread != NULL;
}
static inline void gcomp_pool_join(gcomp_pool_thread thread) {
  WaitForSingleObject(thread, ~0UL);
  CloseHandle(thread);
}

#else

typedef pthread_t gcomp_pool_thread;
typedef pthread_mutex_t gcomp_pool_mutex;
typedef pthread_cond_t gcomp_pool_condition;
typedef pid_t gcomp_pool_process;

/* getpid, without the many short names that <unistd.h> would bring along. */
#ifdef __APPLE__
extern pid_t gcomp_pool_getpid(void) __asm__("_getpid");
#else
extern pid_t gcomp_pool_getpid(void) __asm__("getpid");
#endif
static inline void gcomp_pool_yield(void) { sched_yield(); }

static inline void gcomp_pool_init_mutex(gcomp_pool_mutex *m) {
  pthread_mutex_init(m, NULL);
}
static inline void gcomp_pool_free_mutex(gcomp_pool_mutex *m) {
  pthread_mutex_destroy(m);
}
static inline void gcomp_pool_lock(gcomp_pool_mutex *m) {
  pthread_mutex_lock(m);
}
static inline void gcomp_pool_unlock(gcomp_pool_mutex *m) {
  pthread_mutex_unlock(m);
}

static inline void gcomp_pool_init_condition(gcomp_pool_condition *c) {
  pthread_cond_init(c, NULL);
}
static inline void gcomp_pool_free_condition(gcomp_pool_condition *c) {
  pthread_cond_destroy(c);
}
static inline void gcomp_pool_sleep(gcomp_pool_condition *c,
                                    gcomp_pool_mutex *m) {
  pthread_cond_wait(c, m);
}
static inline void gcomp_pool_signal(gcomp_pool_condition *c) {
  pthread_cond_signal(c);
}

static inline void *gcomp_pool_worker(void *slot) {
  gcomp_pool_serve(slot);
  return NULL;
}
static inline int gcomp_pool_start(gcomp_pool_thread *thread, void *slot) {
  return pthread_create(thread, NULL, gcomp_pool_worker, slot) == 0;
}
static inline void gcomp_pool_join(gcomp_pool_thread thread) {
  pthread_join(thread, NULL);
}

#endif

/* The pool. */

enum {
  /* A waiting thread polls this often, for about a microsecond, between offers
   * to give up its core to a thread that has work. */
  GCOMP_POOL_POLLS = 32,
  /* It sleeps after this many offers: a few hundred microseconds, which bridges
   * the serial kernels within a call but not the pause between calls. */
  GCOMP_POOL_YIELDS = 256,
  /* Keeps what different threads write out of each other's cache lines. */
  GCOMP_POOL_PADDING = 128
};

typedef struct gcomp_pool gcomp_pool;

typedef struct gcomp_pool_slot {
  /* 1 from when this thread's task is offered until some thread takes it. */
  int32_t offered;
  int32_t asleep;
  int32_t index;
  gcomp_pool *pool;
  gcomp_pool_thread thread;
  gcomp_pool_condition wake;
  char padding[GCOMP_POOL_PADDING];
} gcomp_pool_slot;

struct gcomp_pool {
  int32_t threads;
  int32_t stopping;
  gcomp_pool_slot *slots;
  gcomp_pool_mutex mutex;
  char padding[GCOMP_POOL_PADDING];
  /* The job. Only a thread that has taken one of its tasks may read it. */
  gcomp_task task;
  void *arg;
  int32_t count;
  int32_t unfinished;
  char more_padding[GCOMP_POOL_PADDING];
  /* 1 while a caller has the pool. */
  int32_t busy;
  /* The process that the workers are in. */
  gcomp_pool_process process;
};

/* A forked child has none of the workers, but its copies of the mutex and of
 * the condition variables still count them. It must leave those alone. */
static inline int gcomp_pool_is_inherited(const gcomp_pool *pool) {
  /* A pool that an earlier version of this header made has no process. */
  return pool->process != 0 && pool->process != gcomp_pool_getpid();
}

static inline int gcomp_pool_is_ready(gcomp_pool *pool, const int32_t *word,
                                      int32_t value) {
  return gcomp_pool_load(word) == value || gcomp_pool_load(&pool->stopping);
}

/* Returns once *word has been seen to hold value, or the pool is stopping. */
static inline void gcomp_pool_wait(gcomp_pool_slot *slot, const int32_t *word,
                                   int32_t value) {
  gcomp_pool *pool = slot->pool;
  for (int yields = 0; yields < GCOMP_POOL_YIELDS; ++yields) {
    for (int polls = 0; polls < GCOMP_POOL_POLLS; ++polls) {
      if (gcomp_pool_is_ready(pool, word, value))
        return;
      gcomp_pool_pause();
    }
    gcomp_pool_yield();
  }
  gcomp_pool_lock(&pool->mutex);
  gcomp_pool_swap(&slot->asleep, 1);
  while (!gcomp_pool_is_ready(pool, word, value))
    gcomp_pool_sleep(&slot->wake, &pool->mutex);
  gcomp_pool_swap(&slot->asleep, 0);
  gcomp_pool_unlock(&pool->mutex);
}

/* Call this after changing the word that the slot's thread waits for. */
static inline void gcomp_pool_wake(gcomp_pool_slot *slot) {
  if (!gcomp_pool_load(&slot->asleep) || gcomp_pool_is_inherited(slot->pool))
    return;
  /* Whoever holds the mutex may be between its last look and its sleep. */
  gcomp_pool_lock(&slot->pool->mutex);
  gcomp_pool_unlock(&slot->pool->mutex);
  gcomp_pool_signal(&slot->wake);
}

static inline int gcomp_pool_take(gcomp_pool_slot *slot) {
  return gcomp_pool_load(&slot->offered) && gcomp_pool_swap(&slot->offered, 0);
}

/* Runs the task that this thread has taken, then those that nobody has. */
static inline void gcomp_pool_work(gcomp_pool *pool, int32_t first) {
  int32_t done = 1;
  pool->task(pool->arg, first);
  for (int32_t i = pool->count - 1; i > 0; --i) {
    if (i != first && gcomp_pool_take(&pool->slots[i])) {
      pool->task(pool->arg, i);
      ++done;
    }
  }
  if (gcomp_pool_subtract(&pool->unfinished, done) == 0)
    gcomp_pool_wake(&pool->slots[0]);
}

static inline void gcomp_pool_serve(void *argument) {
  gcomp_pool_slot *slot = (gcomp_pool_slot *)argument;
  while (!gcomp_pool_load(&slot->pool->stopping)) {
    if (gcomp_pool_take(slot))
      gcomp_pool_work(slot->pool, slot->index);
    gcomp_pool_wait(slot, &slot->offered, 1);
  }
}

static inline void gcomp_pool_parallel(void *opaque, gcomp_task task, void *arg,
                                       int32_t count) {
  gcomp_pool *pool = (gcomp_pool *)opaque;
  /* A caller that finds the pool in use does its own work. */
  if (count < 2 || count > pool->threads || gcomp_pool_swap(&pool->busy, 1)) {
    for (int32_t i = 0; i < count; ++i)
      task(arg, i);
    return;
  }
  pool->task = task;
  pool->arg = arg;
  pool->count = count;
  gcomp_pool_swap(&pool->unfinished, count);
  for (int32_t i = 1; i < count; ++i) {
    gcomp_pool_swap(&pool->slots[i].offered, 1);
    gcomp_pool_wake(&pool->slots[i]);
  }
  gcomp_pool_work(pool, 0);
  gcomp_pool_wait(&pool->slots[0], &pool->unfinished, 0);
  gcomp_pool_swap(&pool->busy, 0);
}

static inline void gcomp_pool_stop(gcomp_pool *pool) {
  gcomp_pool_swap(&pool->stopping, 1);
  for (int32_t i = 1; i < pool->threads; ++i)
    gcomp_pool_wake(&pool->slots[i]);
  for (int32_t i = 1; i < pool->threads; ++i)
    gcomp_pool_join(pool->slots[i].thread);
  for (int32_t i = 0; i < pool->threads; ++i)
    gcomp_pool_free_condition(&pool->slots[i].wake);
  gcomp_pool_free_mutex(&pool->mutex);
}

/* Ends the threads. No call may be using the pool, which may be null. */
static inline void gcomp_pool_destroy(gcomp_pool *pool) {
  if (!pool)
    return;
  if (!gcomp_pool_is_inherited(pool))
    gcomp_pool_stop(pool);
  free(pool->slots);
  free(pool);
}

/* A pool of that many threads, the caller included; null if the system has too
 * little memory or too few threads. */
static inline gcomp_pool *gcomp_pool_create(int32_t threads) {
  gcomp_pool *pool = (gcomp_pool *)calloc(1, sizeof(gcomp_pool));
  if (!pool)
    return NULL;
  if (threads < 1)
    threads = 1;
  pool->process = gcomp_pool_getpid();
  gcomp_pool_init_mutex(&pool->mutex);
  pool->slots = (gcomp_pool_slot *)calloc((size_t)threads, sizeof *pool->slots);
  for (int32_t i = 0; pool->slots && i < threads; ++i) {
    gcomp_pool_slot *slot = &pool->slots[i];
    slot->index = i;
    slot->pool = pool;
    gcomp_pool_init_condition(&slot->wake);
    if (i > 0 && !gcomp_pool_start(&slot->thread, slot)) {
      gcomp_pool_free_condition(&slot->wake);
      break;
    }
    pool->threads = i + 1;
  }
  if (pool->threads == threads)
    return pool;
  gcomp_pool_destroy(pool);
  return NULL;
}

/* A context that runs on the pool, or for a null pool on the calling thread. */
static inline gcomp_context gcomp_pool_context(gcomp_pool *pool) {
  gcomp_context context = {1, NULL, NULL, 0, NULL, NULL, {NULL}};
  if (pool) {
    context.threads = pool->threads;
    context.parallel = gcomp_pool_parallel;
    context.pool = pool;
  }
  return context;
}

#ifdef __cplusplus
}
#endif

#endif /* GCOMP_POOL_H */
