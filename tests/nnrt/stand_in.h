// A stand-in for NNRt. It holds its caller to the rules in NNRt's headers and operator builders,
// and computes with plain loops. A broken rule fails the call, and is told on standard error.
//
// $NNRT_DEVICES lists the devices, parted by commas. $NNRT_LOG names a file, to which each
// compilation adds a line for each operation, or "restored".
#pragma once

#include "delegates/nnrt/functions.h"
#include "delegates/nnrt/types.h"

#define DECLARE(result, name, parameters) result name parameters;
NNRT_FUNCTIONS(DECLARE)

enum { MOST_AXES = 10, MOST_ENDS = 200, MOST_PARAMETERS = 8 };

OH_NN_ReturnCode broken(const char *where, const char *rule);
#define RULE(condition)                                                                            \
  do {                                                                                             \
    if (!(condition)) return broken(__func__, #condition);                                         \
  } while (0)
#define TRY(call)                                                                                  \
  do {                                                                                             \
    const OH_NN_ReturnCode tried = (call);                                                         \
    if (tried) return tried;                                                                       \
  } while (0)

// Zeroed. It ends the process rather than fail.
void *allocate(size_t count, size_t size);
void *copy_of(const void *bytes, size_t size);

struct NN_TensorDesc {
  OH_NN_DataType type;
  OH_NN_Format format;
  int rank;
  int32_t dims[MOST_AXES];
};

size_t count_of(const NN_TensorDesc *shape);
size_t bytes_of(const NN_TensorDesc *shape);

typedef struct tensor {
  NN_TensorDesc shape;
  OH_NN_TensorType role;
  size_t scale_count;
  double *scales;
  int32_t *zero_points;
  void *data; // Of a constant.
} tensor;

typedef struct node {
  OH_NN_OperationType type;
  uint32_t input_count, parameter_count, output;
  uint32_t inputs[MOST_ENDS], parameters[MOST_PARAMETERS];
} node;

struct OH_NNModel {
  bool is_finished;
  uint32_t tensor_count, node_count, input_count, output_count;
  uint32_t inputs[MOST_ENDS], outputs[MOST_ENDS];
  tensor *tensors;
  node *nodes;
  bool *answers;
};

// ---- devices.c

// Null for an id that no device has.
const char *device_name(size_t id);
bool device_is_bare(size_t id);
bool device_takes(size_t id, const OH_NNModel *model, const node *it);

// ---- storage.c

// The caller frees the bytes.
char *model_bytes(const OH_NNModel *model, size_t *size);
OH_NNModel *model_from(const char *bytes, size_t size);

// ---- nodes.c, operators.c and layers.c

// One node being checked or, if `out` is set, run on real numbers.
typedef struct call {
  const OH_NNModel *model;
  const node *it;
  const NN_TensorDesc *in_shape[MOST_ENDS], *out_shape;
  const float *in[MOST_ENDS];
  float *out;
} call;

typedef struct operation {
  const char *name;
  OH_NN_ReturnCode (*evaluate)(const call *c);
  uint32_t inputs;                        // 0 for two or more.
  enum { PLAIN, WEIGHTED, INDEXED } kind; // What follows the first input.
} operation;

const operation *operation_of(OH_NN_OperationType type);
// Null if the node has no such parameter.
const void *parameter(const OH_NNModel *model, const node *it, OH_NN_TensorType role);
#define PARAMETER(type, c, role) ((const type *)parameter((c)->model, (c)->it, role))
int activation_of(const OH_NNModel *model, const node *it);
OH_NN_ReturnCode check_node(const OH_NNModel *model, const node *it);
// `values` has each tensor's stored elements, and room for the output's.
OH_NN_ReturnCode run_node(const OH_NNModel *model, const node *it, void *const *values);

OH_NN_ReturnCode convolve(const call *c);
OH_NN_ReturnCode convolve_transposed(const call *c);
OH_NN_ReturnCode connect_fully(const call *c);
OH_NN_ReturnCode multiply_matrices(const call *c);
OH_NN_ReturnCode pool(const call *c);
OH_NN_ReturnCode check_broadcast(const call *c, int skipped);
// Where element `index` of `to` lies in `from`, which is broadcast to it. The last `skipped` axes
// of both are left out.
size_t broadcast_place(const NN_TensorDesc *from, const NN_TensorDesc *to, int skipped,
                       size_t index);
