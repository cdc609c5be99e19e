/* Runs any model that was compiled under the name `model`, for harness.py.
 *
 *   runner                               prints model_info()
 *   runner ENTRY THREADS start|end BUFFER...
 *
 * A BUFFER is i, o or s (input, output, state) and its size in bytes. Inputs
 * and states come from standard input. Standard output gets the status on a
 * line, then the outputs and states, or else the status's message. */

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
const char *model_info(void);
int32_t model_call(int32_t entry, void *const *buffers, void *workspace,
                   const gcomp_context *context);

/* As a float of any width it is NaN, so stale memory spoils a result. */
enum { JUNK = 0xFF, MAX_THREADS = 64, MAX_BUFFERS = 16384 };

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

int main(int argc, char **argv) {
  static Guarded buffers[MAX_BUFFERS];
  static void *pointers[MAX_BUFFERS];
  if (argc < 4)
    return puts(model_info()) < 0;
  int32_t entry = (int32_t)strtol(argv[1], NULL, 10);
  int32_t threads = (int32_t)strtol(argv[2], NULL, 10);
  int atEnd = strcmp(argv[3], "end") == 0;
  char **specs = argv + 4;
  int count = argc - 4;
  require(threads <= MAX_THREADS && count <= MAX_BUFFERS, "too many");

  for (int i = 0; i < count; ++i) {
    Guarded buffer = allocate(strtoull(specs[i] + 1, NULL, 10), atEnd);
    if (specs[i][0] != 'o')
      require(fread(buffer.data, 1, buffer.size, stdin) == buffer.size,
              "the input is too short");
    if (specs[i][0] == 'i')
      mprotect(buffer.pages, buffer.pageBytes, PROT_READ);
    buffers[i] = buffer;
    pointers[i] = buffer.data;
  }
  /* The spare byte leaves the workspace unaligned. */
  Guarded workspace = allocate(model_workspace_size(threads) | 1, atEnd);
  gcomp_context context = {
      .threads = threads, .parallel = parallel, .pool = &threads};
  int32_t status = model_call(entry, pointers, workspace.data, &context);

  checkMargin(workspace);
  printf("%d\n%s", status, status ? model_error(status) : "");
  for (int i = 0; i < count; ++i) {
    checkMargin(buffers[i]);
    if (status == 0 && specs[i][0] != 'i')
      fwrite(buffers[i].data, 1, buffers[i].size, stdout);
  }
  return 0;
}
