// A device's name says what it takes:
//   ...strict  as vendors' drivers tend to: only rank 4, Scale only along the channels, and an
//              activation only inside a convolution
//   ...bare    no Scale, no Sqrt, no cache and no float16
//   HIAI_F     only precompiled models, and so nothing
#include "stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 8, FIRST_ID = 1000 };

static char names[MOST_DEVICES][64];
static size_t ids[MOST_DEVICES];
static uint32_t count;

OH_NN_ReturnCode broken(const char *where, const char *rule) {
  (void)fprintf(stderr, "NNRt stand-in: %s needs %s\n", where, rule);
  return OH_NN_INVALID_PARAMETER;
}

OH_NN_ReturnCode OH_NNDevice_GetAllDevicesID(const size_t **all, uint32_t *found) {
  RULE(all && !*all && found);
  const char *list = getenv("NNRT_DEVICES");
  if (!list) list = "HIAI_F,CPU_plain,NPU_plain,NPU_strict,NPU_bare";
  for (count = 0; *list && count < MOST_DEVICES; count++, list += *list == ',') {
    const size_t length = strcspn(list, ",");
    (void)snprintf(names[count], sizeof *names, "%.*s", (int)length, list);
    ids[count] = FIRST_ID + count;
    list += length;
  }
  *all = count ? ids : NULL;
  *found = count;
  return OH_NN_SUCCESS;
}

const char *device_name(size_t id) { return id - FIRST_ID < count ? names[id - FIRST_ID] : NULL; }
bool device_is_bare(size_t id) { return strstr(device_name(id), "bare"); }

OH_NN_ReturnCode OH_NNDevice_GetName(size_t id, const char **name) {
  RULE(device_name(id) && name && !*name);
  *name = device_name(id);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode OH_NNDevice_GetType(size_t id, OH_NN_DeviceType *type) {
  RULE(device_name(id) && type);
  *type = strncmp(device_name(id), "CPU", 3) == 0 ? OH_NN_CPU : OH_NN_ACCELERATOR;
  return OH_NN_SUCCESS;
}

bool device_takes(size_t id, const OH_NNModel *model, const node *it) {
  if (strcmp(device_name(id), "HIAI_F") == 0) return false;
  if (device_is_bare(id)) return it->type != OH_NN_OPS_SCALE && it->type != OH_NN_OPS_SQRT;
  if (!strstr(device_name(id), "strict") || it->type == OH_NN_OPS_RESHAPE) return true;
  const int64_t *axis = parameter(model, it, OH_NN_SCALE_AXIS);
  const bool convolves =
      it->type == OH_NN_OPS_CONV2D || it->type == OH_NN_OPS_DEPTHWISE_CONV2D_NATIVE;
  return model->tensors[it->inputs[0]].shape.rank == 4 && (!axis || *axis == 3) &&
         (convolves || activation_of(model, it) == OH_NN_FUSED_NONE);
}
