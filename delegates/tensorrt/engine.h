// TensorRT's libraries on one GPU, and the engines that they build.
#pragma once

#include "delegates/common/cuda.h"

#include <NvInfer.h>

#include <memory>
#include <mutex>
#include <string>

// Passes TensorRT's messages to the program's log, and keeps the first error for a failure to cite.
class Logger final : public nvinfer1::ILogger {
public:
  explicit Logger(const twite_setup *setup) : setup_(setup) {}
  void log(Severity severity, const char *message) noexcept override;
  twite_status fail(const char *action, twite_error *error);

private:
  const twite_setup *setup_;
  std::mutex lock_;
  char cause_[1536] = "";
};

// Makes the GPU's context current while it lives.
class Current {
public:
  explicit Current(const cuda_device &cuda) : cuda_(cuda) { cuda_enter(&cuda_); }
  ~Current() { cuda_leave(&cuda_); }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;

private:
  const cuda_device &cuda_;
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
  explicit Device(const twite_setup *setup) : logger(setup), setup_(setup) {}
  ~Device();
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;

  twite_status open(twite_device *description, twite_error *error);
  // From the cached bytes if there are any. The context must be current.
  twite_status engine_for(const twite_partition *partition, const twite_cache *cache,
                          Engine &engine, twite_error *error);

  cuda_device cuda{};
  Logger logger;

private:
  using Bytes = std::unique_ptr<nvinfer1::IHostMemory>;
  twite_status build(const twite_partition *partition, Bytes &bytes, twite_error *error);

  const twite_setup *setup_;
  Library library_{};
  std::unique_ptr<nvinfer1::IRuntime> runtime_;
  size_t precision_ = 0;
};
