// The delegate: a partition goes to OpenVINO as an ONNX model of fixed shapes.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "delegates/common/subnormals.h"
#include "device.h"
#include "export/onnx.h"

// The C interface cannot be asked about a node. Some operators are left out because OpenVINO gives
// other results: it does not report a gather's or a scatter's index that is out of range; NaN is
// greater than anything to its Greater, ArgMax and ArgMin; its ReduceMax of −∞ is finite.
static const char operators[] =
    "Conv ConvTranspose MatMul AveragePool MaxPool L2Pool SumPool Softmax LogSoftmax LayerNorm "
    "RmsNorm InstanceNorm L2Norm LocalResponseNorm Resize Attention Rotary Add Sub Mul Div Maximum "
    "Minimum SquaredDifference Pow Prelu Equal NotEqual Less LessEqual Select "
    "Clamp Logistic Tanh HardSwish Silu Softplus Erf Exp Log Sqrt Rsqrt Square Neg Abs Floor Ceil "
    "Round Sin Cos LeakyRelu Elu Gelu Cast Quantize Dequantize ReduceSum ReduceMean ReduceProd "
    "CumSum Identity Reshape Squeeze Unsqueeze Transpose Concat Split Pad Slice "
    "Tile Reverse BroadcastTo SpaceToDepth DepthToSpace SpaceToBatch BatchToSpace";

static bool holds_reals(const twite_value *value) {
  return value->type == TWITE_F32 || value->type == TWITE_F16 ||
         (value->scale_count && (value->type == TWITE_I8 || value->type == TWITE_U8));
}

static bool keeps_digits(const twite_operation *node, twite_error *why) {
  // OpenVINO adds a window's terms one by one, in float.
  double taps = 1;
  for (size_t axis = 0;
       twite_listed("AveragePool L2Pool SumPool", node->op) && twite_number(node, "size", axis) > 0;
       axis++)
    taps *= twite_number(node, "size", axis);
  if (taps > ONNX_LONG_SUM)
    return delegate_refuse(why, "its window is too large for OpenVINO's sums");
  // It scales a quantised value before it takes away the zero point, so zero is lost in the
  // rounding of a huge product.
  for (size_t i = 0; i < node->input_count; i++) {
    const twite_value *operand = node->inputs[i];
    if (operand && operand->scale_count == 1 &&
        fabs((double)*operand->scales * *operand->zero_points) > 4096)
      return delegate_refuse(why, "an operand's scale is too large for OpenVINO's arithmetic");
  }
  return true;
}

static bool supports(void *context, const twite_operation *node, twite_error *why) {
  const engine *e = context;
  if (!twite_listed(operators, node->op))
    return delegate_refuse(why, "the delegate does not give OpenVINO this operator");
  if (onnx_is_quantized(node) && !e->takes_quantized)
    return delegate_refuse(why, "it is quantised, and OpenVINO rounds its own way: allow that with "
                                "the option quantized=on");
  // It narrows 64 bits to 32, and computes some integers as floats.
  const twite_value *data = node->inputs[strcmp(node->op, "Select") == 0],
                    *result = node->outputs[0];
  if (!holds_reals(data) || !(holds_reals(result) || result->type == TWITE_BOOL))
    return delegate_refuse(why, "it is on %s", (holds_reals(data) ? result : data)->type_name);
  if (strcmp(node->op, "CumSum") == 0 && node->inputs[1]->kind == TWITE_COMPUTED)
    return delegate_refuse(why, "its axis is computed");
  if (twite_number(node, "antialias", 0) != 0 || twite_number(node, "drops_outside", 0) != 0 ||
      twite_word_is(node, "grid", "centred"))
    return delegate_refuse(why, "OpenVINO does not resample in this way");
  if (twite_word_is(node, "mode", "wrap"))
    return delegate_refuse(why, "OpenVINO does not wrap padding");
  if (!keeps_digits(node, why)) return false;
  return delegate_may_flush(node, why) && onnx_supports(node, why);
}

typedef struct program {
  const engine *engine;
  ov_compiled_model *compiled;
  void *imported; // The compiled model may go on using the bytes that it came from.
  size_t input_count, end_count;
  size_t bytes[]; // Of each input, then each output.
} program;

static twite_status build(program *p, const twite_partition *partition, twite_error *error) {
  const engine *e = p->engine;
  onnx_file file;
  DELEGATE_TRY(onnx_write_partition(partition, false, &file, error));
  ov_model *model = NULL;
  int status = e->api.ov_core_read_model_from_memory_buffer(e->core, (const char *)file.bytes,
                                                            file.size, NULL, &model);
  free(file.bytes);
  DELEGATE_TRY(openvino_check(&e->api, status, "read the graph", error));
  status = e->api.ov_core_compile_model(e->core, model, e->device, 0, &p->compiled);
  e->api.ov_model_free(model);
  return openvino_check(&e->api, status, "compile the graph", error);
}

