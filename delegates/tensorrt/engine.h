// TensorRT's libraries on one GPU, and the engines that they build.
#pragma once

#include "delegates/common/cuda.h"
#include "messages.h"

#include <NvInfer.h>

#include <memory>
#include <string>

// Goes round each use of TensorRT. While it lives, the GPU's context is current, and TensorRT's
// messages go to the model's log.
class Call {
public:
  Call(const cuda_device &cuda, const twite_setup *setup) : cuda_(cuda) {
    cuda_enter(&cuda_);
    tensorrt_listen(&listener_, setup);
  }
  ~Call() {
    tensorrt_stop_listening(&listener_);
    cuda_leave(&cuda_);
  }
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  twite_status fail(const char *action, twite_error *error) const {
    return tensorrt_fail(&listener_, action, error);
  }

private:
  const cuda_device &cuda_;
  mutable tensorrt_listener listener_;
};

// The entry points that the headers' inline functions would link to.
struct Library {
  void *(*createInferBuilder_INTERNAL)(void *logger, int32_t version);
  void *(*createInferRuntime_INTERNAL)(void *logger, int32_t version);
  int32_t (*getInferLibVersion)();
  void *(*createNvOnnxParser_INTERNAL)(void *network, void *logger, int version);

  twite_status load(const twite_setup *setup, twite_error *error);
};

using Engine = std::unique_ptr<nvinfer1::ICudaEngine>;

class Device {
public:
  explicit Device(const twite_setup *setup) : setup_(setup) {}
  ~Device();
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;

  twite_status open(twite_device *description, twite_error *error);
  Call call() const { return {cuda, setup_}; }
  // From the cached bytes if there are any.
  twite_status engine_for(const Call &call, const twite_partition *partition,
                          const twite_cache *cache, Engine &engine, twite_error *error);

  cuda_device cuda{};

private:
  using Bytes = std::unique_ptr<nvinfer1::IHostMemory>;
  twite_status build(const Call &call, const twite_partition *partition, Bytes &bytes,
                     twite_error *error);

  const twite_setup *setup_;
  Library library_{};
  std::unique_ptr<nvinfer1::IRuntime> runtime_;
  size_t precision_ = 0;
};
