#include "npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "failure.h"
#include "text.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, MAX_HEADER = 1 << 16, ALIGNMENT = 64 };

typedef struct layout {
  bool big_endian, fortran;
  size_t header_bytes;
} layout;

bool is_npy(const void *start, size_t size) {
  return size >= MAGIC_SIZE && memcmp(start, magic, MAGIC_SIZE) == 0;
}

static const char *skip_space(const char *at) { return at + strspn(at, " \t\r\n"); }
static bool is_quote(char c) { return c == '\'' || c == '"'; }

// The header is a Python dict. Returns where the key's value starts, or "".
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  if (!at || !is_quote(at[strlen(key)])) return "";
  at = skip_space(at + strlen(key) + 1);
  return *at == ':' ? skip_space(at + 1) : "";
}

static bool parse_type(const char *path, const char *at, array *values, layout *form) {
  if (*at == '[') return fail("%s holds records, not plain numbers", path);
  if (!is_quote(*at++)) return fail("%s has a damaged header: it gives no type", path);
  const int length = (int)strcspn(at, "'\"");
  const char *kind = at + strspn(at, "<>|=");
  form->big_endian = *at == '>';
  if (*kind) {
    char *end;
    const element found = {*kind, strtoul(kind + 1, &end, 10)};
    values->characters = found.size;
    if (end == at + length && found.size && found.size < INT32_MAX / 4)
      values->type = type_of(found);
  }
  return values->type ||
         fail("%s holds NumPy's type '%.*s', which no model input has", path, length, at);
}

static bool parse_dims(const char *path, const char *at, array *values) {
  if (*at != '(') return fail("%s has a damaged header: it gives no shape", path);
  size_t most = SIZE_MAX / 2 / array_item_size(values);
  values->count = 1;
  for (at = skip_space(at + 1); isdigit((unsigned char)*at);) {
    if (values->rank == TWITE_MAX_RANK)
      return fail("%s has a rank over the limit, %d", path, TWITE_MAX_RANK);
    char *end;
    const unsigned long long extent = strtoull(at, &end, 10);
    if (extent > most) return fail("%s has a shape that is too large to hold", path);
    most /= extent ? (size_t)extent : 1;
    values->dims[values->rank++] = (int64_t)extent;
    values->count *= (size_t)extent;
    at = skip_space(end + (*end == 'L')); // Python 2 marked long integers.
    if (*at != ',') break;
    at = skip_space(at + 1);
  }
  return *at == ')' || fail("%s has a damaged header: its shape is not a list of extents", path);
}

static bool read_header(const char *path, FILE *file, array *values, layout *form) {
  unsigned char start[MAGIC_SIZE + 2];
  const size_t got = fread(start, 1, sizeof start, file);
  if (ferror(file)) return fail("cannot read %s: %s", path, strerror(errno));
  if (!got) return fail("%s is empty", path);
  if (got >= 2 && memcmp(start, "PK", 2) == 0)
    return fail("%s is a zip; an .npz must be a plain file with arrays in it", path);
  if (got < sizeof start || !is_npy(start, got))
    return fail("%s is not an .npy file; write one with numpy.save", path);
  const int version = start[MAGIC_SIZE];
  if (version < 1 || version > 3)
    return fail("%s is in version %d of the .npy format; 1 to 3 are known", path, version);

  uint32_t size = 0;
  char header[MAX_HEADER] = {0};
  const bool has_size = fread(&size, version == 1 ? 2 : 4, 1, file);
  if (size >= MAX_HEADER) return fail("%s has a header of over %d bytes", path, MAX_HEADER);
  if (!has_size || fread(header, 1, size, file) < size)
    return fail("%s is truncated in its header", path);
  form->header_bytes = sizeof start + (version == 1 ? 2 : 4) + size;
  const char *order = value_of(header, "fortran_order");
  form->fortran = strncmp(order, "True", 4) == 0;
  if (!form->fortran && strncmp(order, "False", 5) != 0)
    return fail("%s has a damaged header: it gives no element order", path);
  return parse_type(path, value_of(header, "descr"), values, form) &&
         parse_dims(path, value_of(header, "shape"), values);
}

