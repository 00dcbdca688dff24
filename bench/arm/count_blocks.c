// A plug-in for qemu-user. It counts how often each block of code runs between two calls of the
// guest's mark_for_counting, and writes a line for each: address, runs, instructions, function
// and bytes.
//
//     qemu-aarch64 -plugin ./count_blocks.so,out=FILE PROGRAM...
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no header for this interface. These are of its version 1, from qemu 6.0 to 8.2.
typedef struct block block;
typedef struct instruction instruction;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*translated)(uint64_t, block *));
void qemu_plugin_register_vcpu_tb_exec_cb(block *, void (*run)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_tb_exec_inline(block *, int add, void *counter, uint64_t amount);
uint64_t qemu_plugin_tb_vaddr(const block *);
size_t qemu_plugin_tb_n_insns(const block *);
instruction *qemu_plugin_tb_get_insn(const block *, size_t index);
const void *qemu_plugin_insn_data(const instruction *);
size_t qemu_plugin_insn_size(const instruction *);
const char *qemu_plugin_insn_symbol(const instruction *);

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments);
int qemu_plugin_version = 1;

typedef struct record {
  struct record *next;
  unsigned long long address, runs;
  const char *function;
  size_t instructions, size;
  unsigned char bytes[];
} record;

static record *records;
static FILE *out;
static int marks;

static void at_mark(unsigned cpu, void *context) {
  (void)cpu, (void)context;
  marks++;
  for (record *r = records; r; r = r->next) {
    if (marks == 2 && r->runs) {
      (void)fprintf(out, "%llu %llu %zu %s ", r->address, r->runs, r->instructions, r->function);
      for (size_t i = 0; i < r->size; i++) (void)fprintf(out, "%02x", r->bytes[i]);
      (void)fputc('\n', out);
    }
    r->runs = 0;
  }
  if (fflush(out)) abort();
}

static void translated(uint64_t id, block *b) {
  (void)id;
  const size_t count = qemu_plugin_tb_n_insns(b);
  const char *function = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(b, 0));
  if (function && strcmp(function, "mark_for_counting") == 0) {
    qemu_plugin_register_vcpu_tb_exec_cb(b, at_mark, 0, NULL);
    return;
  }
  record *r = malloc(sizeof *r + count * 4); // No instruction of Arm's is longer.
  if (!r) abort();
  *r = (record){.next = records,
                .address = qemu_plugin_tb_vaddr(b),
                .function = function ? function : "?",
                .instructions = count};
  for (size_t i = 0; i < count; i++) {
    const instruction *one = qemu_plugin_tb_get_insn(b, i);
    memcpy(r->bytes + r->size, qemu_plugin_insn_data(one), qemu_plugin_insn_size(one));
    r->size += qemu_plugin_insn_size(one);
  }
  records = r;
  qemu_plugin_register_vcpu_tb_exec_inline(b, 0, &r->runs, 1);
}

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments) {
  (void)about;
  out = count == 1 && strncmp(arguments[0], "out=", 4) == 0 ? fopen(arguments[0] + 4, "w") : NULL;
  if (out) qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  return !out;
}
