<abi-corpus version="2.1" soname="libtwite.so.0">
<elf-function-symbols>
<elf-symbol name="twite_list_devices" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_device" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_find_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_find_output" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_find_signature" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_format" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_free" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_graph" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_input_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_isa" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_open" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_open_memory" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_operator" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_output" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_output_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_signature_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_signature_name" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_model_variable_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_input_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_options" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_output" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_output_count" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_output_data" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_node_set_output_dims" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_arena_bytes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_cancel" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_create" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_feed_back" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_free" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_input_data" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_output" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_placement" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_prepare" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_reset" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_resize_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_run" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_select" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_set_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_set_variable" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_step" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_threads" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_variable" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_bytes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_data" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_dim_is_free" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_dims" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_name" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_quantization" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_rank" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_tensor_type" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_type_name" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_version" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
</elf-function-symbols>
<abi-instr address-size="64" path="interface" language="LANG_C11">
<function-decl name="twite_list_devices" mangled-name="twite_list_devices" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_list_devices">
<parameter type-id="type-id-305" />
<parameter type-id="type-id-342" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_model_device" mangled-name="twite_model_device" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_device">
<parameter type-id="type-id-188" />
<return type-id="type-id-307" />
</function-decl>
<function-decl name="twite_session_placement" mangled-name="twite_session_placement" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_placement">
<parameter type-id="type-id-315" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-327" />
<return type-id="type-id-1" />
</function-decl>
<function-decl name="twite_model_graph" mangled-name="twite_model_graph" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_graph">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-166" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_version" mangled-name="twite_version" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_version">
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_model_open" mangled-name="twite_model_open" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_open">
<parameter type-id="type-id-68" />
<parameter type-id="type-id-361" />
<parameter type-id="type-id-368" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_model_open_memory" mangled-name="twite_model_open_memory" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_open_memory">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-361" />
<parameter type-id="type-id-368" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_model_free" mangled-name="twite_model_free" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_free">
<parameter type-id="type-id-367" />
<return type-id="type-id-344" />
</function-decl>
<function-decl name="twite_model_format" mangled-name="twite_model_format" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_format">
<parameter type-id="type-id-188" />
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_model_isa" mangled-name="twite_model_isa" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_isa">
<parameter type-id="type-id-188" />
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_model_variable_count" mangled-name="twite_model_variable_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_variable_count">
<parameter type-id="type-id-188" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_model_signature_count" mangled-name="twite_model_signature_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_signature_count">
<parameter type-id="type-id-188" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_model_operator" mangled-name="twite_model_operator" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_operator">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-56" />
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_model_signature_name" mangled-name="twite_model_signature_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_signature_name">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_model_input_count" mangled-name="twite_model_input_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_input_count">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_model_output_count" mangled-name="twite_model_output_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_output_count">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_model_input" mangled-name="twite_model_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_input">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_model_output" mangled-name="twite_model_output" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_output">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_model_find_signature" mangled-name="twite_model_find_signature" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_find_signature">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-68" />
<parameter type-id="type-id-56" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_model_find_input" mangled-name="twite_model_find_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_find_input">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-68" />
<parameter type-id="type-id-56" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_model_find_output" mangled-name="twite_model_find_output" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_model_find_output">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-68" />
<parameter type-id="type-id-56" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_threads" mangled-name="twite_session_threads" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_threads">
<parameter type-id="type-id-315" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_session_arena_bytes" mangled-name="twite_session_arena_bytes" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_arena_bytes">
<parameter type-id="type-id-315" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_session_step" mangled-name="twite_session_step" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_step">
<parameter type-id="type-id-315" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-373" />
<return type-id="type-id-1" />
</function-decl>
<function-decl name="twite_session_prepare" mangled-name="twite_session_prepare" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_prepare">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_run" mangled-name="twite_session_run" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_run">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_cancel" mangled-name="twite_session_cancel" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_cancel">
<parameter type-id="type-id-46" />
<return type-id="type-id-344" />
</function-decl>
<function-decl name="twite_session_select" mangled-name="twite_session_select" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_select">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_reset" mangled-name="twite_session_reset" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_reset">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_create" mangled-name="twite_session_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_create">
<parameter type-id="type-id-188" />
<parameter type-id="type-id-379" />
<parameter type-id="type-id-380" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_free" mangled-name="twite_session_free" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_free">
<parameter type-id="type-id-46" />
<return type-id="type-id-344" />
</function-decl>
<function-decl name="twite_session_resize_input" mangled-name="twite_session_resize_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_resize_input">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-377" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_input" mangled-name="twite_session_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_input">
<parameter type-id="type-id-315" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_session_output" mangled-name="twite_session_output" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_output">
<parameter type-id="type-id-315" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_session_input_data" mangled-name="twite_session_input_data" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_input_data">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<return type-id="type-id-42" />
</function-decl>
<function-decl name="twite_session_set_input" mangled-name="twite_session_set_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_set_input">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_feed_back" mangled-name="twite_session_feed_back" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_feed_back">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_session_variable" mangled-name="twite_session_variable" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_variable">
<parameter type-id="type-id-315" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_session_set_variable" mangled-name="twite_session_set_variable" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_set_variable">
<parameter type-id="type-id-46" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-377" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_tensor_name" mangled-name="twite_tensor_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_name">
<parameter type-id="type-id-366" />
<return type-id="type-id-68" />
</function-decl>
<function-decl name="twite_tensor_type" mangled-name="twite_tensor_type" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_type">
<parameter type-id="type-id-366" />
<return type-id="type-id-193" />
</function-decl>
<function-decl name="twite_tensor_rank" mangled-name="twite_tensor_rank" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_rank">
<parameter type-id="type-id-366" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_tensor_dims" mangled-name="twite_tensor_dims" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_dims">
<parameter type-id="type-id-366" />
<return type-id="type-id-377" />
</function-decl>
<function-decl name="twite_tensor_bytes" mangled-name="twite_tensor_bytes" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_bytes">
<parameter type-id="type-id-366" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_tensor_data" mangled-name="twite_tensor_data" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_data">
<parameter type-id="type-id-366" />
<return type-id="type-id-42" />
</function-decl>
<function-decl name="twite_tensor_dim_is_free" mangled-name="twite_tensor_dim_is_free" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_dim_is_free">
<parameter type-id="type-id-366" />
<parameter type-id="type-id-37" />
<return type-id="type-id-1" />
</function-decl>
<function-decl name="twite_tensor_quantization" mangled-name="twite_tensor_quantization" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_tensor_quantization">
<parameter type-id="type-id-366" />
<parameter type-id="type-id-381" />
<parameter type-id="type-id-382" />
<parameter type-id="type-id-56" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_node_input_count" mangled-name="twite_node_input_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_input_count">
<parameter type-id="type-id-384" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_node_output_count" mangled-name="twite_node_output_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_output_count">
<parameter type-id="type-id-384" />
<return type-id="type-id-37" />
</function-decl>
<function-decl name="twite_node_input" mangled-name="twite_node_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_input">
<parameter type-id="type-id-384" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_node_output" mangled-name="twite_node_output" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_output">
<parameter type-id="type-id-384" />
<parameter type-id="type-id-37" />
<return type-id="type-id-366" />
</function-decl>
<function-decl name="twite_node_output_data" mangled-name="twite_node_output_data" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_output_data">
<parameter type-id="type-id-369" />
<parameter type-id="type-id-37" />
<return type-id="type-id-42" />
</function-decl>
<function-decl name="twite_node_options" mangled-name="twite_node_options" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_options">
<parameter type-id="type-id-384" />
<parameter type-id="type-id-56" />
<return type-id="type-id-42" />
</function-decl>
<function-decl name="twite_node_set_output_dims" mangled-name="twite_node_set_output_dims" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_node_set_output_dims">
<parameter type-id="type-id-369" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-377" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-decl>
<function-decl name="twite_type_name" mangled-name="twite_type_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_type_name">
<parameter type-id="type-id-193" />
<return type-id="type-id-68" />
</function-decl>
<pointer-type-def type-id="type-id-304" size-in-bits="64" id="type-id-305" />
<pointer-type-def type-id="type-id-341" size-in-bits="64" id="type-id-342" />
<pointer-type-def type-id="type-id-344" size-in-bits="64" id="type-id-42" />
<pointer-type-def type-id="type-id-234" size-in-bits="64" id="type-id-152" />
<typedef-decl name="twite_status" type-id="type-id-22" id="type-id-174" />
<pointer-type-def type-id="type-id-308" size-in-bits="64" id="type-id-188" />
<pointer-type-def type-id="type-id-306" size-in-bits="64" id="type-id-307" />
<pointer-type-def type-id="type-id-314" size-in-bits="64" id="type-id-315" />
<typedef-decl name="size_t" type-id="type-id-4" id="type-id-37" />
<pointer-type-def type-id="type-id-241" size-in-bits="64" id="type-id-327" />
<type-decl name="bool" size-in-bits="8" id="type-id-1" />
<pointer-type-def type-id="type-id-335" size-in-bits="64" id="type-id-166" />
<pointer-type-def type-id="type-id-249" size-in-bits="64" id="type-id-68" />
<pointer-type-def type-id="type-id-360" size-in-bits="64" id="type-id-361" />
<pointer-type-def type-id="type-id-367" size-in-bits="64" id="type-id-368" />
<pointer-type-def type-id="type-id-238" size-in-bits="64" id="type-id-367" />
<type-decl name="void" id="type-id-344" />
<pointer-type-def type-id="type-id-37" size-in-bits="64" id="type-id-56" />
<pointer-type-def type-id="type-id-365" size-in-bits="64" id="type-id-366" />
<pointer-type-def type-id="type-id-372" size-in-bits="64" id="type-id-373" />
<pointer-type-def type-id="type-id-242" size-in-bits="64" id="type-id-46" />
<pointer-type-def type-id="type-id-378" size-in-bits="64" id="type-id-379" />
<pointer-type-def type-id="type-id-46" size-in-bits="64" id="type-id-380" />
<pointer-type-def type-id="type-id-376" size-in-bits="64" id="type-id-377" />
<typedef-decl name="twite_type" type-id="type-id-23" id="type-id-193" />
<pointer-type-def type-id="type-id-132" size-in-bits="64" id="type-id-381" />
<pointer-type-def type-id="type-id-133" size-in-bits="64" id="type-id-382" />
<pointer-type-def type-id="type-id-383" size-in-bits="64" id="type-id-384" />
<pointer-type-def type-id="type-id-356" size-in-bits="64" id="type-id-369" />
<qualified-type-def type-id="type-id-64" const="yes" id="type-id-304" />
<function-type size-in-bits="64" id="type-id-341">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-307" />
<return type-id="type-id-344" />
</function-type>
<typedef-decl name="twite_error" type-id="type-id-173" id="type-id-234" />
<enum-decl name="twite_status" id="type-id-22">
<underlying-type type-id="type-id-20" />
<enumerator name="TWITE_OK" value="0" />
<enumerator name="TWITE_INVALID" value="1" />
<enumerator name="TWITE_UNSUPPORTED" value="2" />
<enumerator name="TWITE_LIMIT" value="3" />
<enumerator name="TWITE_NO_MEMORY" value="4" />
<enumerator name="TWITE_SYSTEM" value="5" />
<enumerator name="TWITE_CANCELLED" value="6" />
</enum-decl>
<qualified-type-def type-id="type-id-238" const="yes" id="type-id-308" />
<qualified-type-def type-id="type-id-67" const="yes" id="type-id-306" />
<qualified-type-def type-id="type-id-242" const="yes" id="type-id-314" />
<type-decl name="unsigned long int" size-in-bits="64" id="type-id-4" />
<typedef-decl name="twite_placement" type-id="type-id-186" id="type-id-241" />
<function-type size-in-bits="64" id="type-id-335">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-313" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<qualified-type-def type-id="type-id-2" const="yes" id="type-id-249" />
<qualified-type-def type-id="type-id-354" const="yes" id="type-id-360" />
<typedef-decl name="twite_model" type-id="type-id-175" id="type-id-238" />
<qualified-type-def type-id="type-id-357" const="yes" id="type-id-365" />
<typedef-decl name="twite_step" type-id="type-id-371" id="type-id-372" />
<typedef-decl name="twite_session" type-id="type-id-187" id="type-id-242" />
<qualified-type-def type-id="type-id-375" const="yes" id="type-id-378" />
<qualified-type-def type-id="type-id-27" const="yes" id="type-id-376" />
<enum-decl name="twite_type" id="type-id-23">
<underlying-type type-id="type-id-20" />
<enumerator name="TWITE_F32" value="1" />
<enumerator name="TWITE_F16" value="2" />
<enumerator name="TWITE_BF16" value="3" />
<enumerator name="TWITE_F64" value="4" />
<enumerator name="TWITE_C64" value="5" />
<enumerator name="TWITE_I4" value="6" />
<enumerator name="TWITE_U4" value="7" />
<enumerator name="TWITE_I8" value="8" />
<enumerator name="TWITE_U8" value="9" />
<enumerator name="TWITE_I16" value="10" />
<enumerator name="TWITE_U16" value="11" />
<enumerator name="TWITE_I32" value="12" />
<enumerator name="TWITE_U32" value="13" />
<enumerator name="TWITE_I64" value="14" />
<enumerator name="TWITE_U64" value="15" />
<enumerator name="TWITE_BOOL" value="16" />
</enum-decl>
<pointer-type-def type-id="type-id-251" size-in-bits="64" id="type-id-132" />
<pointer-type-def type-id="type-id-252" size-in-bits="64" id="type-id-133" />
<qualified-type-def type-id="type-id-356" const="yes" id="type-id-383" />
<typedef-decl name="twite_node" type-id="type-id-355" id="type-id-356" />
<typedef-decl name="twite_delegation" type-id="type-id-168" id="type-id-64" />
<class-decl name="twite_error" size-in-bits="16384" is-struct="yes" visibility="default" id="type-id-173">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="status" type-id="type-id-174" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="32">
<var-decl name="message" type-id="type-id-6" visibility="default" />
</data-member>
</class-decl>
<type-decl name="unnamed-enum-underlying-type-32" is-anonymous="yes" size-in-bits="32" alignment-in-bits="32" id="type-id-20" />
<typedef-decl name="twite_device" type-id="type-id-172" id="type-id-67" />
<class-decl name="twite_placement" size-in-bits="384" is-struct="yes" visibility="default" id="type-id-186">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="op" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="partition" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="reason" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="from_cache" type-id="type-id-1" visibility="default" />
</data-member>
</class-decl>
<pointer-type-def type-id="type-id-312" size-in-bits="64" id="type-id-313" />
<type-decl name="char" size-in-bits="8" id="type-id-2" />
<typedef-decl name="twite_model_options" type-id="type-id-348" id="type-id-354" />
<class-decl name="twite_model" is-struct="yes" visibility="default" id="type-id-175" is-declaration-only="yes">
      </class-decl>