static bool read_data(const char *path, FILE *file, uint64_t left, array *values) {
  const size_t bytes = array_bytes(values);
  // A damaged shape must not decide how much is allocated; only a pipe has to be taken on trust.
  uint64_t got = left;
  if (left >= bytes) {
    values->data = must_allocate(bytes + 1, 1);
    got = fread(values->data, 1, bytes, file);
  }
  return got == bytes ||
         fail("%s is truncated: %s takes %zu bytes, and it has %" PRIu64, path,
              describe_shape(values->type, values->dims, values->rank).text, bytes, got);
}

static void swap_bytes(array *values) {
  const size_t size = element_of(values->type).size;
  const size_t part = values->type == TWITE_C64 ? size / 2 : size;
  for (unsigned char *at = values->data; at < values->data + array_bytes(values); at += part) {
    for (size_t i = 0; i < part / 2; i++) {
      const unsigned char low = at[i];
      at[i] = at[part - 1 - i];
      at[part - 1 - i] = low;
    }
  }
}

static void make_row_major(array *values) {
  const size_t size = array_item_size(values);
  unsigned char *sorted = must_allocate(values->count + 1, size);
  for (size_t from = 0; from < values->count; from++) {
    size_t to = 0;
    for (size_t axis = 0, rest = from; axis < values->rank; axis++) {
      const size_t extent = (size_t)values->dims[axis];
      to = to * extent + rest % extent;
      rest /= extent;
    }
    memcpy(sorted + to * size, values->data + from * size, size);
  }
  free(values->data);
  values->data = sorted;
}

bool npy_read_stream(const char *name, FILE *file, uint64_t size, array *values) {
  *values = (array){0};
  layout form = {0};
  if (!read_header(name, file, values, &form) ||
      !read_data(name, file, size - form.header_bytes, values) || !values->data)
    return false;
  if (form.big_endian) swap_bytes(values);
  if (form.fortran) make_row_major(values);
  return true;
}

bool npy_read(const char *path, array *values) {
  *values = (array){0};
  FILE *file = fopen(path, "rb");
  if (!file) return fail("cannot open %s: %s", path, strerror(errno));
  struct stat facts;
  const bool sized = fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode);
  const bool whole =
      npy_read_stream(path, file, sized ? (uint64_t)facts.st_size : UINT64_MAX, values);
  fclose(file);
  return whole;
}

npy_header npy_header_for(const array *values) {
  const element form = element_of(values->type);
  char text[256];
  int length = snprintf(
      text, sizeof text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
      form.size == 1 ? '|' : '<', form.kind, form.kind == 'U' ? values->characters : form.size);
  for (size_t axis = 0; axis < values->rank; axis++)
    length +=
        snprintf(text + length, sizeof text - (size_t)length, "%" PRId64 ",", values->dims[axis]);
  const int before = MAGIC_SIZE + 4, least = before + length + (int)strlen(")}\n");
  const int size = (least + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT - before;
  npy_header header;
  header.size = (size_t)snprintf(header.bytes, sizeof header.bytes, "%s%c%c%c%c%s%-*s\n", magic, 1,
                                 0, size & 255, size >> 8, text, size - length - 1, ")}");
  return header;
}

npy_origin npy_origin_of(const char *path) {
  struct stat facts;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rb") : NULL;
  if (!file) return NOT_NPY;
  npy_header found = {0};
  found.size = fread(found.bytes, 1, sizeof found.bytes - 1, file);
  fclose(file);
  if (!is_npy(found.bytes, found.size)) return NOT_NPY;
  const char *text = found.bytes + MAGIC_SIZE + 4, *end = strstr(text, ")}");
  array values = {0};
  layout form;
  if (!end || lstat(path, &facts) || !S_ISREG(facts.st_mode) ||
      !parse_type(path, value_of(text, "descr"), &values, &form) ||
      !parse_dims(path, value_of(text, "shape"), &values))
    return NPY_BY_OTHERS;
  const npy_header ours = npy_header_for(&values);
  return memcmp(found.bytes, ours.bytes, ours.size) == 0 ? NPY_BY_TWITE : NPY_BY_OTHERS;
}
