<abi-corpus version="2.1" soname="libtwite_tflite.so.0">
<elf-function-symbols>
<elf-symbol name="TfLiteExtensionApisVersion" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterAllocateTensors" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterCancel" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterCreate" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterDelete" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetInputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetInputTensorCount" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetInputTensorIndex" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetOutputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetOutputTensorCount" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetOutputTensorIndex" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetSignatureCount" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetSignatureKey" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetSignatureRunner" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterGetTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterInputTensorIndices" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterInvoke" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsAddDelegate" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsAddOperator" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsCopy" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsCreate" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsDelete" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsEnableCancellation" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsSetErrorReporter" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOptionsSetNumThreads" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterOutputTensorIndices" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterResetVariableTensors" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteInterpreterResizeInputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteModelCreate" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteModelCreateFromFile" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteModelCreateFromFileWithErrorReporter" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteModelCreateWithErrorReporter" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteModelDelete" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSchemaVersion" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerAllocateTensors" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerCancel" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerDelete" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetInputCount" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetInputName" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetInputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetOutputCount" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetOutputName" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerGetOutputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerInvoke" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteSignatureRunnerResizeInputTensor" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorByteSize" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorCopyFromBuffer" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorCopyToBuffer" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorData" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorDim" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorName" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorNumDims" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorQuantizationParams" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteTensorType" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="TfLiteVersion" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
</elf-function-symbols>
<abi-instr address-size="64" path="interface" language="LANG_C11">
<function-decl name="TfLiteInterpreterCreate" mangled-name="TfLiteInterpreterCreate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterCreate">
<parameter type-id="type-id-86" />
<parameter type-id="type-id-84" />
<return type-id="type-id-49" />
</function-decl>
<function-decl name="TfLiteInterpreterDelete" mangled-name="TfLiteInterpreterDelete" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterDelete">
<parameter type-id="type-id-49" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterGetInputTensorCount" mangled-name="TfLiteInterpreterGetInputTensorCount" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetInputTensorCount">
<parameter type-id="type-id-82" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteInterpreterGetOutputTensorCount" mangled-name="TfLiteInterpreterGetOutputTensorCount" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetOutputTensorCount">
<parameter type-id="type-id-82" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteInterpreterInputTensorIndices" mangled-name="TfLiteInterpreterInputTensorIndices" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterInputTensorIndices">
<parameter type-id="type-id-82" />
<return type-id="type-id-91" />
</function-decl>
<function-decl name="TfLiteInterpreterOutputTensorIndices" mangled-name="TfLiteInterpreterOutputTensorIndices" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOutputTensorIndices">
<parameter type-id="type-id-82" />
<return type-id="type-id-91" />
</function-decl>
<function-decl name="TfLiteInterpreterGetInputTensorIndex" mangled-name="TfLiteInterpreterGetInputTensorIndex" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetInputTensorIndex">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-28" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteInterpreterGetOutputTensorIndex" mangled-name="TfLiteInterpreterGetOutputTensorIndex" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetOutputTensorIndex">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-28" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteInterpreterGetTensor" mangled-name="TfLiteInterpreterGetTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetTensor">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-13" />
<return type-id="type-id-50" />
</function-decl>
<function-decl name="TfLiteInterpreterGetInputTensor" mangled-name="TfLiteInterpreterGetInputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetInputTensor">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-28" />
<return type-id="type-id-50" />
</function-decl>
<function-decl name="TfLiteInterpreterGetOutputTensor" mangled-name="TfLiteInterpreterGetOutputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetOutputTensor">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-28" />
<return type-id="type-id-88" />
</function-decl>
<function-decl name="TfLiteInterpreterResizeInputTensor" mangled-name="TfLiteInterpreterResizeInputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterResizeInputTensor">
<parameter type-id="type-id-49" />
<parameter type-id="type-id-28" />
<parameter type-id="type-id-91" />
<parameter type-id="type-id-28" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteInterpreterAllocateTensors" mangled-name="TfLiteInterpreterAllocateTensors" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterAllocateTensors">
<parameter type-id="type-id-49" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteInterpreterInvoke" mangled-name="TfLiteInterpreterInvoke" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterInvoke">
<parameter type-id="type-id-49" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteInterpreterCancel" mangled-name="TfLiteInterpreterCancel" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterCancel">
<parameter type-id="type-id-82" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteInterpreterResetVariableTensors" mangled-name="TfLiteInterpreterResetVariableTensors" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterResetVariableTensors">
<parameter type-id="type-id-49" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteVersion" mangled-name="TfLiteVersion" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteVersion">
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteExtensionApisVersion" mangled-name="TfLiteExtensionApisVersion" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteExtensionApisVersion">
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteSchemaVersion" mangled-name="TfLiteSchemaVersion" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSchemaVersion">
<return type-id="type-id-13" />
</function-decl>
<function-decl name="TfLiteModelCreateWithErrorReporter" mangled-name="TfLiteModelCreateWithErrorReporter" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteModelCreateWithErrorReporter">
<parameter type-id="type-id-36" />
<parameter type-id="type-id-41" />
<parameter type-id="type-id-46" />
<parameter type-id="type-id-36" />
<return type-id="type-id-20" />
</function-decl>
<function-decl name="TfLiteModelCreateFromFileWithErrorReporter" mangled-name="TfLiteModelCreateFromFileWithErrorReporter" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteModelCreateFromFileWithErrorReporter">
<parameter type-id="type-id-30" />
<parameter type-id="type-id-46" />
<parameter type-id="type-id-36" />
<return type-id="type-id-20" />
</function-decl>
<function-decl name="TfLiteModelCreate" mangled-name="TfLiteModelCreate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteModelCreate">
<parameter type-id="type-id-36" />
<parameter type-id="type-id-41" />
<return type-id="type-id-20" />
</function-decl>
<function-decl name="TfLiteModelCreateFromFile" mangled-name="TfLiteModelCreateFromFile" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteModelCreateFromFile">
<parameter type-id="type-id-30" />
<return type-id="type-id-20" />
</function-decl>
<function-decl name="TfLiteModelDelete" mangled-name="TfLiteModelDelete" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteModelDelete">
<parameter type-id="type-id-20" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsCreate" mangled-name="TfLiteInterpreterOptionsCreate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsCreate">
<return type-id="type-id-99" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsCopy" mangled-name="TfLiteInterpreterOptionsCopy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsCopy">
<parameter type-id="type-id-84" />
<return type-id="type-id-99" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsDelete" mangled-name="TfLiteInterpreterOptionsDelete" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsDelete">
<parameter type-id="type-id-99" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsSetNumThreads" mangled-name="TfLiteInterpreterOptionsSetNumThreads" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsSetNumThreads">
<parameter type-id="type-id-99" />
<parameter type-id="type-id-28" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsAddDelegate" mangled-name="TfLiteInterpreterOptionsAddDelegate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsAddDelegate">
<parameter type-id="type-id-99" />
<parameter type-id="type-id-42" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsAddOperator" mangled-name="TfLiteInterpreterOptionsAddOperator" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsAddOperator">
<parameter type-id="type-id-99" />
<parameter type-id="type-id-100" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsSetErrorReporter" mangled-name="TfLiteInterpreterOptionsSetErrorReporter" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsSetErrorReporter">
<parameter type-id="type-id-99" />
<parameter type-id="type-id-46" />
<parameter type-id="type-id-36" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteInterpreterOptionsEnableCancellation" mangled-name="TfLiteInterpreterOptionsEnableCancellation" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterOptionsEnableCancellation">
<parameter type-id="type-id-99" />
<parameter type-id="type-id-1" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteInterpreterGetSignatureCount" mangled-name="TfLiteInterpreterGetSignatureCount" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetSignatureCount">
<parameter type-id="type-id-82" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteInterpreterGetSignatureKey" mangled-name="TfLiteInterpreterGetSignatureKey" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetSignatureKey">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-28" />
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteInterpreterGetSignatureRunner" mangled-name="TfLiteInterpreterGetSignatureRunner" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteInterpreterGetSignatureRunner">
<parameter type-id="type-id-82" />
<parameter type-id="type-id-30" />
<return type-id="type-id-109" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerDelete" mangled-name="TfLiteSignatureRunnerDelete" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerDelete">
<parameter type-id="type-id-109" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetInputCount" mangled-name="TfLiteSignatureRunnerGetInputCount" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetInputCount">
<parameter type-id="type-id-111" />
<return type-id="type-id-41" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetOutputCount" mangled-name="TfLiteSignatureRunnerGetOutputCount" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetOutputCount">
<parameter type-id="type-id-111" />
<return type-id="type-id-41" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetInputName" mangled-name="TfLiteSignatureRunnerGetInputName" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetInputName">
<parameter type-id="type-id-111" />
<parameter type-id="type-id-28" />
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetOutputName" mangled-name="TfLiteSignatureRunnerGetOutputName" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetOutputName">
<parameter type-id="type-id-111" />
<parameter type-id="type-id-28" />
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetInputTensor" mangled-name="TfLiteSignatureRunnerGetInputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetInputTensor">
<parameter type-id="type-id-109" />
<parameter type-id="type-id-30" />
<return type-id="type-id-50" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerGetOutputTensor" mangled-name="TfLiteSignatureRunnerGetOutputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerGetOutputTensor">
<parameter type-id="type-id-111" />
<parameter type-id="type-id-30" />
<return type-id="type-id-88" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerResizeInputTensor" mangled-name="TfLiteSignatureRunnerResizeInputTensor" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerResizeInputTensor">
<parameter type-id="type-id-109" />
<parameter type-id="type-id-30" />
<parameter type-id="type-id-91" />
<parameter type-id="type-id-28" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerAllocateTensors" mangled-name="TfLiteSignatureRunnerAllocateTensors" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerAllocateTensors">
<parameter type-id="type-id-109" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerInvoke" mangled-name="TfLiteSignatureRunnerInvoke" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerInvoke">
<parameter type-id="type-id-109" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteSignatureRunnerCancel" mangled-name="TfLiteSignatureRunnerCancel" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteSignatureRunnerCancel">
<parameter type-id="type-id-109" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteTensorType" mangled-name="TfLiteTensorType" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorType">
<parameter type-id="type-id-88" />
<return type-id="type-id-10" />
</function-decl>
<function-decl name="TfLiteTensorNumDims" mangled-name="TfLiteTensorNumDims" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorNumDims">
<parameter type-id="type-id-88" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteTensorByteSize" mangled-name="TfLiteTensorByteSize" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorByteSize">
<parameter type-id="type-id-88" />
<return type-id="type-id-41" />
</function-decl>
<function-decl name="TfLiteTensorData" mangled-name="TfLiteTensorData" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorData">
<parameter type-id="type-id-88" />
<return type-id="type-id-36" />
</function-decl>
<function-decl name="TfLiteTensorName" mangled-name="TfLiteTensorName" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorName">
<parameter type-id="type-id-88" />
<return type-id="type-id-30" />
</function-decl>
<function-decl name="TfLiteTensorDim" mangled-name="TfLiteTensorDim" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorDim">
<parameter type-id="type-id-88" />
<parameter type-id="type-id-28" />
<return type-id="type-id-28" />
</function-decl>
<function-decl name="TfLiteTensorQuantizationParams" mangled-name="TfLiteTensorQuantizationParams" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorQuantizationParams">
<parameter type-id="type-id-88" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="TfLiteTensorCopyFromBuffer" mangled-name="TfLiteTensorCopyFromBuffer" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorCopyFromBuffer">
<parameter type-id="type-id-50" />
<parameter type-id="type-id-36" />
<parameter type-id="type-id-41" />
<return type-id="type-id-8" />
</function-decl>
<function-decl name="TfLiteTensorCopyToBuffer" mangled-name="TfLiteTensorCopyToBuffer" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="TfLiteTensorCopyToBuffer">
<parameter type-id="type-id-88" />
<parameter type-id="type-id-36" />
<parameter type-id="type-id-41" />
<return type-id="type-id-8" />
</function-decl>
<pointer-type-def type-id="type-id-85" size-in-bits="64" id="type-id-86" />
<pointer-type-def type-id="type-id-83" size-in-bits="64" id="type-id-84" />
<pointer-type-def type-id="type-id-67" size-in-bits="64" id="type-id-49" />
<type-decl name="void" id="type-id-95" />
<pointer-type-def type-id="type-id-81" size-in-bits="64" id="type-id-82" />
<typedef-decl name="int32_t" type-id="type-id-70" id="type-id-28" />
<pointer-type-def type-id="type-id-90" size-in-bits="64" id="type-id-91" />
<type-decl name="int" size-in-bits="32" id="type-id-13" />
<pointer-type-def type-id="type-id-69" size-in-bits="64" id="type-id-50" />
<pointer-type-def type-id="type-id-87" size-in-bits="64" id="type-id-88" />
<typedef-decl name="TfLiteStatus" type-id="type-id-9" id="type-id-8" />
<pointer-type-def type-id="type-id-89" size-in-bits="64" id="type-id-30" />
<pointer-type-def type-id="type-id-95" size-in-bits="64" id="type-id-36" />
<typedef-decl name="size_t" type-id="type-id-15" id="type-id-41" />
<pointer-type-def type-id="type-id-73" size-in-bits="64" id="type-id-46" />
<pointer-type-def type-id="type-id-68" size-in-bits="64" id="type-id-20" />
<pointer-type-def type-id="type-id-21" size-in-bits="64" id="type-id-99" />
<pointer-type-def type-id="type-id-66" size-in-bits="64" id="type-id-42" />
<pointer-type-def type-id="type-id-98" size-in-bits="64" id="type-id-100" />
<type-decl name="bool" size-in-bits="8" id="type-id-1" />
<pointer-type-def type-id="type-id-107" size-in-bits="64" id="type-id-109" />
<pointer-type-def type-id="type-id-110" size-in-bits="64" id="type-id-111" />
<typedef-decl name="TfLiteType" type-id="type-id-11" id="type-id-10" />
<typedef-decl name="TfLiteQuantizationParams" type-id="type-id-38" id="type-id-37" />
<qualified-type-def type-id="type-id-68" const="yes" id="type-id-85" />
<qualified-type-def type-id="type-id-21" const="yes" id="type-id-83" />
<typedef-decl name="TfLiteInterpreter" type-id="type-id-19" id="type-id-67" />
<qualified-type-def type-id="type-id-67" const="yes" id="type-id-81" />
<typedef-decl name="__int32_t" type-id="type-id-13" id="type-id-70" />
<qualified-type-def type-id="type-id-13" const="yes" id="type-id-90" />
<typedef-decl name="TfLiteTensor" type-id="type-id-39" id="type-id-69" />
<qualified-type-def type-id="type-id-69" const="yes" id="type-id-87" />
<enum-decl name="TfLiteStatus" naming-typedef-id="type-id-8" id="type-id-9">
<underlying-type type-id="type-id-5" />
<enumerator name="kTfLiteOk" value="0" />
<enumerator name="kTfLiteError" value="1" />
<enumerator name="kTfLiteCancelled" value="8" />
</enum-decl>
<qualified-type-def type-id="type-id-2" const="yes" id="type-id-89" />
<type-decl name="unsigned long int" size-in-bits="64" id="type-id-15" />
<typedef-decl name="tflite_reporter" type-id="type-id-72" id="type-id-73" />
<typedef-decl name="TfLiteModel" type-id="type-id-31" id="type-id-68" />
<typedef-decl name="TfLiteInterpreterOptions" type-id="type-id-27" id="type-id-21" />
<typedef-decl name="TfLiteDelegate" type-id="type-id-65" id="type-id-66" />
<typedef-decl name="TfLiteOperator" type-id="type-id-97" id="type-id-98" />
<typedef-decl name="TfLiteSignatureRunner" type-id="type-id-102" id="type-id-107" />
<qualified-type-def type-id="type-id-107" const="yes" id="type-id-110" />
<enum-decl name="TfLiteType" naming-typedef-id="type-id-10" id="type-id-11">
<underlying-type type-id="type-id-5" />
<enumerator name="kTfLiteNoType" value="0" />
<enumerator name="kTfLiteFloat32" value="1" />
<enumerator name="kTfLiteInt32" value="2" />
<enumerator name="kTfLiteUInt8" value="3" />
<enumerator name="kTfLiteInt64" value="4" />
<enumerator name="kTfLiteString" value="5" />
<enumerator name="kTfLiteBool" value="6" />
<enumerator name="kTfLiteInt16" value="7" />
<enumerator name="kTfLiteComplex64" value="8" />
<enumerator name="kTfLiteInt8" value="9" />
<enumerator name="kTfLiteFloat16" value="10" />
<enumerator name="kTfLiteFloat64" value="11" />
<enumerator name="kTfLiteComplex128" value="12" />
<enumerator name="kTfLiteUInt64" value="13" />
<enumerator name="kTfLiteResource" value="14" />
<enumerator name="kTfLiteVariant" value="15" />
<enumerator name="kTfLiteUInt32" value="16" />
<enumerator name="kTfLiteUInt16" value="17" />
<enumerator name="kTfLiteInt4" value="18" />
<enumerator name="kTfLiteBFloat16" value="19" />
<enumerator name="kTfLiteInt2" value="20" />
<enumerator name="kTfLiteUInt4" value="21" />
</enum-decl>
<class-decl name="TfLiteQuantizationParams" size-in-bits="64" is-struct="yes" naming-typedef-id="type-id-37" visibility="default" id="type-id-38">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="scale" type-id="type-id-12" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="32">
<var-decl name="zero_point" type-id="type-id-28" visibility="default" />
</data-member>
</class-decl>
<class-decl name="TfLiteInterpreter" is-struct="yes" visibility="default" id="type-id-19" is-declaration-only="yes">
      </class-decl>