<typedef-decl name="twite_tensor" type-id="type-id-192" id="type-id-357" />
<class-decl name="twite_step" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-371">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="op" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="kernel" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="nodes" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="output" type-id="type-id-366" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="multiplies" type-id="type-id-96" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="nanoseconds" type-id="type-id-96" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="bytes" type-id="type-id-96" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_session" is-struct="yes" visibility="default" id="type-id-187" is-declaration-only="yes">
      </class-decl>
<typedef-decl name="twite_session_options" type-id="type-id-374" id="type-id-375" />
<typedef-decl name="int64_t" type-id="type-id-202" id="type-id-27" />
<qualified-type-def type-id="type-id-25" const="yes" id="type-id-251" />
<qualified-type-def type-id="type-id-207" const="yes" id="type-id-252" />
<class-decl name="twite_node" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-355" />
<class-decl name="twite_delegation" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-168">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="delegate" type-id="type-id-169" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="options" type-id="type-id-170" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="option_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="cache_folder" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="allow_fallback" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="328">
<var-decl name="all_partitions" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="log" type-id="type-id-171" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="log_context" type-id="type-id-42" visibility="default" />
</data-member>
</class-decl>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="16352" id="type-id-6">
<subrange length="2044" type-id="type-id-4" id="type-id-7" />
</array-type-def>
<class-decl name="twite_device" size-in-bits="4096" is-struct="yes" visibility="default" id="type-id-172">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="name" type-id="type-id-10" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="2048">
<var-decl name="kind" type-id="type-id-3" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="2176">
<var-decl name="driver" type-id="type-id-8" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-240" const="yes" id="type-id-312" />
<class-decl name="twite_model_options" size-in-bits="768" is-struct="yes" visibility="default" id="type-id-348">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="allocator" type-id="type-id-349" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="memory_limit" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="isa" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="reference" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="operators" type-id="type-id-350" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="operator_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="delegation" type-id="type-id-351" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="512">
<var-decl name="kept_tensors" type-id="type-id-170" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="kept_tensor_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="640">
<var-decl name="keep_graph" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="704">
<var-decl name="threads" type-id="type-id-37" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_tensor" is-struct="yes" visibility="default" id="type-id-192" is-declaration-only="yes">
      </class-decl>
