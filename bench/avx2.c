// Hides what is newer than AVX2 from the libraries that this process loads from now on. Linux can
// make the CPUID instruction fault, and the handler answers in its place. For x86-64.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

bool hide_beyond_avx2(void);

static bool allow_cpuid(bool allows) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (long)allows) == 0;
}

static void answer(int number, siginfo_t *cause, void *context) {
  // Leaf 7's bits for the parts of AVX-512, AMX, AVX-VNNI and AVX-IFMA.
  const unsigned in_b = 0xDC230000, in_c = 0x00005942, in_d = 0x03C0010C, in_next_a = 0x00A00030;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  const unsigned char *code = (const unsigned char *)registers[REG_RIP];
  if (cause->si_code != SI_KERNEL || code[0] != 0x0F || code[1] != 0xA2) {
    (void)signal(number, SIG_DFL); // A real fault, which now ends the process.
    return;
  }
  const unsigned leaf = (unsigned)registers[REG_RAX], part = (unsigned)registers[REG_RCX];
  unsigned a, b, c, d;
  (void)allow_cpuid(true);
  __cpuid_count(leaf, part, a, b, c, d);
  (void)allow_cpuid(false);
  if (leaf == 7 && part == 0) b &= ~in_b, c &= ~in_c, d &= ~in_d;
  if (leaf == 7 && part == 1) a &= ~in_next_a, d = 0;
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

// False if this CPU or kernel cannot do it.
bool hide_beyond_avx2(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  return sigaction(SIGSEGV, &action, NULL) == 0 && allow_cpuid(false);
}