<class-decl name="TfLiteTensor" size-in-bits="896" is-struct="yes" visibility="default" id="type-id-39">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="type" type-id="type-id-10" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="data" type-id="type-id-36" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="dims" type-id="type-id-40" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="params" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="allocation_type" type-id="type-id-3" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="bytes" type-id="type-id-41" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="allocation" type-id="type-id-36" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="name" type-id="type-id-30" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="512">
<var-decl name="delegate" type-id="type-id-42" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="buffer_handle" type-id="type-id-13" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="608">
<var-decl name="data_is_stale" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="616">
<var-decl name="is_variable" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="640">
<var-decl name="quantization" type-id="type-id-34" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="768">
<var-decl name="sparsity" type-id="type-id-36" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="832">
<var-decl name="dims_signature" type-id="type-id-40" visibility="default" />
</data-member>
</class-decl>
<type-decl name="unnamed-enum-underlying-type-32" is-anonymous="yes" size-in-bits="32" alignment-in-bits="32" id="type-id-5" />
<type-decl name="char" size-in-bits="8" id="type-id-2" />
<function-type size-in-bits="64" id="type-id-72">
<parameter type-id="type-id-36" />
<parameter type-id="type-id-30" />
<parameter type-id="type-id-80" />
<return type-id="type-id-95" />
</function-type>
<class-decl name="TfLiteModel" is-struct="yes" visibility="default" id="type-id-31" is-declaration-only="yes">
      </class-decl>
