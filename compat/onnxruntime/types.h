// The types and numbers of ONNX Runtime's C API that this library uses.
// tests/clients/test_header.py holds them to the published header.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum OrtErrorCode {
  ORT_OK = 0,
  ORT_FAIL = 1,
  ORT_INVALID_ARGUMENT = 2,
  ORT_NO_SUCHFILE = 3,
  ORT_INVALID_PROTOBUF = 7,
  ORT_NOT_IMPLEMENTED = 9,
} OrtErrorCode;

typedef enum ONNXType {
  ONNX_TYPE_UNKNOWN = 0,
  ONNX_TYPE_TENSOR = 1,
  ONNX_TYPE_SEQUENCE = 2,
  ONNX_TYPE_MAP = 3,
  ONNX_TYPE_OPTIONAL = 6,
} ONNXType;

// The others are as an ONNX file numbers them; see type_info.c.
typedef enum ONNXTensorElementDataType {
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED = 0,
} ONNXTensorElementDataType;

typedef enum OrtLoggingLevel { ORT_LOGGING_LEVEL_VERBOSE = 0 } OrtLoggingLevel;
typedef enum OrtAllocatorType { OrtInvalidAllocator = -1, OrtDeviceAllocator = 0 } OrtAllocatorType;
typedef enum OrtMemType { OrtMemTypeCPUInput = -2, OrtMemTypeDefault = 0 } OrtMemType;
typedef enum OrtMemoryInfoDeviceType { OrtMemoryInfoDeviceType_CPU = 0 } OrtMemoryInfoDeviceType;

typedef struct OrtArenaCfg OrtArenaCfg;
typedef struct OrtEnv OrtEnv;
typedef struct OrtIoBinding OrtIoBinding;
typedef struct OrtMapTypeInfo OrtMapTypeInfo;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtModelMetadata OrtModelMetadata;
typedef struct OrtOptionalTypeInfo OrtOptionalTypeInfo;
typedef struct OrtPrepackedWeightsContainer OrtPrepackedWeightsContainer;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSequenceTypeInfo OrtSequenceTypeInfo;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtThreadingOptions OrtThreadingOptions;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

typedef void (*OrtLoggingFunction)(void *context, OrtLoggingLevel level, const char *category,
                                   const char *id, const char *place, const char *message);
typedef void (*RunAsyncCallbackFn)(void *context, OrtValue **outputs, size_t count,
                                   OrtStatus *status);

// A program may make its own, and may call the members of ours.
typedef struct OrtAllocator {
  uint32_t version;
  void *(*Alloc)(struct OrtAllocator *self, size_t size);
  void (*Free)(struct OrtAllocator *self, void *memory);
  const OrtMemoryInfo *(*Info)(const struct OrtAllocator *self);
  void *(*Reserve)(struct OrtAllocator *self, size_t size);
  void (*GetStats)(void); // These three may be null, and ours are.
  void (*AllocOnStream)(void);
  void (*Shrink)(void);
} OrtAllocator;

typedef struct OrtApiBase {
  const void *(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} OrtApiBase;
