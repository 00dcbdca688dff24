// Descriptions of the types of values, and of a session's inputs and outputs.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type;
  shape shape;
  char *names[TWITE_MAX_RANK]; // Null for none.
};

// The handles for a sequence's, a map's and an optional value's type are this too.
struct OrtTypeInfo {
  ONNXType kind;
  OrtTensorTypeAndShapeInfo tensor; // Of a map, the keys' type.
  OrtTypeInfo *inner;               // What a container holds.
};

// By ONNX's numbers.
static const twite_type types[] = {
    [1] = TWITE_F32,          [2] = TWITE_U8,           [3] = TWITE_I8,
    [4] = TWITE_U16,          [5] = TWITE_I16,          [6] = TWITE_I32,
    [7] = TWITE_I64,          [8] = TWITE_STRING,       [9] = TWITE_BOOL,
    [10] = TWITE_F16,         [11] = TWITE_F64,         [12] = TWITE_U32,
    [13] = TWITE_U64,         [14] = TWITE_C64,         [16] = TWITE_BF16,
    [17] = TWITE_F8_E4M3FN,   [18] = TWITE_F8_E4M3FNUZ, [19] = TWITE_F8_E5M2,
    [20] = TWITE_F8_E5M2FNUZ, [21] = TWITE_U4,          [22] = TWITE_I4,
    [23] = TWITE_F4_E2M1,     [24] = TWITE_U2,          [25] = TWITE_I2,
    [26] = TWITE_F8_E8M0};
enum { TYPE_COUNT = sizeof types / sizeof *types };

ONNXTensorElementDataType ort_element_type(twite_type type) {
  for (int number = 0; number < TYPE_COUNT; number++)
    if (types[number] == type) return (ONNXTensorElementDataType)number;
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

OrtStatus *ort_read_type(ONNXTensorElementDataType given, twite_type *type) {
  *type = (unsigned)given < TYPE_COUNT ? types[given] : 0;
  return *type ? NULL : ort_fail(ORT_NOT_IMPLEMENTED, "Twite has no element type %d", (int)given);
}

OrtStatus *ort_read_shape(const int64_t *dims, size_t rank, shape *result) {
  if (rank > TWITE_MAX_RANK)
    return ort_fail(ORT_NOT_IMPLEMENTED, "Twite's tensors have up to %d axes, not %zu",
                    TWITE_MAX_RANK, rank);
  if (rank && !dims) return REFUSE("the shape is null");
  result->rank = rank;
  for (size_t axis = 0; axis < rank; axis++) result->dims[axis] = dims[axis];
  return NULL;
}

// ---- Tensors

static void clear_names(OrtTensorTypeAndShapeInfo *info) {
  for (size_t axis = 0; axis < TWITE_MAX_RANK; axis++) {
    free(info->names[axis]);
    info->names[axis] = NULL;
  }
}

OrtStatus *ort_CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **info) {
  *info = calloc(1, sizeof **info);
  return *info ? NULL : ort_no_memory();
}

void ort_ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info) {
  if (info) clear_names(info);
  free(info);
}

OrtStatus *ort_SetTensorElementType(OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType type) {
  info->type = type;
  return NULL;
}

OrtStatus *ort_SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t rank) {
  return ort_read_shape(dims, rank, &info->shape);
}

static OrtStatus *set_names(OrtTensorTypeAndShapeInfo *info, const char *const *names,
                            size_t count) {
  clear_names(info);
  for (size_t axis = 0; axis < count && axis < TWITE_MAX_RANK; axis++) {
    if (!names[axis] || !*names[axis]) continue;
    info->names[axis] = strdup(names[axis]);
    if (!info->names[axis]) return ort_no_memory();
  }
  return NULL;
}

OrtStatus *ort_SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t count) {
  return set_names(info, names, count);
}

OrtStatus *ort_GetTensorElementType(const OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType *type) {
  *type = info->type;
  return NULL;
}

OrtStatus *ort_GetDimensionsCount(const OrtTensorTypeAndShapeInfo *info, size_t *rank) {
  *rank = info->shape.rank;
  return NULL;
}

OrtStatus *ort_GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *dims, size_t room) {
  for (size_t axis = 0; axis < room && axis < info->shape.rank; axis++)
    dims[axis] = info->shape.dims[axis];
  return NULL;
}

OrtStatus *ort_GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t room) {
  for (size_t axis = 0; axis < room && axis < info->shape.rank; axis++)
    names[axis] = info->names[axis] ? info->names[axis] : "";
  return NULL;
}

// With a free dimension, the count is -1.
OrtStatus *ort_GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *count) {
  *count = 1;
  for (size_t axis = 0; axis < info->shape.rank; axis++) {
    if (info->shape.dims[axis] < 0) {
      *count = SIZE_MAX;
      break;
    }
    if (__builtin_mul_overflow(*count, info->shape.dims[axis], count))
      return REFUSE("the shape has too many elements to count");
  }
  return NULL;
}

bool ort_TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info) {
  return info->type || info->shape.rank;
}

OrtStatus *ort_GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **info) {
  ORT_TRY(ort_need_tensor(value));
  *info = malloc(sizeof **info);
  if (!*info) return ort_no_memory();
  **info =
      (OrtTensorTypeAndShapeInfo){.type = ort_element_type(value->type), .shape = value->shape};
  return NULL;
}