<class-decl name="TfLiteInterpreterOptions" is-struct="yes" visibility="default" id="type-id-27" is-declaration-only="yes">
      </class-decl>
<class-decl name="TfLiteDelegate" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-65" />
<class-decl name="TfLiteOperator" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-97" />
<class-decl name="TfLiteSignatureRunner" is-struct="yes" visibility="default" id="type-id-102" is-declaration-only="yes">
      </class-decl>
<type-decl name="float" size-in-bits="32" id="type-id-12" />
<pointer-type-def type-id="type-id-17" size-in-bits="64" id="type-id-40" />
<typedef-decl name="TfLiteAllocationType" type-id="type-id-4" id="type-id-3" />
<typedef-decl name="TfLiteQuantization" type-id="type-id-35" id="type-id-34" />
<pointer-type-def type-id="type-id-43" size-in-bits="64" id="type-id-80" />
<typedef-decl name="TfLiteIntArray" type-id="type-id-18" id="type-id-17" />
<enum-decl name="TfLiteAllocationType" naming-typedef-id="type-id-3" id="type-id-4">
<underlying-type type-id="type-id-5" />
<enumerator name="kTfLiteMemNone" value="0" />
<enumerator name="kTfLiteMmapRo" value="1" />
<enumerator name="kTfLiteArenaRw" value="2" />
</enum-decl>
<class-decl name="TfLiteQuantization" size-in-bits="128" is-struct="yes" naming-typedef-id="type-id-34" visibility="default" id="type-id-35">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="type" type-id="type-id-6" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="params" type-id="type-id-36" visibility="default" />
</data-member>
</class-decl>
<class-decl name="__va_list_tag" is-struct="yes" visibility="default" id="type-id-43" is-declaration-only="yes">
      </class-decl>
<class-decl name="TfLiteIntArray" size-in-bits="32" is-struct="yes" naming-typedef-id="type-id-17" visibility="default" id="type-id-18">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-13" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="32">
<var-decl name="data" type-id="type-id-14" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="TfLiteQuantizationType" type-id="type-id-7" id="type-id-6" />
<array-type-def dimensions="1" type-id="type-id-13" size-in-bits="infinite" id="type-id-14">
<subrange length="infinite" type-id="type-id-15" id="type-id-16" />
</array-type-def>
<enum-decl name="TfLiteQuantizationType" naming-typedef-id="type-id-6" id="type-id-7">
<underlying-type type-id="type-id-5" />
<enumerator name="kTfLiteNoQuantization" value="0" />
<enumerator name="kTfLiteAffineQuantization" value="1" />
</enum-decl>
</abi-instr>
</abi-corpus>
