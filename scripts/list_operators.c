// Prints docs/operators.md from the readers' rows and the operators' own.
#include "base/arith.h"
#include "formats/ms/mapping.h"
#include "formats/onnx/mapping.h"
#include "formats/tflite/scope.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
  const char *name, *formats;
  const tw_op *op;
} entry;

enum { MOST_ENTRIES = 1024, PLACEHOLDER_CODE = 127 };

static int by_name(const void *a, const void *b) {
  const entry *x = a, *y = b;
  const int order = strcmp(x->name, y->name);
  return order ? order : strcmp(x->formats, y->formats);
}

static void print_types(tw_types types) {
  static const struct {
    const char *name;
    tw_types types;
  } classes[] = {{"floats", TW_FLOATS}, {"integers", TW_INTEGERS}, {"8-bit floats", TW_FLOAT8S}};
  const char *separator = "";
  for (size_t i = 0; i < TW_LENGTH(classes); i++) {
    if ((types & classes[i].types) != classes[i].types) continue;
    printf("%s%s", separator, classes[i].name);
    types &= ~classes[i].types;
    separator = ", ";
  }
  for (twite_type type = TWITE_F32; type <= TWITE_U2; type++) {
    if (!tw_type_in(type, types)) continue;
    printf("%s%s", separator, twite_type_name(type));
    separator = ", ";
  }
}

static void print_table(const char *title, const char *second, entry *entries, size_t count) {
  qsort(entries, count, sizeof *entries, by_name);
  printf("\n## %s\n\n| operator | %s | runs as | types |\n|---|---|---|---|\n", title, second);
  for (const entry *e = entries; e < entries + count; e++) {
    printf("| %s | %s | %s | ", e->name, e->formats, e->op ? e->op->name : "other nodes");
    if (e->op) print_types(e->op->types);
    printf(" |\n");
  }
}

// A row with no operator and no subgraph only gives the reason for refusing.
static bool runs(const tw_tflite_row *row) { return row->op || row->code >= 0; }

static bool is_mapped(int code) {
  for (const tw_tflite_row *const *family = tw_tflite_families; *family; family++)
    for (const tw_tflite_row *row = *family; row->name; row++)
      if (row->code == code) return runs(row);
  return false;
}

static void print_tflite(void) {
  static entry entries[MOST_ENTRIES];
  size_t count = 0;
  for (const tw_tflite_row *const *family = tw_tflite_families; *family; family++)
    for (const tw_tflite_row *row = *family; row->name; row++)
      if (runs(row))
        entries[count++] = (entry){row->name,
                                   row->code < 0                   ? "Circle"
                                   : row->code == TW_TFLITE_CUSTOM ? "both, custom"
                                                                   : "both",
                                   row->op};
  print_table("TFLite and Circle", "format", entries, count);
  printf("\nMissing, and refused by name:");
  const char *separator = " ";
  for (int code = -64; code < MOST_ENTRIES; code++) {
    size_t length;
    const char *name = tw_tflite_builtin_name(code, &length);
    if (length == 0 || code == PLACEHOLDER_CODE || is_mapped(code)) continue;
    printf("%s%.*s", separator, (int)length, name);
    separator = ", ";
  }
  printf(".\n");
}

static void print_onnx(void) {
  static entry entries[MOST_ENTRIES];
  size_t count = 0;
  for (const tw_onnx_row *const *family = tw_onnx_families; *family; family++) {
    for (const tw_onnx_row *row = *family; row->name; row++) {
      const entry next = {row->name, *row->domain ? row->domain : "ai.onnx", row->op};
      size_t place = 0; // An operator may have a row for each of several opsets.
      while (place < count && by_name(&entries[place], &next) != 0) place++;
      entries[place] = next;
      count += place == count;
    }
  }
  print_table("ONNX", "domain", entries, count);
  printf("\nAny other operator is refused by name: those that make new strings or decode images,\n"
         "those of the training domain, and searches such as BeamSearch.\n");
}

static void print_ms(void) {
  static const char *const integers[] = {[TW_MS_AS_FLOATS] = "through float",
                                         [TW_MS_SAME_SCALE] = "if scales agree",
                                         [TW_MS_ANY_SCALE] = "yes",
                                         [TW_MS_ALWAYS] = "yes"};
  static entry entries[MOST_ENTRIES];
  size_t count = 0;
  bool is_listed[256] = {[TW_MS_PARTIAL] = true, [TW_MS_SWITCH] = true, [TW_MS_CALL] = true};
  for (const tw_ms_row *const *family = tw_ms_families; *family; family++) {
    for (const tw_ms_row *row = *family; row->name; row++) {
      entries[count++] = (entry){row->name, integers[row->integers], row->op};
      is_listed[row->tag] = true;
    }
  }
  print_table("MindSpore Lite", "integer kernel", entries, count);
  printf(
      "\nPartialFusion, Switch and Call run where they make a loop. Missing, and refused by name:");
  const char *separator = " ";
  for (int tag = 1; tag < 256; tag++) {
    size_t length;
    const char *name = tw_ms_primitive_name(tag, &length);
    if (length == 0 || is_listed[tag]) continue;
    printf("%s%.*s", separator, (int)length, name);
    separator = ", ";
  }
  printf(".\n");
}

int main(void) {
  printf("# Operators\n\n"
         "`make docs` writes this page from the readers' tables. The types are those of the first\n"
         "input of the operator that it runs as; `floats` are float16, bfloat16, float32 and "
         "float64,\n"
         "and `integers` are 8 to 64 bits, signed or not. [formats.md](formats.md) has the "
         "quantisation\n"
         "schemes, and the forms of these operators that are refused.\n");
  print_tflite();
  print_onnx();
  print_ms();
  return 0;
}
