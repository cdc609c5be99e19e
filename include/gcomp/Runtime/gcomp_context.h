#ifndef GCOMP_CONTEXT_DEFINED
#define GCOMP_CONTEXT_DEFINED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What running a model returns. */
enum {
  GCOMP_OK,
  GCOMP_ERROR_CPU,         /* this CPU cannot run the code */
  GCOMP_ERROR_ARGUMENT,    /* a null pointer, or a number out of range */
  GCOMP_ERROR_INDEX,       /* an index outside its tensor */
  GCOMP_ERROR_DIVIDE,      /* an integer division by zero */
  GCOMP_ERROR_ASSERT = 256 /* plus the number of the assert that failed */
};

typedef void (*gcomp_task)(void *arg, int32_t index);

/* How a call runs. All zero is valid, and means the defaults. */
typedef struct gcomp_context {
  /* The count that parallel gets never exceeds this. */
  int32_t threads;
  /* Runs task(arg, 0) to task(arg, count - 1) in any order, then returns. */
  void (*parallel)(void *pool, gcomp_task task, void *arg, int32_t count);
  void *pool;
  /* 0: as the calling thread has it; 1: flush to zero; 2: keep. */
  int32_t denormals;
  /* Called before and after each task of a model compiled with --trace. */
  void (*trace)(void *user, const char *kernel, int32_t index, int32_t begin);
  void *user;
  /* Zero. */
  void *reserved[8];
} gcomp_context;

#ifdef __cplusplus
}
#endif

#endif /* GCOMP_CONTEXT_DEFINED */
