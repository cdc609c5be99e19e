/* Starts a C program on a Cortex-M in qemu, which has loaded it at MEMORY. The
 * arguments and the standard streams are qemu's, through semihosting. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY_BYTES = 16 << 20, MAX_LINE = 1 << 16, SYS_GET_CMDLINE = 0x15 };

int main(int argc, char **argv);
void initialise_monitor_handles(void);
void _fini(void) {}

static int read_arguments(char **words) {
  static char line[MAX_LINE];
  uintptr_t block[] = {(uintptr_t)line, sizeof line};
  register int call __asm__("r0") = SYS_GET_CMDLINE;
  register uintptr_t *argument __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(call) : "r"(argument) : "memory");
  int count = 0;
  for (char *word = strtok(line, " "); word; word = strtok(NULL, " "))
    words[count++] = word;
  return count;
}

void reset(void) {
  static char *words[MAX_LINE / 2];
#ifdef __ARM_FP
  /* Turns the floating-point unit on. */
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20;
  __asm__ volatile("dsb; isb" ::: "memory");
#endif
  initialise_monitor_handles();
  if (!freopen("/dev/stdin", "rb", stdin) ||
      !freopen("/dev/stdout", "wb", stdout))
    _exit(1);
  exit(main(read_arguments(words), words));
}

static void fault(void) {
  fputs("the core took a fault\n", stderr);
  _exit(1);
}

__attribute__((section(".vectors"), used)) static const struct {
  uintptr_t stack;
  void (*handlers[3])(void);
} vectors = {MEMORY + MEMORY_BYTES, {reset, fault, fault}};
