/* Starts the core, and prints through the debugger or qemu. */

#include <stdint.h>
#include <string.h>

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, DONE = 0x20026, FAILED = 0x20023 };

extern char stack_top[], data_start[], data_end[], data_image[], bss_start[],
    bss_end[];
int main(void);

static void ask_debugger(uintptr_t request, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print_line(const char *text) {
  ask_debugger(SYS_WRITE0, (uintptr_t)text);
  ask_debugger(SYS_WRITE0, (uintptr_t)"\n");
}

void reset(void) {
  /* The floating-point unit is off after a reset. */
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20;
  __asm__ volatile("dsb; isb" ::: "memory");
  memcpy(data_start, data_image, data_end - data_start);
  memset(bss_start, 0, bss_end - bss_start);
  ask_debugger(SYS_EXIT, main() == 0 ? DONE : FAILED);
}

static void fault(void) { ask_debugger(SYS_EXIT, FAILED); }

__attribute__((section(".vectors"), used)) static const struct {
  char *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
