# Intel's NPUs, GPUs and CPUs. OpenVINO is loaded at run time, so the build needs nothing of it.
twite_add_delegate(openvino)
target_link_libraries(twite_delegate_openvino PRIVATE delegate_common twite_export)
