/* Runs any model that was compiled under the name `model`, for harness.py.
 *
 *   runner                               prints model_info()
 *   runner ENTRY THREADS start|end SIZES BUFFER... [, BUFFER...]...
 *
 * Each list of buffers is one call, and all share the workspace. SIZES is the
 * number of the entry's sizes. A BUFFER is i, o or s (input, output, state) and
 * its bytes; each xN after that multiplies them by size N, as model_infer gives
 * it. For each call, standard input has the sizes, inputs and states.
 *
 * Standard output gets pieces, each after a line with its length. A call gives
 * its status. Then come its message and the node that failed, or else the sizes
 * as inferred, the sizes as reported, and the outputs and states. */

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void (*gcomp_task)(void *arg, int32_t index);
typedef struct {
  int32_t threads;
  void (*parallel)(void *pool, gcomp_task task, void *arg, int32_t count);
  void *pool;
  int32_t denormals;
  void (*trace)(void *user, const char *kernel, int32_t index, int32_t begin);
  void *user;
  void *reserved[8];
} gcomp_context;

size_t model_workspace_size(int32_t threads);
const char *model_error(int32_t status);
const char *model_failed_node(int32_t status, const void *workspace);
const char *model_info(void);
/* Only a model with sizes has it. */
__attribute__((weak)) int32_t model_call_infer(int32_t entry, int64_t *sizes);
int32_t model_call(int32_t entry, void *const *buffers, void *workspace,
                   const gcomp_context *context);

/* As a float of any width it is NaN, so stale memory spoils a result. */
enum { JUNK = 0xFF, MAX_THREADS = 64, MAX_BUFFERS = 16384 };
enum { ERROR_CPU = 1 };

static void require(int holds, const char *complaint) {
  if (holds)
    return;
  fprintf(stderr, "runner: %s\n", complaint);
  _exit(1);
}

/* `size` bytes of junk at one end of some pages between two unmapped ones. */
typedef struct {
  unsigned char *pages, *data;
  size_t pageBytes, size;
} Guarded;

static Guarded allocate(size_t size, int atEnd) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t rounded = (size + page - 1) / page * page;
  unsigned char *all = mmap(NULL, rounded + (2 * page), PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(all != MAP_FAILED, "out of memory");
  unsigned char *pages = all + page;
  /* qemu refuses an empty range. */
  require(size == 0 || !mprotect(pages, rounded, PROT_READ | PROT_WRITE),
          "out of memory");
  memset(pages, JUNK, rounded);
  return (Guarded){pages, pages + (atEnd ? rounded - size : 0), rounded, size};
}

static void checkMargin(Guarded buffer) {
  unsigned char *margin =
      buffer.pages + (buffer.data == buffer.pages ? buffer.size : 0);
  for (size_t i = 0; i < buffer.pageBytes - buffer.size; ++i)
    require(margin[i] == JUNK, "a write fell outside a buffer");
}

typedef struct {
  gcomp_task task;
  void *arg;
  int32_t index;
} Job;

static void *runJob(void *pointer) {
  Job *job = pointer;
  job->task(job->arg, job->index);
  return NULL;
}

/* Starts the last task first, in case one relies on those before it. */
static void parallel(void *pool, gcomp_task task, void *arg, int32_t count) {
  pthread_t threads[MAX_THREADS];
  Job jobs[MAX_THREADS];
  require(count <= *(int32_t *)pool, "more tasks than threads");
  for (int32_t i = count - 1; i >= 0; --i) {
    jobs[i] = (Job){task, arg, i};
    require(!pthread_create(&threads[i], NULL, runJob, &jobs[i]), "no thread");
  }
  for (int32_t i = 0; i < count; ++i)
    pthread_join(threads[i], NULL);
}

static void receive(void *data, size_t size) {
  require(fread(data, 1, size, stdin) == size, "the input is too short");
}

static void reply(const void *data, size_t size) {
  printf("%lu\n", (unsigned long)size);
  fwrite(data, 1, size, stdout);
}

static void replyText(const char *text) { reply(text, strlen(text)); }

/* What all calls share. */
typedef struct {
  int32_t entry;
  int atEnd;
  size_t sizeCount;
  Guarded workspace;
  gcomp_context context;
} Session;

static size_t countBytes(const char *spec, const int64_t *sizes) {
  char *rest = NULL;
  size_t bytes = (size_t)strtoull(spec + 1, &rest, 10);
  while (*rest == 'x')
    bytes *= (size_t)sizes[strtol(rest + 1, &rest, 10)];
  return bytes;
}

static void call(const Session *session, char **specs, int count) {
  static Guarded buffers[MAX_BUFFERS];
  static void *pointers[MAX_BUFFERS + 1];
  static int64_t inferred[MAX_BUFFERS];
  require(count <= MAX_BUFFERS && session->sizeCount <= MAX_BUFFERS,
          "too many");

  Guarded sizes =
      allocate(session->sizeCount * sizeof(int64_t), session->atEnd);
  receive(sizes.data, sizes.size);
  memcpy(inferred, sizes.data, sizes.size);
  int32_t refusal = sizes.size ? model_call_infer(session->entry, inferred) : 0;
  if (refusal)
    memset(inferred, 0, sizes.size);

  for (int i = 0; i < count; ++i) {
    Guarded buffer = allocate(countBytes(specs[i], inferred), session->atEnd);
    if (specs[i][0] != 'o')
      receive(buffer.data, buffer.size);
    /* Sizes that are refused leave everything untouched. */
    if (specs[i][0] == 'i' || refusal)
      mprotect(buffer.pages, buffer.pageBytes, PROT_READ);
    buffers[i] = buffer;
    pointers[i] = buffer.data;
  }
  pointers[count] = sizes.data;
  int32_t status = model_call(session->entry, pointers, session->workspace.data,
                              &session->context);
  require(!refusal || status == refusal || status == ERROR_CPU,
          "a call took sizes that model_infer refuses");

  checkMargin(session->workspace);
  checkMargin(sizes);
  reply(&status, sizeof status);
  if (status) {
    replyText(model_error(status));
    replyText(model_failed_node(status, session->workspace.data));
  } else {
    reply(inferred, sizes.size);
    reply(sizes.data, sizes.size);
  }
  for (int i = 0; i < count; ++i) {
    checkMargin(buffers[i]);
    if (status == 0 && specs[i][0] != 'i')
      reply(buffers[i].data, buffers[i].size);
  }
}

int main(int argc, char **argv) {
  if (argc < 5)
    return puts(model_info()) < 0;
  int32_t threads = (int32_t)strtol(argv[2], NULL, 10);
  require(threads <= MAX_THREADS, "too many");
  int atEnd = strcmp(argv[3], "end") == 0;
  Session session = {
      .entry = (int32_t)strtol(argv[1], NULL, 10),
      .atEnd = atEnd,
      .sizeCount = strtoul(argv[4], NULL, 10),
      /* The spare byte leaves the workspace unaligned. */
      .workspace = allocate(model_workspace_size(threads) | 1, atEnd),
      .context = {.threads = threads, .parallel = parallel, .pool = &threads}};
  for (int first = 5, end = first; end <= argc; ++end) {
    if (end < argc && strcmp(argv[end], ",") != 0)
      continue;
    call(&session, argv + first, end - first);
    first = end + 1;
  }
  return 0;
}
