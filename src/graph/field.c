#include "graph/field.h"

#include <string.h>

const tw_field tw_no_fields[] = {{0}};

static size_t length_of(const tw_field *field, const char *attrs) {
  if (field->kind == TW_WORD) return 0;
  if (field->kind == TW_AXES) return (size_t)((const tw_shape *)(attrs + field->offset))->rank;
  return field->count ? field->count : (size_t) * (const int *)(attrs + field->count_offset);
}

static double number_at(int kind, const void *member, size_t index) {
  switch (kind) {
  case TW_FLAG: return ((const bool *)member)[index];
  case TW_INT: return ((const int32_t *)member)[index];
  case TW_FLOAT: return ((const float *)member)[index];
  case TW_AXES: return (double)((const tw_shape *)member)->dims[index];
  default: return ((const uint32_t *)member)[index];
  }
}

size_t tw_read_fields(const tw_field *fields, const void *attrs, twite_attribute *list) {
  size_t count = 0;
  for (const tw_field *field = fields; field->name; field++) {
    const void *member = (const char *)attrs + field->offset;
    twite_attribute read = {
        .name = field->name, .word = field->words, .count = length_of(field, attrs)};
    // A list of axes that holds only axis 0 is not an empty one.
    bool is_set = field->words || (field->kind == TW_AXES && read.count);
    if (field->words)
      for (uint32_t left = *(const uint32_t *)member; left && *read.word; left--)
        read.word += strlen(read.word) + 1;
    for (size_t i = 0; i < read.count; i++) {
      read.numbers[i] = number_at(field->kind, member, i);
      is_set |= read.numbers[i] != 0;
    }
    if (is_set) list[count++] = read;
  }
  return count;
}
