// `twite run`: one run, whose outputs are written to a folder or summed up.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inputs.h"
#include "npy.h"
#include "text.h"

enum { SHOWN_VALUES = 10 };

// Only the last level's failure is told, as a parent that cannot be made may well exist.
static bool make_folder(char *path) {
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, 0777);
    *slash = '/';
  }
  return mkdir(path, 0777) == 0 || errno == EEXIST ||
         fail("cannot make the folder %s: %s", path, strerror(errno));
}

static bool write_output(const char *folder, size_t index, const array *values) {
  const size_t size = strlen(folder) + 32;
  char *path = must(malloc(size));
  snprintf(path, size, "%s/out%zu.npy", folder, index);
  const bool written = npy_write(path, values);
  free(path);
  return written;
}

static void print_value(const array *values, size_t index) {
  const char kind = element_of(values->type).kind;
  if (kind == 'c')
    printf("%g%+gi", array_number(values, 2 * index), array_number(values, 2 * index + 1));
  else
    printf(kind == 'i' || kind == 'u' ? "%.0f" : "%g", array_number(values, index));
}

static void print_range(const array *values) {
  size_t least = 0, most = 0, nans = 0;
  for (size_t i = 0; i < values->count; i++) {
    const double value = array_number(values, i);
    if (isnan(value)) {
      nans++;
      continue;
    }
    // Negated, so that a NaN in the first place is replaced.
    if (!(array_number(values, least) <= value)) least = i;
    if (!(array_number(values, most) >= value)) most = i;
  }
  fputs("  least ", stdout);
  print_value(values, least);
  printf(" at %zu, greatest ", least);
  print_value(values, most);
  printf(" at %zu", most);
  if (nans) printf(", %zu NaN", nans);
  putchar('\n');
}

static void print_summary(const twite_tensor *output, const array *values) {
  print_escaped(stdout, twite_tensor_name(output));
  printf(": %s\n", describe_tensor(output).text);
  if (!values->count) return;
  putchar(' ');
  for (size_t i = 0; i < values->count && i < SHOWN_VALUES; i++) {
    putchar(' ');
    print_value(values, i);
  }
  puts(values->count > SHOWN_VALUES ? " ..." : "");
  if (values->count > 1 && values->type != TWITE_C64) print_range(values);
}

bool run_command(const request *asked, runner *model) {
  bool sound = runner_open(model, asked) && inputs_load(model, asked->inputs, false) &&
               inputs_run(model) && (!asked->out_dir || make_folder(asked->out_dir));
  const twite_tensor *output;
  for (size_t i = 0; sound && (output = runner_output(model, i)); i++) {
    const array values = array_copy_of(output);
    if (asked->out_dir)
      sound = write_output(asked->out_dir, i, &values);
    else
      print_summary(output, &values);
    free(values.data);
  }
  return sound;
}
