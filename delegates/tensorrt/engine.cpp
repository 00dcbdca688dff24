#include "engine.h"

#include "delegates/common/options.h"
#include "export/onnx.h"

#include <NvOnnxParser.h>

#include <cstdio>
#include <cstdlib>

static_assert(NV_TENSORRT_MAJOR >= 10, "TensorRT 10 or later is needed");

namespace {

enum Precision { F32, TF32, F16 };

// From version 11 every network is strongly typed, and the flag is deprecated.
#if NV_TENSORRT_MAJOR == 10
constexpr uint32_t network_flags =
    1U << static_cast<uint32_t>(nvinfer1::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
#else
constexpr uint32_t network_flags = 0;
#endif

template <typename Type> std::unique_ptr<Type> owned(void *object) {
  return std::unique_ptr<Type>(static_cast<Type *>(object));
}

class Logger final : public nvinfer1::ILogger {
public:
  void log(Severity severity, const char *message) noexcept override {
    if (severity == Severity::kVERBOSE) return;
    tensorrt_report(severity == Severity::kINFO ? TWITE_LOG_NOTE : TWITE_LOG_WARNING,
                    severity <= Severity::kERROR, message);
  }
};

// It is never destroyed, since TensorRT may use it until the process ends.
nvinfer1::ILogger *logger() {
  static Logger *const only = new Logger;
  return only;
}

} // namespace

twite_status Library::load(const twite_setup *setup, twite_error *error) {
  const std::string major = std::to_string(NV_TENSORRT_MAJOR);
  const std::string core_name = "libnvinfer.so." + major;
  const char *const core_names[] = {core_name.c_str(), nullptr};
  const delegate_symbol core_symbols[] = {DELEGATE_SYMBOL(Library, createInferBuilder_INTERNAL),
                                          DELEGATE_SYMBOL(Library, createInferRuntime_INTERNAL),
                                          DELEGATE_SYMBOL(Library, getInferLibVersion),
                                          {}};
  const delegate_library core = {"TensorRT", "library", core_names, core_symbols};
  DELEGATE_TRY(delegate_load(setup, &core, this, error));
  // Its classes change between major versions, and grow between minor ones.
  const int32_t version = getInferLibVersion();
  if (version / 10000 != NV_TENSORRT_MAJOR || version / 100 < NV_TENSORRT_VERSION / 100)
    return delegate_fail(error, TWITE_UNSUPPORTED,
                         "the library is TensorRT %d.%d, but the plug-in was built for %d.%d",
                         version / 10000, version / 100 % 100, NV_TENSORRT_MAJOR,
                         NV_TENSORRT_MINOR);

  const std::string given = twite_option(setup, "library", "");
  const std::string parser_name = "libnvonnxparser.so." + major;
  const std::string neighbour = given.substr(0, given.rfind('/') + 1) + parser_name;
  const char *const parser_names[] = {neighbour.c_str(), parser_name.c_str(), nullptr};
  const delegate_symbol parser_symbols[] = {DELEGATE_SYMBOL(Library, createNvOnnxParser_INTERNAL),
                                            {}};
  const delegate_library parser = {"TensorRT's ONNX parser", "parser",
                                   parser_names + (neighbour == parser_name), parser_symbols};
  return delegate_load(setup, &parser, this, error);
}

twite_status Device::open(twite_device *description, twite_error *error) {
  static const char *const precisions[] = {"f32", "tf32", "f16", nullptr};
  size_t index = 0;
  DELEGATE_TRY(delegate_choice(setup_, "precision", precisions, &precision_, error));
  DELEGATE_TRY(delegate_number(setup_, "device", INT16_MAX, &index, error));
  DELEGATE_TRY(library_.load(setup_, error));
  DELEGATE_TRY(cuda_open(setup_, index, &cuda, description, error));
  const size_t used = strlen(description->driver);
  std::snprintf(description->driver + used, sizeof description->driver - used, ", TensorRT %d",
                library_.getInferLibVersion());
  const Call call = this->call();
  runtime_ = owned<nvinfer1::IRuntime>(
      library_.createInferRuntime_INTERNAL(logger(), NV_TENSORRT_VERSION));
  return runtime_ ? TWITE_OK : call.fail("start", error);
}

Device::~Device() {
  if (runtime_) {
    const Call call = this->call();
    runtime_.reset();
  }
  cuda_close(&cuda);
}

twite_status Device::build(const Call &call, const twite_partition *partition, Bytes &bytes,
                           twite_error *error) {
  onnx_file file;
  DELEGATE_TRY(onnx_write_partition(partition, precision_ == F16, &file, error));
  const std::unique_ptr<void, void (*)(void *)> model(file.bytes, std::free);
  const auto builder = owned<nvinfer1::IBuilder>(
      library_.createInferBuilder_INTERNAL(logger(), NV_TENSORRT_VERSION));
  if (!builder) return call.fail("start its builder", error);
  const auto network = owned<nvinfer1::INetworkDefinition>(builder->createNetworkV2(network_flags));
  const auto config = owned<nvinfer1::IBuilderConfig>(builder->createBuilderConfig());
  if (!network || !config) return call.fail("begin a network", error);
  // The parser holds the weights, so it must outlive the build.
  const auto parser = owned<nvonnxparser::IParser>(
      library_.createNvOnnxParser_INTERNAL(network.get(), logger(), NV_ONNX_PARSER_VERSION));
  if (!parser) return call.fail("start its parser", error);
  if (!parser->parse(file.bytes, file.size)) {
    const twite_status status = call.fail("read the graph", error);
    if (parser->getNbErrors() == 0) return status;
    return delegate_fail(error, TWITE_UNSUPPORTED, "TensorRT refuses the graph: %s",
                         parser->getError(0)->desc());
  }
  if (precision_ != TF32) config->clearFlag(nvinfer1::BuilderFlag::kTF32);
  bytes.reset(builder->buildSerializedNetwork(*network, *config));
  return bytes ? TWITE_OK : call.fail("build an engine", error);
}

twite_status Device::engine_for(const Call &call, const twite_partition *partition,
                                const twite_cache *cache, Engine &engine, twite_error *error) {
  Bytes built;
  if (!cache->bytes) DELEGATE_TRY(build(call, partition, built, error));
  engine.reset(runtime_->deserializeCudaEngine(built ? built->data() : cache->bytes,
                                               built ? built->size() : cache->size));
  if (!engine) return call.fail("load the engine", error);
  if (built && cache->store) cache->store(cache, built->data(), built->size());
  return TWITE_OK;
}
