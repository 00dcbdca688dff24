// A program that knows only ONNX Runtime's published C++ API. It takes the plainest form of the
// twite command's arguments, so that the same cases can be run through it:
//
//     run_onnxruntime run MODEL --out-dir DIR [-i FILE.npy]...
//
// It runs the model from its path, then from several threads at once, and then through a binding to
// the caller's outputs. Each must give the bytes of the first.
#include <onnxruntime_cxx_api.h>

extern "C" {
#include "driver.h"
}

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <thread>

namespace {

constexpr int FIRST_INPUT = 6;
using values = std::vector<Ort::Value>;

std::vector<const char *> pointers(const std::vector<std::string> &names) {
  std::vector<const char *> result(names.size());
  std::transform(names.begin(), names.end(), result.begin(), [](auto &n) { return n.c_str(); });
  return result;
}

Ort::Value new_tensor(const int64_t *dims, size_t rank, ONNXTensorElementDataType type) {
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), dims, rank, type);
}

Ort::Value read_input(const char *path, const Ort::TypeInfo &info) {
  if (info.GetONNXType() == ONNX_TYPE_OPTIONAL)
    return read_input(path, info.GetOptionalTypeInfo().GetOptionalElementType());
  need(info.GetONNXType() == ONNX_TYPE_TENSOR, "read an input that is not a tensor");
  extents shape;
  FILE *file = open_npy(path, &shape);
  Ort::Value tensor =
      new_tensor(shape.dims, shape.rank, info.GetTensorTypeAndShapeInfo().GetElementType());
  read_data(file, tensor.GetTensorMutableRawData(), tensor.GetTensorSizeInBytes());
  return tensor;
}

void write_output(const char *folder, size_t index, const Ort::Value &tensor) {
  static const char *const types[32] = {nullptr, "f4", "u1", "i1", "u2", "i2", "i4", "i8",
                                        nullptr, "b1", "f2", "f8", "u4", "u8", "c8"};
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const std::vector<int64_t> dims = info.GetShape();
  extents shape = {static_cast<int>(dims.size())};
  std::copy(dims.begin(), dims.end(), shape.dims);
  const size_t bytes = tensor.GetTensorSizeInBytes();
  write_npy(folder, index, types[info.GetElementType()], &shape,
            bytes ? tensor.GetTensorRawData() : "", bytes);
}

bool is_same(const Ort::Value &a, const Ort::Value &b) {
  const size_t bytes = a.GetTensorSizeInBytes();
  return a.GetTensorTypeAndShapeInfo().GetShape() == b.GetTensorTypeAndShapeInfo().GetShape() &&
         (!bytes || std::memcmp(a.GetTensorRawData(), b.GetTensorRawData(), bytes) == 0);
}

void need_same(const values &a, const values &b) {
  need(std::equal(a.begin(), a.end(), b.begin(), b.end(), is_same), "get the same results again");
}

void run(const char *model, const char *folder, char **files, size_t file_count) {
  const Ort::Env env(ORT_LOGGING_LEVEL_WARNING, "cases");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL).DisableMemPattern();
  Ort::Session session(env, std::filesystem::u8path(model).c_str(), options);

  // Further inputs override initialisers.
  std::vector<std::string> input_names = session.GetInputNames();
  const size_t own = input_names.size();
  need(own <= file_count, "match the inputs");
  for (size_t i = 0; own + i < file_count; i++)
    input_names.emplace_back(
        session.GetOverridableInitializerNameAllocated(i, Ort::AllocatorWithDefaultOptions())
            .get());
  values inputs;
  for (size_t i = 0; i < file_count; i++)
    inputs.push_back(
        read_input(files[2 * i], i < own ? session.GetInputTypeInfo(i)
                                         : session.GetOverridableInitializerTypeInfo(i - own)));

  const std::vector<std::string> output_names = session.GetOutputNames();
  const std::vector<const char *> in = pointers(input_names), out = pointers(output_names);
  const Ort::RunOptions run_options;
  const auto once = [&] {
    return session.Run(run_options, in.data(), inputs.data(), in.size(), out.data(), out.size());
  };
  const values outputs = once();
  for (size_t i = 0; i < outputs.size(); i++) write_output(folder, i, outputs[i]);

  std::thread other([&] { need_same(once(), outputs); });
  need_same(once(), outputs);
  other.join();

  Ort::IoBinding binding(session);
  for (size_t i = 0; i < in.size(); i++) binding.BindInput(in[i], inputs[i]);
  for (size_t i = 0; i < out.size(); i++) {
    const auto info = outputs[i].GetTensorTypeAndShapeInfo();
    const std::vector<int64_t> dims = info.GetShape();
    binding.BindOutput(out[i], new_tensor(dims.data(), dims.size(), info.GetElementType()));
  }
  session.Run(run_options, binding);
  need(binding.GetOutputNames() == output_names, "get the bound names");
  need_same(binding.GetOutputValues(), outputs);
}

} // namespace

int main(int count, char **arguments) {
  need(count >= FIRST_INPUT - 1, "understand the arguments");
  try {
    run(arguments[2], arguments[4], arguments + FIRST_INPUT, (count - FIRST_INPUT + 1) / 2);
  } catch (const std::exception &failure) {
    (void)fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
  return 0;
}
