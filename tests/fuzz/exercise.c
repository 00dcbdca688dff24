#include "fuzz.h"

#include "chance.h"
#include "graph/tensor.h"

#include <math.h>
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <twite/metadata.h>

enum { MOST_SIGNATURES = 3, MOST_FILLED = 1 << 10 };

void touch(const void *bytes, size_t size) {
  const volatile char *first_bad = size ? __asan_region_is_poisoned((void *)bytes, size) : NULL;
  if (first_bad) (void)*first_bad;
}

static void look_at(const twite_tensor *tensor) {
  const float *scales;
  const int32_t *zero_points;
  const size_t count = twite_tensor_quantization(tensor, &scales, &zero_points, NULL);
  touch(scales, count * sizeof *scales);
  touch(zero_points, count * sizeof *zero_points);
  touch(twite_tensor_name(tensor), strlen(twite_tensor_name(tensor)) + 1);
  if (twite_tensor_data(tensor)) touch(twite_tensor_data(tensor), twite_tensor_bytes(tensor));
  const char *text;
  for (size_t i = 0, size; i < MOST_FILLED && (text = twite_tensor_string(tensor, i, &size)); i++)
    touch(text, size + 1);
  twite_item items[4];
  const int64_t held = twite_tensor_items(tensor, items, TW_LENGTH(items));
  for (int64_t i = 0; i < held && i < (int64_t)TW_LENGTH(items); i++)
    touch(items[i].data, items[i].bytes);
}

static void look_at_tensor_metadata(const twite_tensor_metadata *tensor) {
  if (!tensor) return;
  touch(tensor->dims, tensor->rank * sizeof *tensor->dims);
  for (size_t axis = 0; axis < tensor->rank; axis++)
    touch(tensor->dim_names[axis], strlen(tensor->dim_names[axis]) + 1);
  touch(tensor->mean, tensor->mean_count * sizeof(float));
  touch(tensor->std, tensor->std_count * sizeof(float));
  if (tensor->keys) look_at(tensor->keys);
  if (tensor->labels_file) touch(tensor->labels_file, strlen(tensor->labels_file) + 1);
}

static void look_at_metadata(const twite_model *model) {
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++) {
    touch(entry->key, entry->key_bytes + 1);
    if (entry->value) touch(entry->value, entry->value_bytes + 1);
  }
  const twite_archive *archive = twite_model_archive(model);
  if (archive && archive->bytes) touch(archive->bytes, archive->size);
  look_at_tensor_metadata(twite_model_input_metadata(model, 0, 0));
  look_at_tensor_metadata(twite_model_output_metadata(model, 0, 0));
}

// Mostly small numbers, which can serve as indices and extents. A large input repeats its start.
static void fill(chance *c, const twite_tensor *input) {
  static const double odd[] = {-1,    -2,        7,         127,      -128,      255,
                               65536, INT32_MAX, INT32_MIN, 0x1p62,   -0x1p63,   1e-40,
                               0.001, 3e38,      -3e38,     INFINITY, -INFINITY, NAN};
  const size_t count = tw_min(tw_elements(input), MOST_FILLED), bytes = tw_bytes(input);
  const size_t oddness = ANY_OF(c, ((size_t[]){0, 0, 0, 2, 16})), least = below(c, 2);
  const size_t range = 1 + below(c, 4);
  for (size_t i = 0; i < count; i++) {
    const double usual = (double)(least + below(c, range));
    const double value = below(c, 16) < oddness ? ANY_OF(c, odd) : usual;
    tw_set_float(input, i, tw_type_in(input->type, TW_FLOATS) && i % 2 ? value / 2 : value);
  }
  unsigned char *data = input->data;
  for (size_t done = MOST_FILLED * tw_type_bits(input->type) / 8; done < bytes; done *= 2)
    memcpy(data + done, data, tw_min(done, bytes - done));
}

// Without these, an input's small numbers stand for the model's own first strings.
static void give_strings(chance *c, twite_session *session, size_t index, size_t count) {
  static const char *const words[] = {"", "a", "b", "red", "not in the model"};
  const char *strings[MOST_FILLED];
  for (size_t i = 0; i < count; i++) strings[i] = ANY_OF(c, words);
  (void)twite_session_set_input_strings(session, index, strings, NULL, count, NULL);
}

