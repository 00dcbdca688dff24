// The delegate: a partition goes to TensorRT as an ONNX model of fixed shapes.
#include "engine.h"
#include "support.h"

#include <new>
#include <vector>

namespace {

// One of a partition's inputs or outputs, under the name that the ONNX writer gives it.
struct End {
  std::string name;
  size_t bytes;
};

struct Program {
  explicit Program(Device &owner) : device(owner) {}
  ~Program() {
    const Call call = device.call();
    engine.reset();
  }

  Device &device;
  Engine engine;
  std::vector<End> ends; // The inputs come first.
  size_t input_count = 0;
};

struct Instance {
  explicit Instance(Program &owner) : program(owner), cuda(owner.device.cuda) {}
  ~Instance() {
    const Call call = program.device.call();
    context.reset();
    for (const uint64_t buffer : buffers) cuda.cuMemFree_v2(buffer);
    if (stream) cuda.cuStreamDestroy_v2(stream);
  }

  Program &program;
  const cuda_device &cuda;
  std::unique_ptr<nvinfer1::IExecutionContext> context;
  std::vector<uint64_t> buffers; // On the device, for each end.
  cuda_object stream = nullptr;
};

// No exception may reach the C that calls.
template <typename Work> twite_status guarded(twite_error *error, const Work &work) noexcept {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return delegate_no_memory(error);
  } catch (const std::exception &cause) {
    return delegate_fail(error, TWITE_SYSTEM, "%s", cause.what());
  }
}

// Makes an object, and hands it over only if `fill` succeeds.
template <typename Type, typename Owner, typename Fill>
twite_status make(Owner &&owner, void **result, twite_error *error, const Fill &fill) {
  return guarded(error, [&] {
    auto made = std::make_unique<Type>(owner);
    const twite_status status = fill(*made);
    if (status == TWITE_OK) *result = made.release();
    return status;
  });
}

template <typename Type> void discard(void *object) { delete static_cast<Type *>(object); }

twite_status list_devices(const twite_setup *setup, void (*found)(void *, const twite_device *),
                          void *context, twite_error *error) {
  DELEGATE_TRY(guarded(error, [&] { return Library{}.load(setup, error); }));
  return cuda_list_devices(setup, found, context, error);
}

twite_status open_device(const twite_setup *setup, void **result, twite_device *description,
                         twite_error *error) {
  return make<Device>(setup, result, error,
                      [&](Device &device) { return device.open(description, error); });
}

bool supports(void *, const twite_operation *node, twite_error *why) {
  return tensorrt_supports(node, why);
}

// The buffers are sized by the partition, so the engine must agree with it.
twite_status add_end(Program &program, const std::string &name, const twite_value *value,
                     twite_error *error) {
  const nvinfer1::Dims shape = program.engine->getTensorShape(name.c_str());
  int64_t elements = shape.nbDims < 0 ? -1 : 1;
  for (int32_t axis = 0; axis < shape.nbDims; axis++) elements *= shape.d[axis];
  if (elements != static_cast<int64_t>(value->elements) ||
      program.engine->getTensorDataType(name.c_str()) != nvinfer1::DataType::kFLOAT)
    return delegate_fail(error, TWITE_SYSTEM, "the engine's %s is not %zu float32 values",
                         name.c_str(), value->elements);
  program.ends.push_back({name, value->bytes});
  return TWITE_OK;
}

twite_status compile(void *device, const twite_partition *partition, const twite_cache *cache,
                     void **result, twite_error *error) {
  return make<Program>(*static_cast<Device *>(device), result, error, [&](Program &program) {
    const Call call = program.device.call();
    DELEGATE_TRY(program.device.engine_for(call, partition, cache, program.engine, error));
    program.input_count = partition->input_count;
    for (size_t i = 0; i < partition->input_count; i++)
      DELEGATE_TRY(add_end(program, "input_" + std::to_string(i), partition->inputs[i], error));
    for (size_t i = 0; i < partition->output_count; i++)
      DELEGATE_TRY(add_end(program, "output_" + std::to_string(i), partition->outputs[i], error));
    return TWITE_OK;
  });
}

twite_status create(void *program, void **result, twite_error *error) {
  return make<Instance>(*static_cast<Program *>(program), result, error, [&](Instance &self) {
    const cuda_device &cuda = self.cuda;
    const Call call = self.program.device.call();
    DELEGATE_TRY(cuda_check(&cuda, cuda.cuStreamCreate(&self.stream, CUDA_STREAM_NON_BLOCKING),
                            "make a stream", error));
    self.context.reset(self.program.engine->createExecutionContext());
    if (!self.context) return call.fail("prepare the engine", error);
    self.buffers.reserve(self.program.ends.size());
    for (const End &end : self.program.ends) {
      uint64_t buffer;
      DELEGATE_TRY(
          cuda_check(&cuda, cuda.cuMemAlloc_v2(&buffer, end.bytes), "make a buffer", error));
      self.buffers.push_back(buffer);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): TensorRT takes device addresses as pointers.
      if (!self.context->setTensorAddress(end.name.c_str(), reinterpret_cast<void *>(buffer)))
        return call.fail("take a buffer", error);
    }
    return TWITE_OK;
  });
}

twite_status run(void *instance, const void *const *inputs, void *const *outputs,
                 twite_error *error) {
  const Instance &self = *static_cast<Instance *>(instance);
  const cuda_device &cuda = self.cuda;
  const std::vector<End> &ends = self.program.ends;
  const size_t first_output = self.program.input_count;
  const Call call = self.program.device.call();
  int result = 0;
  for (size_t i = 0; i < first_output && !result; i++)
    result = cuda.cuMemcpyHtoDAsync_v2(self.buffers[i], inputs[i], ends[i].bytes, self.stream);
  const bool queued = !result && self.context->enqueueV3(static_cast<cudaStream_t>(self.stream));
  for (size_t i = first_output; i < ends.size() && queued && !result; i++)
    result = cuda.cuMemcpyDtoHAsync_v2(outputs[i - first_output], self.buffers[i], ends[i].bytes,
                                       self.stream);
  const int finished = cuda.cuStreamSynchronize(self.stream);
  DELEGATE_TRY(cuda_check(&cuda, result ? result : finished, "run the engine", error));
  return queued ? TWITE_OK : call.fail("run the engine", error);
}

constexpr twite_delegate table() {
  twite_delegate delegate{};
  delegate.size = sizeof delegate;
  delegate.version = TWITE_DELEGATE_VERSION;
  delegate.name = "tensorrt";
  delegate.options = "device precision library parser driver";
  delegate.fixed_shapes = true;
  delegate.devices = list_devices;
  delegate.open = open_device;
  delegate.close = discard<Device>;
  delegate.supports = supports;
  delegate.compile = compile;
  delegate.release = discard<Program>;
  delegate.create = create;
  delegate.destroy = discard<Instance>;
  delegate.run = run;
  return delegate;
}

} // namespace

const twite_delegate *twite_delegate_entry() {
  static constexpr twite_delegate delegate = table();
  return &delegate;
}
