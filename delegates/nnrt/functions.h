// The functions of NNRt that are used here, all of API level 11, as X(result, name, parameters).
#pragma once

// clang-format off
#define NNRT_FUNCTIONS(X) \
  X(OH_NN_ReturnCode, OH_NNDevice_GetAllDevicesID, (const size_t **, uint32_t *)) \
  X(OH_NN_ReturnCode, OH_NNDevice_GetName, (size_t, const char **)) \
  X(OH_NN_ReturnCode, OH_NNDevice_GetType, (size_t, OH_NN_DeviceType *)) \
  X(NN_TensorDesc *, OH_NNTensorDesc_Create, (void)) \
  X(OH_NN_ReturnCode, OH_NNTensorDesc_SetDataType, (NN_TensorDesc *, OH_NN_DataType)) \
  X(OH_NN_ReturnCode, OH_NNTensorDesc_SetShape, (NN_TensorDesc *, const int32_t *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNTensorDesc_SetFormat, (NN_TensorDesc *, OH_NN_Format)) \
  X(OH_NN_ReturnCode, OH_NNTensorDesc_Destroy, (NN_TensorDesc **)) \
  X(NN_QuantParam *, OH_NNQuantParam_Create, (void)) \
  X(OH_NN_ReturnCode, OH_NNQuantParam_SetScales, (NN_QuantParam *, const double *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNQuantParam_SetZeroPoints, (NN_QuantParam *, const int32_t *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNQuantParam_SetNumBits, (NN_QuantParam *, const uint32_t *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNQuantParam_Destroy, (NN_QuantParam **)) \
  X(OH_NNModel *, OH_NNModel_Construct, (void)) \
  X(OH_NN_ReturnCode, OH_NNModel_AddTensorToModel, (OH_NNModel *, const NN_TensorDesc *)) \
  X(OH_NN_ReturnCode, OH_NNModel_SetTensorData, (OH_NNModel *, uint32_t, const void *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNModel_SetTensorQuantParams, (OH_NNModel *, uint32_t, NN_QuantParam *)) \
  X(OH_NN_ReturnCode, OH_NNModel_SetTensorType, (OH_NNModel *, uint32_t, OH_NN_TensorType)) \
  X(OH_NN_ReturnCode, OH_NNModel_AddOperation, (OH_NNModel *, OH_NN_OperationType, \
    const OH_NN_UInt32Array *, const OH_NN_UInt32Array *, const OH_NN_UInt32Array *)) \
  X(OH_NN_ReturnCode, OH_NNModel_SpecifyInputsAndOutputs, (OH_NNModel *, \
    const OH_NN_UInt32Array *, const OH_NN_UInt32Array *)) \
  X(OH_NN_ReturnCode, OH_NNModel_Finish, (OH_NNModel *)) \
  X(OH_NN_ReturnCode, OH_NNModel_GetAvailableOperations, (OH_NNModel *, size_t, const bool **, \
    uint32_t *)) \
  X(void, OH_NNModel_Destroy, (OH_NNModel **)) \
  X(OH_NNCompilation *, OH_NNCompilation_Construct, (const OH_NNModel *)) \
  X(OH_NNCompilation *, OH_NNCompilation_ConstructForCache, (void)) \
  X(OH_NN_ReturnCode, OH_NNCompilation_SetDevice, (OH_NNCompilation *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNCompilation_SetCache, (OH_NNCompilation *, const char *, uint32_t)) \
  X(OH_NN_ReturnCode, OH_NNCompilation_SetPerformanceMode, (OH_NNCompilation *, \
    OH_NN_PerformanceMode)) \
  X(OH_NN_ReturnCode, OH_NNCompilation_EnableFloat16, (OH_NNCompilation *, bool)) \
  X(OH_NN_ReturnCode, OH_NNCompilation_Build, (OH_NNCompilation *)) \
  X(void, OH_NNCompilation_Destroy, (OH_NNCompilation **)) \
  X(OH_NNExecutor *, OH_NNExecutor_Construct, (OH_NNCompilation *)) \
  X(NN_TensorDesc *, OH_NNExecutor_CreateInputTensorDesc, (const OH_NNExecutor *, size_t)) \
  X(NN_TensorDesc *, OH_NNExecutor_CreateOutputTensorDesc, (const OH_NNExecutor *, size_t)) \
  X(OH_NN_ReturnCode, OH_NNExecutor_RunSync, (OH_NNExecutor *, NN_Tensor **, size_t, NN_Tensor **, \
    size_t)) \
  X(void, OH_NNExecutor_Destroy, (OH_NNExecutor **)) \
  X(NN_Tensor *, OH_NNTensor_Create, (size_t, NN_TensorDesc *)) \
  X(void *, OH_NNTensor_GetDataBuffer, (const NN_Tensor *)) \
  X(OH_NN_ReturnCode, OH_NNTensor_GetSize, (const NN_Tensor *, size_t *)) \
  X(OH_NN_ReturnCode, OH_NNTensor_Destroy, (NN_Tensor **))
// clang-format on