static twite_status import(program *p, const twite_cache *cache, twite_error *error) {
  const engine *e = p->engine;
  p->imported = malloc(cache->size + 1);
  if (!p->imported) return delegate_no_memory(error);
  memcpy(p->imported, cache->bytes, cache->size);
  return openvino_check(
      &e->api,
      e->api.ov_core_import_model(e->core, p->imported, cache->size, e->device, &p->compiled),
      "import the program", error);
}

// OpenVINO exports only to a path, so it gets that of a file in memory.
static void keep(const program *p, const twite_cache *cache) {
  const openvino *api = &p->engine->api;
  const int file = memfd_create("program", MFD_CLOEXEC);
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  const off_t size = file < 0 || api->ov_compiled_model_export_model(p->compiled, path)
                         ? 0
                         : lseek(file, 0, SEEK_END);
  void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (bytes == MAP_FAILED) {
    delegate_log(p->engine->setup, TWITE_LOG_WARNING,
                 "OpenVINO cannot export the program, so it is not cached");
  } else {
    cache->store(cache, bytes, (size_t)size);
    munmap(bytes, (size_t)size);
  }
  if (file >= 0) close(file);
}

static void release(void *handle) {
  program *p = handle;
  if (p->compiled) p->engine->api.ov_compiled_model_free(p->compiled);
  free(p->imported);
  free(p);
}

static twite_status compile(void *context, const twite_partition *partition,
                            const twite_cache *cache, void **handle, twite_error *error) {
  const size_t inputs = partition->input_count, ends = inputs + partition->output_count;
  program *p = calloc(1, sizeof *p + ends * sizeof *p->bytes);
  if (!p) return delegate_no_memory(error);
  *p = (program){context, .input_count = inputs, .end_count = ends};
  for (size_t i = 0; i < ends; i++)
    p->bytes[i] = (i < inputs ? partition->inputs[i] : partition->outputs[i - inputs])->bytes;
  const twite_status status = cache->bytes ? import(p, cache, error) : build(p, partition, error);
  if (status) {
    release(p);
    return status;
  }
  if (cache->store && !cache->bytes) keep(p, cache);
  *handle = p;
  return TWITE_OK;
}

typedef struct instance {
  const program *program;
  ov_infer_request *request;
} instance;

static void destroy(void *handle) {
  instance *own = handle;
  own->program->engine->api.ov_infer_request_free(own->request);
  free(own);
}

static twite_status create(void *handle, void **result, twite_error *error) {
  const program *p = handle;
  const openvino *api = &p->engine->api;
  ov_infer_request *request = NULL;
  DELEGATE_TRY(openvino_check(api,
                              api->ov_compiled_model_create_infer_request(p->compiled, &request),
                              "make a request", error));
  instance *own = *result = malloc(sizeof *own);
  if (!own) {
    api->ov_infer_request_free(request);
    return delegate_no_memory(error);
  }
  *own = (instance){p, request};
  return TWITE_OK;
}

// The request's own tensors lie where the device wants them. They outlive our hold on them.
static twite_status find_data(const instance *own, size_t end, void **data, twite_error *error) {
  const program *p = own->program;
  const openvino *api = &p->engine->api;
  ov_tensor *tensor = NULL;
  size_t bytes = 0;
  int status = end < p->input_count
                   ? api->ov_infer_request_get_input_tensor_by_index(own->request, end, &tensor)
                   : api->ov_infer_request_get_output_tensor_by_index(
                         own->request, end - p->input_count, &tensor);
  if (!status) status = api->ov_tensor_get_byte_size(tensor, &bytes);
  if (!status) status = api->ov_tensor_data(tensor, data);
  if (tensor) api->ov_tensor_free(tensor);
  DELEGATE_TRY(openvino_check(api, status, "give a tensor", error));
  if (*data && bytes == p->bytes[end]) return TWITE_OK;
  return delegate_fail(error, TWITE_SYSTEM, "OpenVINO has %zu bytes for a tensor of %zu", bytes,
                       p->bytes[end]);
}

static twite_status run(void *handle, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  const instance *own = handle;
  const program *p = own->program;
  const openvino *api = &p->engine->api;
  void *data = NULL;
  for (size_t i = 0; i < p->input_count; i++) {
    DELEGATE_TRY(find_data(own, i, &data, error));
    memcpy(data, inputs[i], p->bytes[i]);
  }
  DELEGATE_TRY(openvino_check(api, api->ov_infer_request_infer(own->request), "run", error));
  for (size_t i = p->input_count; i < p->end_count; i++) {
    DELEGATE_TRY(find_data(own, i, &data, error));
    memcpy(outputs[i - p->input_count], data, p->bytes[i]);
  }
  return TWITE_OK;
}

const twite_delegate *twite_delegate_entry(void) {
  static const twite_delegate table = {.size = sizeof table,
                                       .version = TWITE_DELEGATE_VERSION,
                                       .name = "openvino",
                                       .options = "device precision quantized threads library",
                                       .fixed_shapes = true,
                                       .devices = engine_devices,
                                       .open = engine_open,
                                       .close = engine_close,
                                       .supports = supports,
                                       .compile = compile,
                                       .release = release,
                                       .create = create,
                                       .destroy = destroy,
                                       .run = run};
  return &table;
}