// ---- Any type

void ort_ReleaseTypeInfo(OrtTypeInfo *info) {
  for (OrtTypeInfo *inner; info; info = inner) {
    inner = info->inner;
    clear_names(&info->tensor);
    free(info);
  }
}

// A copy of a chain of descriptions, which may lie on the stack.
static OrtStatus *copy_type(const OrtTypeInfo *from, OrtTypeInfo **copy) {
  OrtStatus *status = NULL;
  *copy = NULL;
  for (OrtTypeInfo **link = copy; from && !status; from = from->inner) {
    OrtTypeInfo *made = *link = malloc(sizeof *made);
    if (!made) {
      status = ort_no_memory();
      break;
    }
    *made = (OrtTypeInfo){.kind = from->kind,
                          .tensor = {.type = from->tensor.type, .shape = from->tensor.shape}};
    status = set_names(&made->tensor, (const char *const *)from->tensor.names, TWITE_MAX_RANK);
    link = &made->inner;
  }
  if (!status) return NULL;
  ort_ReleaseTypeInfo(*copy);
  *copy = NULL;
  return status;
}

static OrtTypeInfo type_of(ONNXType kind, twite_type type, OrtTypeInfo *inner) {
  return (OrtTypeInfo){.kind = kind, .tensor.type = ort_element_type(type), .inner = inner};
}

OrtStatus *ort_describe_port(const port *described, OrtTypeInfo **info) {
  OrtTypeInfo chain[4] = {type_of(ONNX_TYPE_TENSOR, described->type, NULL)}, *last = chain;
  last->tensor.shape = described->shape;
  for (size_t axis = 0; axis < described->shape.rank; axis++)
    last->tensor.names[axis] = (char *)described->dim_names[axis];
  if (described->keys) {
    last[1] = type_of(ONNX_TYPE_MAP, twite_tensor_type(described->keys), last);
    last++;
  }
  if (described->container & TWITE_IS_SEQUENCE || (described->keys && described->is_output)) {
    last[1] = type_of(ONNX_TYPE_SEQUENCE, 0, last);
    last++;
  }
  if (described->container & TWITE_IS_OPTIONAL) {
    last[1] = type_of(ONNX_TYPE_OPTIONAL, 0, last);
    last++;
  }
  return copy_type(last, info);
}

OrtStatus *ort_GetTypeInfo(const OrtValue *value, OrtTypeInfo **info) {
  const bool is_sequence = value->kind == ONNX_TYPE_SEQUENCE;
  const OrtValue *item = is_sequence && value->count ? value->items[0] : value;
  const bool has_map = item->kind == ONNX_TYPE_MAP;
  OrtTypeInfo tensor = type_of(ONNX_TYPE_TENSOR, item->type, NULL);
  OrtTypeInfo map = type_of(ONNX_TYPE_MAP, has_map ? item->items[0]->type : 0, &tensor);
  OrtTypeInfo sequence = type_of(ONNX_TYPE_SEQUENCE, 0, has_map ? &map : &tensor);
  if (value->kind == ONNX_TYPE_TENSOR) tensor.tensor.shape = value->shape;
  return copy_type(value->kind == ONNX_TYPE_UNKNOWN ? NULL
                   : is_sequence                    ? &sequence
                                                    : sequence.inner,
                   info);
}

OrtStatus *ort_GetOnnxTypeFromTypeInfo(const OrtTypeInfo *info, ONNXType *kind) {
  *kind = info->kind;
  return NULL;
}

static const void *if_kind(const OrtTypeInfo *info, ONNXType kind) {
  return info->kind == kind ? info : NULL;
}

OrtStatus *ort_CastTypeInfoToTensorInfo(const OrtTypeInfo *info,
                                        const OrtTensorTypeAndShapeInfo **tensor) {
  *tensor = info->kind == ONNX_TYPE_TENSOR ? &info->tensor : NULL;
  return NULL;
}

OrtStatus *ort_CastTypeInfoToMapTypeInfo(const OrtTypeInfo *info, const OrtMapTypeInfo **map) {
  *map = if_kind(info, ONNX_TYPE_MAP);
  return NULL;
}

OrtStatus *ort_CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo *info,
                                              const OrtSequenceTypeInfo **sequence) {
  *sequence = if_kind(info, ONNX_TYPE_SEQUENCE);
  return NULL;
}

OrtStatus *ort_CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo *info,
                                              const OrtOptionalTypeInfo **optional) {
  *optional = if_kind(info, ONNX_TYPE_OPTIONAL);
  return NULL;
}

OrtStatus *ort_GetMapKeyType(const OrtMapTypeInfo *map, ONNXTensorElementDataType *type) {
  *type = ((const OrtTypeInfo *)map)->tensor.type;
  return NULL;
}

OrtStatus *ort_GetMapValueType(const OrtMapTypeInfo *map, OrtTypeInfo **info) {
  return copy_type(((const OrtTypeInfo *)map)->inner, info);
}

OrtStatus *ort_GetSequenceElementType(const OrtSequenceTypeInfo *sequence, OrtTypeInfo **info) {
  return copy_type(((const OrtTypeInfo *)sequence)->inner, info);
}

OrtStatus *ort_GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *optional,
                                            OrtTypeInfo **info) {
  return copy_type(((const OrtTypeInfo *)optional)->inner, info);
}
