"""Stands in for ONNX Runtime's extension module, from which programs take the exceptions."""

from ... import _stand_in
from .. import *  # noqa: F403
from .. import _ABSENT
from .._errors import *  # noqa: F403

globals().update(
    _ABSENT
    | _stand_in.absent(
        "onnxruntime.capi",
        """ArenaExtendStrategy OrtCompiledModelCompatibility OrtDeviceEpIncompatibilityReason
        OrtValueVector SessionObjectInitializer SparseBlockSparseView SparseCooView SparseCsrView
        get_all_operator_schema get_all_opkernel_def get_compatibility_info_from_model
        get_compatibility_info_from_model_bytes get_default_session_options
        get_hardware_device_ep_incompatibility_details get_hardware_devices
        get_model_compatibility_for_ep_devices get_registered_ep_kernel_defs
        get_session_initializer kNextPowerOfTwo kSameAsRequested opkernel
        pack_fp4_weights_for_cuda_moe_gemm quantize_matmul_2bits quantize_matmul_4bits
        quantize_matmul_8bits quantize_matmul_bnb4 quantize_qdq_matmul_2bits
        quantize_qdq_matmul_4bits schemadef""",
    )
)