<typedef-decl name="uint64_t" type-id="type-id-204" id="type-id-96" />
<class-decl name="twite_session_options" size-in-bits="256" is-struct="yes" visibility="default" id="type-id-374">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="threads" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="profile" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="spin_microseconds" type-id="type-id-27" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="__int64_t" type-id="type-id-29" id="type-id-202" />
<type-decl name="float" size-in-bits="32" id="type-id-25" />
<typedef-decl name="int32_t" type-id="type-id-201" id="type-id-207" />
<pointer-type-def type-id="type-id-303" size-in-bits="64" id="type-id-169" />
<pointer-type-def type-id="type-id-250" size-in-bits="64" id="type-id-170" />
<pointer-type-def type-id="type-id-236" size-in-bits="64" id="type-id-171" />
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="2048" id="type-id-10">
<subrange length="256" type-id="type-id-4" id="type-id-11" />
</array-type-def>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="128" id="type-id-3">
<subrange length="16" type-id="type-id-4" id="type-id-5" />
</array-type-def>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="1920" id="type-id-8">
<subrange length="240" type-id="type-id-4" id="type-id-9" />
</array-type-def>
<typedef-decl name="twite_partition" type-id="type-id-184" id="type-id-240" />
<pointer-type-def type-id="type-id-358" size-in-bits="64" id="type-id-349" />
<pointer-type-def type-id="type-id-364" size-in-bits="64" id="type-id-350" />
<pointer-type-def type-id="type-id-359" size-in-bits="64" id="type-id-351" />
<typedef-decl name="__uint64_t" type-id="type-id-4" id="type-id-204" />
<type-decl name="long int" size-in-bits="64" id="type-id-29" />
<typedef-decl name="__int32_t" type-id="type-id-26" id="type-id-201" />
<qualified-type-def type-id="type-id-65" const="yes" id="type-id-303" />
<qualified-type-def type-id="type-id-68" const="yes" id="type-id-250" />
<typedef-decl name="twite_log" type-id="type-id-235" id="type-id-236" />
<class-decl name="twite_partition" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-184">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="operation_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="value_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="input_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="output_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="operations" type-id="type-id-185" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="values" type-id="type-id-182" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="inputs" type-id="type-id-182" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="outputs" type-id="type-id-182" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-61" const="yes" id="type-id-358" />
<qualified-type-def type-id="type-id-363" const="yes" id="type-id-364" />
<qualified-type-def type-id="type-id-168" const="yes" id="type-id-359" />
<type-decl name="int" size-in-bits="32" id="type-id-26" />
<typedef-decl name="twite_delegate" type-id="type-id-159" id="type-id-65" />
<function-type size-in-bits="64" id="type-id-235">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-237" />
<parameter type-id="type-id-68" />
<return type-id="type-id-344" />
</function-type>
<pointer-type-def type-id="type-id-311" size-in-bits="64" id="type-id-185" />
<pointer-type-def type-id="type-id-320" size-in-bits="64" id="type-id-182" />
<typedef-decl name="twite_allocator" type-id="type-id-153" id="type-id-61" />
<pointer-type-def type-id="type-id-362" size-in-bits="64" id="type-id-363" />
<class-decl name="twite_delegate" size-in-bits="960" is-struct="yes" visibility="default" id="type-id-159">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="version" type-id="type-id-122" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="options" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="fixed_shapes" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="264">
<var-decl name="one_at_a_time" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="devices" type-id="type-id-160" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="open" type-id="type-id-161" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="close" type-id="type-id-162" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="512">
<var-decl name="supports" type-id="type-id-163" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="compile" type-id="type-id-164" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="640">
<var-decl name="release" type-id="type-id-162" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="704">
<var-decl name="create" type-id="type-id-165" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="768">
<var-decl name="destroy" type-id="type-id-162" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="832">
<var-decl name="resize" type-id="type-id-166" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="896">
<var-decl name="run" type-id="type-id-167" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="twite_log_level" type-id="type-id-21" id="type-id-237" />
<qualified-type-def type-id="type-id-310" const="yes" id="type-id-311" />
<qualified-type-def type-id="type-id-319" const="yes" id="type-id-320" />
<class-decl name="twite_allocator" size-in-bits="192" is-struct="yes" visibility="default" id="type-id-153">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="allocate" type-id="type-id-154" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="release" type-id="type-id-155" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="context" type-id="type-id-42" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-352" const="yes" id="type-id-362" />
<typedef-decl name="uint32_t" type-id="type-id-203" id="type-id-122" />
<pointer-type-def type-id="type-id-332" size-in-bits="64" id="type-id-160" />
<pointer-type-def type-id="type-id-333" size-in-bits="64" id="type-id-161" />
<pointer-type-def type-id="type-id-340" size-in-bits="64" id="type-id-162" />
<pointer-type-def type-id="type-id-248" size-in-bits="64" id="type-id-163" />
<pointer-type-def type-id="type-id-334" size-in-bits="64" id="type-id-164" />
<pointer-type-def type-id="type-id-337" size-in-bits="64" id="type-id-165" />
<pointer-type-def type-id="type-id-336" size-in-bits="64" id="type-id-167" />
<enum-decl name="twite_log_level" id="type-id-21">
<underlying-type type-id="type-id-20" />
<enumerator name="TWITE_LOG_WARNING" value="1" />
<enumerator name="TWITE_LOG_NOTE" value="2" />
</enum-decl>
<pointer-type-def type-id="type-id-309" size-in-bits="64" id="type-id-310" />
<pointer-type-def type-id="type-id-318" size-in-bits="64" id="type-id-319" />
<pointer-type-def type-id="type-id-345" size-in-bits="64" id="type-id-154" />
<pointer-type-def type-id="type-id-343" size-in-bits="64" id="type-id-155" />
<class-decl name="twite_operator" size-in-bits="384" is-struct="yes" visibility="default" id="type-id-352">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="context" type-id="type-id-42" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="shape" type-id="type-id-353" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="run" type-id="type-id-353" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="shape_reads_data" type-id="type-id-1" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="__uint32_t" type-id="type-id-34" id="type-id-203" />
<function-type size-in-bits="64" id="type-id-332">
<parameter type-id="type-id-317" />
<parameter type-id="type-id-342" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<function-type size-in-bits="64" id="type-id-333">
<parameter type-id="type-id-317" />
<parameter type-id="type-id-119" />
<parameter type-id="type-id-326" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<function-type size-in-bits="64" id="type-id-340">
<parameter type-id="type-id-42" />
<return type-id="type-id-344" />
</function-type>
<function-type size-in-bits="64" id="type-id-248">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-310" />
<parameter type-id="type-id-152" />
<return type-id="type-id-1" />
</function-type>
<function-type size-in-bits="64" id="type-id-334">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-313" />
<parameter type-id="type-id-302" />
<parameter type-id="type-id-119" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<function-type size-in-bits="64" id="type-id-337">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-119" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<function-type size-in-bits="64" id="type-id-336">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-347" />
<parameter type-id="type-id-347" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<qualified-type-def type-id="type-id-239" const="yes" id="type-id-309" />
<qualified-type-def type-id="type-id-243" const="yes" id="type-id-318" />
<function-type size-in-bits="64" id="type-id-345">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<parameter type-id="type-id-37" />
<return type-id="type-id-42" />
</function-type>
<function-type size-in-bits="64" id="type-id-343">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<return type-id="type-id-344" />
</function-type>
<pointer-type-def type-id="type-id-370" size-in-bits="64" id="type-id-353" />
<type-decl name="unsigned int" size-in-bits="32" id="type-id-34" />
<pointer-type-def type-id="type-id-316" size-in-bits="64" id="type-id-317" />
<pointer-type-def type-id="type-id-42" size-in-bits="64" id="type-id-119" />
<pointer-type-def type-id="type-id-67" size-in-bits="64" id="type-id-326" />
<pointer-type-def type-id="type-id-300" size-in-bits="64" id="type-id-302" />
<pointer-type-def type-id="type-id-346" size-in-bits="64" id="type-id-347" />
<typedef-decl name="twite_operation" type-id="type-id-181" id="type-id-239" />
<typedef-decl name="twite_value" type-id="type-id-199" id="type-id-243" />
<function-type size-in-bits="64" id="type-id-370">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-369" />
<parameter type-id="type-id-152" />
<return type-id="type-id-174" />
</function-type>
<qualified-type-def type-id="type-id-66" const="yes" id="type-id-316" />
<qualified-type-def type-id="type-id-233" const="yes" id="type-id-300" />
<qualified-type-def type-id="type-id-42" const="yes" id="type-id-346" />
<class-decl name="twite_operation" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-181">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="op" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="input_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="output_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="attribute_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="inputs" type-id="type-id-182" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="outputs" type-id="type-id-182" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="attributes" type-id="type-id-183" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="low" type-id="type-id-25" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="480">
<var-decl name="high" type-id="type-id-25" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_value" size-in-bits="1472" is-struct="yes" visibility="default" id="type-id-199">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="id" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="kind" type-id="type-id-200" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="160">
<var-decl name="type" type-id="type-id-193" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="type_name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="rank" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="elements" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="bytes" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="dims" type-id="type-id-28" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="960">
<var-decl name="free_dims" type-id="type-id-122" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1024">
<var-decl name="data" type-id="type-id-42" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1088">
<var-decl name="scale_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1152">
<var-decl name="scale_axis" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1216">
<var-decl name="scale_block" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1280">
<var-decl name="scales" type-id="type-id-132" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1344">
<var-decl name="zero_points" type-id="type-id-133" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1408">
<var-decl name="free_rank" type-id="type-id-1" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="twite_setup" type-id="type-id-191" id="type-id-66" />
<typedef-decl name="twite_cache" type-id="type-id-157" id="type-id-233" />
<pointer-type-def type-id="type-id-298" size-in-bits="64" id="type-id-183" />
<typedef-decl name="twite_value_kind" type-id="type-id-24" id="type-id-200" />
<array-type-def dimensions="1" type-id="type-id-27" size-in-bits="512" id="type-id-28">
<subrange length="8" type-id="type-id-4" id="type-id-18" />
</array-type-def>
<class-decl name="twite_setup" size-in-bits="256" is-struct="yes" visibility="default" id="type-id-191">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="options" type-id="type-id-170" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="option_count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="log" type-id="type-id-171" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="log_context" type-id="type-id-42" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_cache" size-in-bits="192" is-struct="yes" visibility="default" id="type-id-157">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="bytes" type-id="type-id-42" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="size" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="store" type-id="type-id-158" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-297" const="yes" id="type-id-298" />
<enum-decl name="twite_value_kind" id="type-id-24">
<underlying-type type-id="type-id-20" />
<enumerator name="TWITE_COMPUTED" value="0" />
<enumerator name="TWITE_FROM_SHAPES" value="1" />
<enumerator name="TWITE_CONSTANT" value="2" />
</enum-decl>
<pointer-type-def type-id="type-id-339" size-in-bits="64" id="type-id-158" />
<pointer-type-def type-id="type-id-296" size-in-bits="64" id="type-id-297" />
<function-type size-in-bits="64" id="type-id-339">
<parameter type-id="type-id-301" />
<parameter type-id="type-id-42" />
<parameter type-id="type-id-37" />
<return type-id="type-id-344" />
</function-type>
<qualified-type-def type-id="type-id-232" const="yes" id="type-id-296" />
<pointer-type-def type-id="type-id-299" size-in-bits="64" id="type-id-301" />
<typedef-decl name="twite_attribute" type-id="type-id-156" id="type-id-232" />
<qualified-type-def type-id="type-id-157" const="yes" id="type-id-299" />
<class-decl name="twite_attribute" size-in-bits="704" is-struct="yes" visibility="default" id="type-id-156">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="name" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="word" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="count" type-id="type-id-37" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="numbers" type-id="type-id-17" visibility="default" />
</data-member>
</class-decl>
<array-type-def dimensions="1" type-id="type-id-16" size-in-bits="512" id="type-id-17">
<subrange length="8" type-id="type-id-4" id="type-id-18" />
</array-type-def>
<type-decl name="double" size-in-bits="64" id="type-id-16" />
</abi-instr>
</abi-corpus>
