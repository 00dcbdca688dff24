// The training settings that a Circle file may carry, as metadata named CIRCLE_TRAINING.
#include "train/trainer.h"

#include "formats/tflite/slots.h"

#include <string.h>

// The slots of that FlatBuffer's tables, and the values of its enums.
enum { OPTIMIZER = 1, OPTIMIZER_OPTIONS = 3, LOSS, EPOCHS = 7, BATCH_SIZE, REDUCTION, TRAINED };
enum { RATE, BETA1, BETA2, EPSILON };
enum { ADAM = 1, MEAN_SQUARED_ERROR = 2, SUM = 1 };

static void fill(double *option, tw_fb_table table, size_t slot) {
  if (*option == 0) *option = tw_fb_f32(table, slot, 0);
}

// The names of the float constants that the listed operators read.
static twite_status name_trained(tw_fb_table model, tw_fb_vector listed, tw_region *region,
                                 twite_train_options *o, twite_error *error) {
  const tw_fb_table graph = tw_fb_table_at(tw_fb_list(model, MODEL_SUBGRAPHS, 4), 0);
  const tw_fb_vector tensors = tw_fb_list(graph, GRAPH_TENSORS, 4),
                     buffers = tw_fb_list(model, MODEL_BUFFERS, 4);
  const char **names = NULL;
  for (size_t i = 0; i < listed.count && !model.file->damaged; i++) {
    const tw_fb_table op =
        tw_fb_table_at(tw_fb_list(graph, GRAPH_OPERATORS, 4), (size_t)tw_fb_uint_at(listed, i));
    const tw_fb_vector inputs = tw_fb_list(op, OPERATOR_INPUTS, 4);
    for (size_t j = 0; j < inputs.count && !model.file->damaged; j++) {
      if (tw_fb_int_at(inputs, j) < 0) continue;
      const tw_fb_table tensor = tw_fb_table_at(tensors, (size_t)tw_fb_int_at(inputs, j));
      const tw_fb_table buffer =
          tw_fb_table_at(buffers, (uint32_t)tw_fb_i32(tensor, TENSOR_BUFFER, 0));
      if (tw_fb_u8(tensor, TENSOR_TYPE, 0) || !tw_fb_list(tensor, TENSOR_SHAPE, 4).count ||
          !tw_tflite_buffer_bytes(buffer).count)
        continue;
      names = tw_region_grow(region, (void *)names, o->trainable_count, sizeof *names);
      if (!names) return tw_no_memory(error);
      names[o->trainable_count++] = tw_fb_text(tensor, TENSOR_NAME);
      o->trainable = names;
    }
  }
  return TWITE_OK;
}

twite_status tr_read_settings(twite_trainer *t, twite_error *error) {
  if (strcmp(twite_model_format(t->described), "circle") != 0) return TWITE_OK;
  twite_train_options *o = &t->options;
  const tw_mapping content = t->source.files[0].content;
  uint64_t steps = tw_step_limit(content.size);
  tw_fb file = {content.bytes, content.size, .steps_left = &steps};
  const tw_fb_vector bytes = tw_tflite_metadata_bytes(tw_fb_root(&file), "CIRCLE_TRAINING");
  if (!bytes.count) return TWITE_OK;
  tw_fb view = {bytes.items, bytes.count,
                .damaged = bytes.count < 8 || memcmp(bytes.items + 4, "CTR0", 4) != 0};
  const tw_fb_table settings = tw_fb_root(&view), rates = tw_fb_child(settings, OPTIMIZER_OPTIONS);
  const int kind = tw_fb_u8(settings, OPTIMIZER, 0), loss = tw_fb_u8(settings, LOSS, 0);
  const int32_t epochs = tw_fb_i32(settings, EPOCHS, 0), batch = tw_fb_i32(settings, BATCH_SIZE, 0);
  const twite_optimizer own = kind == ADAM ? TWITE_ADAM : TWITE_SGD;
  if (!o->loss)
    o->loss = loss == MEAN_SQUARED_ERROR ? TWITE_MEAN_SQUARED_ERROR : TWITE_CROSS_ENTROPY;
  if (!o->optimizer) o->optimizer = own;
  if (!o->epochs) o->epochs = (size_t)epochs;
  if (!o->batch_size) o->batch_size = (size_t)batch;
  if (o->optimizer == own && o->learning_rate == 0) { // A loss that is summed takes larger steps.
    const bool sums = own == TWITE_SGD && batch > 0 && tw_fb_u8(settings, REDUCTION, 0) == SUM;
    o->learning_rate = (double)tw_fb_f32(rates, RATE, 0) * (sums ? batch : 1);
  }
  if (own == TWITE_ADAM) {
    fill(&o->beta1, rates, BETA1);
    fill(&o->beta2, rates, BETA2);
    fill(&o->epsilon, rates, EPSILON);
  }
  if (!o->last_layers && !o->trainable_count && !o->classes)
    TW_TRY(name_trained(tw_fb_root(&file), tw_fb_list(settings, TRAINED, 4), &t->region, o, error));
  if (!view.damaged && !file.damaged && kind <= ADAM && loss <= MEAN_SQUARED_ERROR && epochs >= 0 &&
      batch >= 0)
    return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "its CIRCLE_TRAINING is damaged, or of a later version");
}
