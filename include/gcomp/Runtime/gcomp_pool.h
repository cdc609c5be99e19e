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

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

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
  pthread_t thread;
  pthread_cond_t wake;
  char padding[GCOMP_POOL_PADDING];
} gcomp_pool_slot;

struct gcomp_pool {
  int32_t threads;
  int32_t stopping;
  gcomp_pool_slot *slots;
  pthread_mutex_t mutex;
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
  pid_t process;
};

/* getpid, without the many short names that <unistd.h> would bring along. */
extern pid_t gcomp_pool_getpid(void) __asm__("getpid");

/* A forked child has none of the workers, but its copies of the mutex and of
 * the condition variables still count them. It must leave those alone. */
static inline int gcomp_pool_is_inherited(const gcomp_pool *pool) {
  /* A pool that an earlier version of this header made has no process. */
  return pool->process != 0 && pool->process != gcomp_pool_getpid();
}

static inline int32_t gcomp_pool_load(const int32_t *word) {
  return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

static inline int32_t gcomp_pool_swap(int32_t *word, int32_t value) {
  return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

static inline void gcomp_pool_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ __volatile__("isb");
#endif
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
    sched_yield();
  }
  pthread_mutex_lock(&pool->mutex);
  gcomp_pool_swap(&slot->asleep, 1);
  while (!gcomp_pool_is_ready(pool, word, value))
    pthread_cond_wait(&slot->wake, &pool->mutex);
  gcomp_pool_swap(&slot->asleep, 0);
  pthread_mutex_unlock(&pool->mutex);
}

/* Call this after changing the word that the slot's thread waits for. */
static inline void gcomp_pool_wake(gcomp_pool_slot *slot) {
  if (!gcomp_pool_load(&slot->asleep) || gcomp_pool_is_inherited(slot->pool))
    return;
  /* Whoever holds the mutex may be between its last look and its sleep. */
  pthread_mutex_lock(&slot->pool->mutex);
  pthread_mutex_unlock(&slot->pool->mutex);
  pthread_cond_signal(&slot->wake);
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
  if (__atomic_sub_fetch(&pool->unfinished, done, __ATOMIC_SEQ_CST) == 0)
    gcomp_pool_wake(&pool->slots[0]);
}

static inline void *gcomp_pool_worker(void *argument) {
  gcomp_pool_slot *slot = (gcomp_pool_slot *)argument;
  while (!gcomp_pool_load(&slot->pool->stopping)) {
    if (gcomp_pool_take(slot))
      gcomp_pool_work(slot->pool, slot->index);
    gcomp_pool_wait(slot, &slot->offered, 1);
  }
  return NULL;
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
  __atomic_store_n(&pool->unfinished, count, __ATOMIC_RELAXED);
  for (int32_t i = 1; i < count; ++i) {
    gcomp_pool_swap(&pool->slots[i].offered, 1);
    gcomp_pool_wake(&pool->slots[i]);
  }
  gcomp_pool_work(pool, 0);
  gcomp_pool_wait(&pool->slots[0], &pool->unfinished, 0);
  __atomic_store_n(&pool->busy, 0, __ATOMIC_RELEASE);
}

static inline void gcomp_pool_stop(gcomp_pool *pool) {
  gcomp_pool_swap(&pool->stopping, 1);
  for (int32_t i = 1; i < pool->threads; ++i)
    gcomp_pool_wake(&pool->slots[i]);
  for (int32_t i = 1; i < pool->threads; ++i)
    pthread_join(pool->slots[i].thread, NULL);
  for (int32_t i = 0; i < pool->threads; ++i)
    pthread_cond_destroy(&pool->slots[i].wake);
  pthread_mutex_destroy(&pool->mutex);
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
  pthread_mutex_init(&pool->mutex, NULL);
  pool->slots = (gcomp_pool_slot *)calloc((size_t)threads, sizeof *pool->slots);
  for (int32_t i = 0; pool->slots && i < threads; ++i) {
    gcomp_pool_slot *slot = &pool->slots[i];
    slot->index = i;
    slot->pool = pool;
    pthread_cond_init(&slot->wake, NULL);
    if (i > 0 && pthread_create(&slot->thread, NULL, gcomp_pool_worker, slot)) {
      pthread_cond_destroy(&slot->wake);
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
