#include "driver.h"

#include <inttypes.h>
#include <string.h>

enum { NPY_PREFIX = 10, NPY_HEADER = 246 };

void mark_for_counting(void) {}

FILE *open_npy(const char *path, extents *shape) {
  FILE *file = fopen(path, "rb");
  unsigned char prefix[NPY_PREFIX];
  char header[256] = "";
  need(file && fread(prefix, sizeof prefix, 1, file) && !prefix[9] &&
           fread(header, prefix[8], 1, file),
       "read an input");
  char *next = strchr(header, '(');
  need(next && strstr(header, "False"), "read an input that is not row-major");
  for (shape->rank = 0; shape->rank < MOST_AXES && next[strspn(next, "(, ")] != ')';)
    shape->dims[shape->rank++] = strtoll(next + 1, &next, 10);
  return file;
}

void read_data(FILE *file, void *data, size_t size) {
  need(fread(data, 1, size, file) == size && getc(file) == EOF && fclose(file) == 0,
       "fill an input");
}

void write_npy(const char *folder, size_t index, const char *type, const extents *shape,
               const void *data, size_t size) {
  char path[4096], header[NPY_HEADER];
  need(type, "write an output of this type");
  int used = sprintf(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type);
  for (int axis = 0; axis < shape->rank; axis++)
    used += sprintf(header + used, "%" PRId64 ",", shape->dims[axis]);
  (void)sprintf(header + used, ")}");
  (void)snprintf(path, sizeof path, "%s/out%zu.npy", folder, index);
  FILE *file = fopen(path, "wb");
  need(file &&
           fprintf(file, "\x93NUMPY\1%c%c%c%-*s\n", 0, NPY_HEADER, 0, NPY_HEADER - 1, header) > 0 &&
           fwrite(data, 1, size, file) == size && fclose(file) == 0,
       "write an output");
}