static void run(chance *c, twite_session *session) {
  twite_error error;
  const twite_tensor *tensor;
  if (twite_session_prepare(session, &error)) return;
  for (size_t i = 0; (tensor = twite_session_input(session, i)); i++) {
    if (!twite_tensor_data(tensor)) continue; // It is linked.
    fill(c, tensor);
    if (tensor->type == TWITE_STRING && below(c, 2))
      give_strings(c, session, i, tw_min(tw_elements(tensor), MOST_FILLED));
  }
  (void)twite_session_run(session, &error);
  for (size_t i = 0; (tensor = twite_session_output(session, i)); i++) look_at(tensor);
  for (size_t i = 0; (tensor = twite_session_variable(session, i)); i++) look_at(tensor);
}

// One extent changes wherever the inputs have it, or in one place only. The rank may change too.
static void resize(chance *c, twite_session *session, size_t inputs) {
  static const int64_t extents[] = {0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 70};
  const size_t chosen = below(c, inputs), way = below(c, 8);
  const tw_shape like = twite_session_input(session, chosen)->shape;
  const int axis = (int)below(c, like.rank ? (size_t)like.rank : 1);
  const int64_t extent = ANY_OF(c, extents);
  for (size_t i = 0; i < inputs; i++) {
    tw_shape shape = twite_session_input(session, i)->shape;
    for (int a = 0; a < shape.rank; a++)
      if (way > 2 ? shape.dims[a] == like.dims[axis] : i == chosen && a == axis)
        shape.dims[a] = extent;
    if (i == chosen && (way == 0 || like.rank == 0))
      for (shape.rank = 0; shape.rank < TWITE_MAX_RANK && below(c, 4); shape.rank++)
        shape.dims[shape.rank] = 1 + (int64_t)below(c, 3);
    (void)twite_session_resize_input(session, i, shape.dims, (size_t)shape.rank, NULL);
  }
}

static void use_signature(chance *c, const twite_model *model, twite_session *session, size_t s) {
  const size_t inputs = twite_model_input_count(model, s);
  if (twite_session_select(session, s, NULL)) return;
  run(c, session);
  if (inputs && below(c, 8) == 0)
    (void)twite_session_feed_back(session, below(c, 2), below(c, inputs), NULL);
  else if (inputs)
    resize(c, session, inputs);
  run(c, session);
  if (inputs && below(c, 4) == 0) { // As a decoder links its caches.
    size_t output = twite_model_output_count(model, s),
           input = below(c, 2) ? inputs : below(c, inputs) + 1;
    while (output && input) (void)twite_session_link(session, --output, --input, NULL);
    for (size_t turn = 0; turn < 3; turn++) run(c, session);
  }
  twite_step step = {.size = sizeof step};
  for (size_t i = 0; twite_session_step(session, i, &step); i++) touch(step.op, 1);
}

static twite_model *open_model(const uint8_t *bytes, size_t size, const char *path,
                               const twite_model_options *options) {
  twite_error error;
  twite_model *model;
  (void)(path ? twite_model_open(path, options, &model, &error)
              : twite_model_open_memory(bytes, size, options, &model, &error));
  return model;
}

void exercise(const uint8_t *bytes, size_t size, const char *path) {
  chance c = chance_from(bytes, size);
  const size_t kernels = below(&c, 4);
  twite_model_options options = {.size = sizeof options,
                                 .reference = kernels == 0,
                                 .isa = kernels == 1 ? "portable" : NULL,
                                 .resizable = below(&c, 2)};
  options.quantize_activations = kernels == 3 && !options.resizable;
  options.any_rank = options.resizable && kernels == 2;
  const twite_session_options threads = {
      .size = sizeof threads, .threads = below(&c, 16) ? 1 : 3, .spin_microseconds = -1};
  twite_error error;
  twite_model *model = open_model(bytes, size, path, &options);
  twite_session *session;
  if (!model) return;
  const twite_tensor *first = twite_model_output(model, 0, 0);
  if (first && !below(&c, 8)) {
    twite_model *whole = model;
    options.last_row_of = twite_tensor_name(first);
    model = open_model(bytes, size, path, &options);
    twite_model_free(whole);
    if (!model) return;
  }
  const twite_tensor *weight = twite_model_overridable(model, 0);
  if (weight && below(&c, 2)) {
    twite_model *plain = model;
    const char *name = twite_tensor_name(weight);
    options = (twite_model_options){sizeof options, .overridden = &name, .overridden_count = 1};
    model = open_model(bytes, size, path, &options);
    twite_model_free(plain);
    if (!model) return;
  }
  look_at_metadata(model);
  if (twite_session_create(model, &threads, &session, &error) == TWITE_OK)
    for (size_t s = 0; s < tw_min(twite_model_signature_count(model), MOST_SIGNATURES); s++)
      use_signature(&c, model, session, s);
  twite_session_free(session);
  twite_model_free(model);
}
