"""Where ONNX Runtime defines its session and values, and some programs take them from."""

from ... import _stand_in
from .. import _ABSENT, InferenceSession, IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]

Session = InferenceSession
globals().update(
    _ABSENT
    | _stand_in.absent(
        "onnxruntime.capi",
        """check_and_normalize_provider_args get_ort_device_type get_vendor_id_for_device_type
        make_get_initializer_location_func_wrapper""",
    )
)
