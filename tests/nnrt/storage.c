// A model as bytes, which stand for a compiled one.
#include "stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *model_bytes(const OH_NNModel *model, size_t *size) {
  char *bytes;
  FILE *to = open_memstream(&bytes, size);
  if (!to) abort();
  (void)fwrite(model, sizeof *model, 1, to);
  (void)fwrite(model->nodes, sizeof(node), model->node_count, to);
  (void)fwrite(model->tensors, sizeof(tensor), model->tensor_count, to);
  for (const tensor *it = model->tensors; it < model->tensors + model->tensor_count; it++) {
    if (it->scales) (void)fwrite(it->scales, sizeof *it->scales, it->scale_count, to);
    if (it->scales) (void)fwrite(it->zero_points, sizeof *it->zero_points, it->scale_count, to);
    if (it->data) (void)fwrite(it->data, 1, bytes_of(&it->shape), to);
  }
  if (fclose(to)) abort();
  return bytes;
}

static void *take(const char **next, const char *end, size_t size) {
  if (size > (size_t)(end - *next)) abort();
  *next += size;
  return copy_of(*next - size, size);
}

OH_NNModel *model_from(const char *bytes, size_t size) {
  const char *end = bytes + size;
  OH_NNModel *model = take(&bytes, end, sizeof *model);
  model->answers = NULL;
  model->nodes = take(&bytes, end, model->node_count * sizeof(node));
  model->tensors = take(&bytes, end, model->tensor_count * sizeof(tensor));
  for (tensor *it = model->tensors; it < model->tensors + model->tensor_count; it++) {
    if (it->scales) it->scales = take(&bytes, end, it->scale_count * sizeof *it->scales);
    if (it->scales) it->zero_points = take(&bytes, end, it->scale_count * sizeof *it->zero_points);
    if (it->data) it->data = take(&bytes, end, bytes_of(&it->shape));
  }
  return model;
}
