<abi-corpus version="2.1">
<elf-function-symbols>
<elf-symbol name="twite_find_delegate" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_is_package" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_list_delegates" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_free" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_has_ports" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_input" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_model" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_open" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_package_output" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_pipeline_create" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_pipeline_free" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_pipeline_run" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_pipeline_session" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
<elf-symbol name="twite_session_set_picture" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
</elf-function-symbols>
<abi-instr address-size="64" path="interface" language="LANG_C11">
<function-decl name="twite_session_set_picture" mangled-name="twite_session_set_picture" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_session_set_picture">
<parameter type-id="type-id-42" />
<parameter type-id="type-id-17" />
<parameter type-id="type-id-38" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-decl>
<function-decl name="twite_package_open" mangled-name="twite_package_open" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_open">
<parameter type-id="type-id-22" />
<parameter type-id="type-id-87" />
<parameter type-id="type-id-97" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-decl>
<function-decl name="twite_package_free" mangled-name="twite_package_free" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_free">
<parameter type-id="type-id-96" />
<return type-id="type-id-43" />
</function-decl>
<function-decl name="twite_package_model" mangled-name="twite_package_model" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_model">
<parameter type-id="type-id-93" />
<parameter type-id="type-id-17" />
<return type-id="type-id-85" />
</function-decl>
<function-decl name="twite_package_input" mangled-name="twite_package_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_input">
<parameter type-id="type-id-93" />
<parameter type-id="type-id-17" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="twite_package_output" mangled-name="twite_package_output" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_output">
<parameter type-id="type-id-93" />
<parameter type-id="type-id-17" />
<return type-id="type-id-95" />
</function-decl>
<function-decl name="twite_package_has_ports" mangled-name="twite_package_has_ports" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_package_has_ports">
<parameter type-id="type-id-93" />
<return type-id="type-id-1" />
</function-decl>
<function-decl name="twite_pipeline_create" mangled-name="twite_pipeline_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_pipeline_create">
<parameter type-id="type-id-93" />
<parameter type-id="type-id-111" />
<parameter type-id="type-id-113" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-decl>
<function-decl name="twite_pipeline_free" mangled-name="twite_pipeline_free" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_pipeline_free">
<parameter type-id="type-id-112" />
<return type-id="type-id-43" />
</function-decl>
<function-decl name="twite_pipeline_session" mangled-name="twite_pipeline_session" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_pipeline_session">
<parameter type-id="type-id-109" />
<parameter type-id="type-id-17" />
<return type-id="type-id-42" />
</function-decl>
<function-decl name="twite_pipeline_run" mangled-name="twite_pipeline_run" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_pipeline_run">
<parameter type-id="type-id-112" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-decl>
<function-decl name="twite_is_package" mangled-name="twite_is_package" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_is_package">
<parameter type-id="type-id-22" />
<return type-id="type-id-1" />
</function-decl>
<function-decl name="twite_list_delegates" mangled-name="twite_list_delegates" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_list_delegates">
<parameter type-id="type-id-209" />
<parameter type-id="type-id-29" />
<return type-id="type-id-43" />
</function-decl>
<function-decl name="twite_find_delegate" mangled-name="twite_find_delegate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="twite_find_delegate">
<parameter type-id="type-id-22" />
<parameter type-id="type-id-186" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-decl>
<pointer-type-def type-id="type-id-34" size-in-bits="64" id="type-id-42" />
<typedef-decl name="size_t" type-id="type-id-4" id="type-id-17" />
<pointer-type-def type-id="type-id-37" size-in-bits="64" id="type-id-38" />
<pointer-type-def type-id="type-id-19" size-in-bits="64" id="type-id-25" />
<typedef-decl name="twite_status" type-id="type-id-8" id="type-id-16" />
<pointer-type-def type-id="type-id-21" size-in-bits="64" id="type-id-22" />
<pointer-type-def type-id="type-id-86" size-in-bits="64" id="type-id-87" />
<pointer-type-def type-id="type-id-96" size-in-bits="64" id="type-id-97" />
<pointer-type-def type-id="type-id-78" size-in-bits="64" id="type-id-96" />
<type-decl name="void" id="type-id-43" />
<pointer-type-def type-id="type-id-92" size-in-bits="64" id="type-id-93" />
<pointer-type-def type-id="type-id-84" size-in-bits="64" id="type-id-85" />
<pointer-type-def type-id="type-id-94" size-in-bits="64" id="type-id-95" />
<type-decl name="bool" size-in-bits="8" id="type-id-1" />
<pointer-type-def type-id="type-id-110" size-in-bits="64" id="type-id-111" />
<pointer-type-def type-id="type-id-112" size-in-bits="64" id="type-id-113" />
<pointer-type-def type-id="type-id-106" size-in-bits="64" id="type-id-112" />
<pointer-type-def type-id="type-id-108" size-in-bits="64" id="type-id-109" />
<pointer-type-def type-id="type-id-208" size-in-bits="64" id="type-id-209" />
<pointer-type-def type-id="type-id-43" size-in-bits="64" id="type-id-29" />
<pointer-type-def type-id="type-id-185" size-in-bits="64" id="type-id-186" />
<typedef-decl name="twite_session" type-id="type-id-33" id="type-id-34" />
<type-decl name="unsigned long int" size-in-bits="64" id="type-id-4" />
<qualified-type-def type-id="type-id-32" const="yes" id="type-id-37" />
<typedef-decl name="twite_error" type-id="type-id-15" id="type-id-19" />
<enum-decl name="twite_status" id="type-id-8">
<underlying-type type-id="type-id-9" />
<enumerator name="TWITE_OK" value="0" />
<enumerator name="TWITE_INVALID" value="1" />
<enumerator name="TWITE_UNSUPPORTED" value="2" />
<enumerator name="TWITE_LIMIT" value="3" />
<enumerator name="TWITE_NO_MEMORY" value="4" />
<enumerator name="TWITE_SYSTEM" value="5" />
<enumerator name="TWITE_CANCELLED" value="6" />
</enum-decl>
<qualified-type-def type-id="type-id-2" const="yes" id="type-id-21" />
<qualified-type-def type-id="type-id-77" const="yes" id="type-id-86" />
<typedef-decl name="twite_package" type-id="type-id-69" id="type-id-78" />
<qualified-type-def type-id="type-id-78" const="yes" id="type-id-92" />
<qualified-type-def type-id="type-id-76" const="yes" id="type-id-84" />
<qualified-type-def type-id="type-id-79" const="yes" id="type-id-94" />
<qualified-type-def type-id="type-id-107" const="yes" id="type-id-110" />
<typedef-decl name="twite_pipeline" type-id="type-id-101" id="type-id-106" />
<qualified-type-def type-id="type-id-106" const="yes" id="type-id-108" />
<function-type size-in-bits="64" id="type-id-208">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-22" />
<return type-id="type-id-43" />
</function-type>
<pointer-type-def type-id="type-id-184" size-in-bits="64" id="type-id-185" />
<class-decl name="twite_session" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-33" />
<typedef-decl name="twite_picture" type-id="type-id-28" id="type-id-32" />
<class-decl name="twite_error" size-in-bits="16384" is-struct="yes" visibility="default" id="type-id-15">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="status" type-id="type-id-16" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="32">
<var-decl name="message" type-id="type-id-3" visibility="default" />
</data-member>
</class-decl>
<type-decl name="unnamed-enum-underlying-type-32" is-anonymous="yes" size-in-bits="32" alignment-in-bits="32" id="type-id-9" />
<type-decl name="char" size-in-bits="8" id="type-id-2" />
<typedef-decl name="twite_model_options" type-id="type-id-64" id="type-id-77" />
<class-decl name="twite_package" is-struct="yes" visibility="default" id="type-id-69" is-declaration-only="yes">
      </class-decl>
<typedef-decl name="twite_model" type-id="type-id-75" id="type-id-76" />
<typedef-decl name="twite_port" type-id="type-id-72" id="type-id-79" />
<typedef-decl name="twite_session_options" type-id="type-id-103" id="type-id-107" />
<class-decl name="twite_pipeline" is-struct="yes" visibility="default" id="type-id-101" is-declaration-only="yes">
      </class-decl>
<qualified-type-def type-id="type-id-166" const="yes" id="type-id-184" />
<class-decl name="twite_picture" size-in-bits="640" is-struct="yes" visibility="default" id="type-id-28">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="pixels" type-id="type-id-29" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="format" type-id="type-id-30" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="width" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="height" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="stride" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="mean" type-id="type-id-11" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="480">
<var-decl name="std" type-id="type-id-11" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="model_is_bgr" type-id="type-id-1" visibility="default" />
</data-member>
</class-decl>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="16352" id="type-id-3">
<subrange length="2044" type-id="type-id-4" id="type-id-5" />
</array-type-def>
<class-decl name="twite_model_options" size-in-bits="768" is-struct="yes" visibility="default" id="type-id-64">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="allocator" type-id="type-id-65" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="memory_limit" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="isa" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="reference" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="operators" type-id="type-id-66" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="operator_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="delegation" type-id="type-id-67" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="512">
<var-decl name="kept_tensors" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="kept_tensor_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="640">
<var-decl name="keep_graph" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="704">
<var-decl name="threads" type-id="type-id-17" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_model" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-75" />
<class-decl name="twite_port" size-in-bits="128" is-struct="yes" visibility="default" id="type-id-72">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="model" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="index" type-id="type-id-17" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_session_options" size-in-bits="256" is-struct="yes" visibility="default" id="type-id-103">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="threads" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="profile" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="spin_microseconds" type-id="type-id-104" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="twite_delegate" type-id="type-id-138" id="type-id-166" />
<typedef-decl name="twite_pixel_format" type-id="type-id-26" id="type-id-30" />
<array-type-def dimensions="1" type-id="type-id-10" size-in-bits="96" id="type-id-11">
<subrange length="3" type-id="type-id-4" id="type-id-12" />
</array-type-def>
<pointer-type-def type-id="type-id-81" size-in-bits="64" id="type-id-65" />
<pointer-type-def type-id="type-id-91" size-in-bits="64" id="type-id-66" />
<pointer-type-def type-id="type-id-83" size-in-bits="64" id="type-id-67" />
<pointer-type-def type-id="type-id-80" size-in-bits="64" id="type-id-68" />
<typedef-decl name="int64_t" type-id="type-id-105" id="type-id-104" />
<class-decl name="twite_delegate" size-in-bits="960" is-struct="yes" visibility="default" id="type-id-138">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="size" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="version" type-id="type-id-139" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="name" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="options" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="fixed_shapes" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="264">
<var-decl name="one_at_a_time" type-id="type-id-1" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="devices" type-id="type-id-140" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="open" type-id="type-id-141" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="close" type-id="type-id-142" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="512">
<var-decl name="supports" type-id="type-id-143" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="576">
<var-decl name="compile" type-id="type-id-144" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="640">
<var-decl name="release" type-id="type-id-142" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="704">
<var-decl name="create" type-id="type-id-145" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="768">
<var-decl name="destroy" type-id="type-id-142" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="832">
<var-decl name="resize" type-id="type-id-146" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="896">
<var-decl name="run" type-id="type-id-147" visibility="default" />
</data-member>
</class-decl>
<enum-decl name="twite_pixel_format" id="type-id-26">
<underlying-type type-id="type-id-9" />
<enumerator name="TWITE_GREY" value="1" />
<enumerator name="TWITE_RGB" value="2" />
<enumerator name="TWITE_BGR" value="3" />
<enumerator name="TWITE_RGBA" value="4" />
<enumerator name="TWITE_BGRA" value="5" />
</enum-decl>
<type-decl name="float" size-in-bits="32" id="type-id-10" />
<qualified-type-def type-id="type-id-74" const="yes" id="type-id-81" />
<qualified-type-def type-id="type-id-90" const="yes" id="type-id-91" />
<qualified-type-def type-id="type-id-82" const="yes" id="type-id-83" />
<qualified-type-def type-id="type-id-22" const="yes" id="type-id-80" />
<typedef-decl name="__int64_t" type-id="type-id-100" id="type-id-105" />
<typedef-decl name="uint32_t" type-id="type-id-162" id="type-id-139" />
<pointer-type-def type-id="type-id-200" size-in-bits="64" id="type-id-140" />
<pointer-type-def type-id="type-id-201" size-in-bits="64" id="type-id-141" />
<pointer-type-def type-id="type-id-207" size-in-bits="64" id="type-id-142" />
<pointer-type-def type-id="type-id-175" size-in-bits="64" id="type-id-143" />
<pointer-type-def type-id="type-id-202" size-in-bits="64" id="type-id-144" />
<pointer-type-def type-id="type-id-205" size-in-bits="64" id="type-id-145" />
<pointer-type-def type-id="type-id-203" size-in-bits="64" id="type-id-146" />
<pointer-type-def type-id="type-id-204" size-in-bits="64" id="type-id-147" />
<typedef-decl name="twite_allocator" type-id="type-id-61" id="type-id-74" />
<pointer-type-def type-id="type-id-89" size-in-bits="64" id="type-id-90" />
<class-decl name="twite_delegation" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-82" />
<type-decl name="long int" size-in-bits="64" id="type-id-100" />
<typedef-decl name="__uint32_t" type-id="type-id-161" id="type-id-162" />
<function-type size-in-bits="64" id="type-id-200">
<parameter type-id="type-id-195" />
<parameter type-id="type-id-211" />
<parameter type-id="type-id-29" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<function-type size-in-bits="64" id="type-id-201">
<parameter type-id="type-id-195" />
<parameter type-id="type-id-214" />
<parameter type-id="type-id-199" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<function-type size-in-bits="64" id="type-id-207">
<parameter type-id="type-id-29" />
<return type-id="type-id-43" />
</function-type>
<function-type size-in-bits="64" id="type-id-175">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-190" />
<parameter type-id="type-id-25" />
<return type-id="type-id-1" />
</function-type>
<function-type size-in-bits="64" id="type-id-202">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-193" />
<parameter type-id="type-id-183" />
<parameter type-id="type-id-214" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<function-type size-in-bits="64" id="type-id-205">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-214" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<function-type size-in-bits="64" id="type-id-203">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-193" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<function-type size-in-bits="64" id="type-id-204">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-213" />
<parameter type-id="type-id-213" />
<parameter type-id="type-id-25" />
<return type-id="type-id-16" />
</function-type>
<class-decl name="twite_allocator" size-in-bits="192" is-struct="yes" visibility="default" id="type-id-61">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="allocate" type-id="type-id-62" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="release" type-id="type-id-63" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="context" type-id="type-id-29" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-88" const="yes" id="type-id-89" />
<type-decl name="unsigned int" size-in-bits="32" id="type-id-161" />
<pointer-type-def type-id="type-id-194" size-in-bits="64" id="type-id-195" />
<pointer-type-def type-id="type-id-210" size-in-bits="64" id="type-id-211" />
<pointer-type-def type-id="type-id-29" size-in-bits="64" id="type-id-214" />
<pointer-type-def type-id="type-id-167" size-in-bits="64" id="type-id-199" />
<pointer-type-def type-id="type-id-189" size-in-bits="64" id="type-id-190" />
<pointer-type-def type-id="type-id-192" size-in-bits="64" id="type-id-193" />
<pointer-type-def type-id="type-id-181" size-in-bits="64" id="type-id-183" />
<pointer-type-def type-id="type-id-212" size-in-bits="64" id="type-id-213" />
<pointer-type-def type-id="type-id-99" size-in-bits="64" id="type-id-62" />
<pointer-type-def type-id="type-id-98" size-in-bits="64" id="type-id-63" />
<class-decl name="twite_operator" is-struct="yes" visibility="default" is-declaration-only="yes" id="type-id-88" />
<qualified-type-def type-id="type-id-173" const="yes" id="type-id-194" />
<function-type size-in-bits="64" id="type-id-210">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-188" />
<return type-id="type-id-43" />
</function-type>
<typedef-decl name="twite_device" type-id="type-id-148" id="type-id-167" />
<qualified-type-def type-id="type-id-171" const="yes" id="type-id-189" />
<qualified-type-def type-id="type-id-172" const="yes" id="type-id-192" />
<qualified-type-def type-id="type-id-165" const="yes" id="type-id-181" />
<qualified-type-def type-id="type-id-29" const="yes" id="type-id-212" />
<function-type size-in-bits="64" id="type-id-99">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-17" />
<parameter type-id="type-id-17" />
<return type-id="type-id-29" />
</function-type>
<function-type size-in-bits="64" id="type-id-98">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-29" />
<parameter type-id="type-id-17" />
<return type-id="type-id-43" />
</function-type>
<typedef-decl name="twite_setup" type-id="type-id-154" id="type-id-173" />
<pointer-type-def type-id="type-id-187" size-in-bits="64" id="type-id-188" />
<class-decl name="twite_device" size-in-bits="4096" is-struct="yes" visibility="default" id="type-id-148">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="name" type-id="type-id-6" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="2048">
<var-decl name="kind" type-id="type-id-125" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="2176">
<var-decl name="driver" type-id="type-id-127" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="twite_operation" type-id="type-id-149" id="type-id-171" />
<typedef-decl name="twite_partition" type-id="type-id-152" id="type-id-172" />
<typedef-decl name="twite_cache" type-id="type-id-136" id="type-id-165" />
<class-decl name="twite_setup" size-in-bits="256" is-struct="yes" visibility="default" id="type-id-154">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="options" type-id="type-id-68" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="option_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="log" type-id="type-id-155" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="log_context" type-id="type-id-29" visibility="default" />
</data-member>
</class-decl>
<qualified-type-def type-id="type-id-167" const="yes" id="type-id-187" />
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="2048" id="type-id-6">
<subrange length="256" type-id="type-id-4" id="type-id-7" />
</array-type-def>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="128" id="type-id-125">
<subrange length="16" type-id="type-id-4" id="type-id-126" />
</array-type-def>
<array-type-def dimensions="1" type-id="type-id-2" size-in-bits="1920" id="type-id-127">
<subrange length="240" type-id="type-id-4" id="type-id-128" />
</array-type-def>
<class-decl name="twite_operation" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-149">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="op" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="input_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="output_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="attribute_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="inputs" type-id="type-id-150" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="outputs" type-id="type-id-150" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="attributes" type-id="type-id-151" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="low" type-id="type-id-10" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="480">
<var-decl name="high" type-id="type-id-10" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_partition" size-in-bits="512" is-struct="yes" visibility="default" id="type-id-152">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="operation_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="value_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="input_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="output_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="operations" type-id="type-id-153" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="values" type-id="type-id-150" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="inputs" type-id="type-id-150" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="outputs" type-id="type-id-150" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_cache" size-in-bits="192" is-struct="yes" visibility="default" id="type-id-136">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="bytes" type-id="type-id-29" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="size" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="store" type-id="type-id-137" visibility="default" />
</data-member>
</class-decl>
<pointer-type-def type-id="type-id-169" size-in-bits="64" id="type-id-155" />
<pointer-type-def type-id="type-id-198" size-in-bits="64" id="type-id-150" />
<pointer-type-def type-id="type-id-179" size-in-bits="64" id="type-id-151" />
<pointer-type-def type-id="type-id-191" size-in-bits="64" id="type-id-153" />
<pointer-type-def type-id="type-id-206" size-in-bits="64" id="type-id-137" />
<typedef-decl name="twite_log" type-id="type-id-168" id="type-id-169" />
<qualified-type-def type-id="type-id-197" const="yes" id="type-id-198" />
<qualified-type-def type-id="type-id-178" const="yes" id="type-id-179" />
<qualified-type-def type-id="type-id-190" const="yes" id="type-id-191" />
<function-type size-in-bits="64" id="type-id-206">
<parameter type-id="type-id-182" />
<parameter type-id="type-id-29" />
<parameter type-id="type-id-17" />
<return type-id="type-id-43" />
</function-type>
<function-type size-in-bits="64" id="type-id-168">
<parameter type-id="type-id-29" />
<parameter type-id="type-id-170" />
<parameter type-id="type-id-22" />
<return type-id="type-id-43" />
</function-type>
<pointer-type-def type-id="type-id-196" size-in-bits="64" id="type-id-197" />
<pointer-type-def type-id="type-id-177" size-in-bits="64" id="type-id-178" />
<pointer-type-def type-id="type-id-180" size-in-bits="64" id="type-id-182" />
<typedef-decl name="twite_log_level" type-id="type-id-131" id="type-id-170" />
<qualified-type-def type-id="type-id-174" const="yes" id="type-id-196" />
<qualified-type-def type-id="type-id-164" const="yes" id="type-id-177" />
<qualified-type-def type-id="type-id-136" const="yes" id="type-id-180" />
<enum-decl name="twite_log_level" id="type-id-131">
<underlying-type type-id="type-id-9" />
<enumerator name="TWITE_LOG_WARNING" value="1" />
<enumerator name="TWITE_LOG_NOTE" value="2" />
</enum-decl>
<typedef-decl name="twite_value" type-id="type-id-156" id="type-id-174" />
<typedef-decl name="twite_attribute" type-id="type-id-135" id="type-id-164" />
<class-decl name="twite_value" size-in-bits="1472" is-struct="yes" visibility="default" id="type-id-156">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="id" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="name" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="kind" type-id="type-id-157" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="160">
<var-decl name="type" type-id="type-id-158" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="type_name" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="256">
<var-decl name="rank" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="320">
<var-decl name="elements" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="384">
<var-decl name="bytes" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="448">
<var-decl name="dims" type-id="type-id-134" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="960">
<var-decl name="free_dims" type-id="type-id-139" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1024">
<var-decl name="data" type-id="type-id-29" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1088">
<var-decl name="scale_count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1152">
<var-decl name="scale_axis" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1216">
<var-decl name="scale_block" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1280">
<var-decl name="scales" type-id="type-id-49" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1344">
<var-decl name="zero_points" type-id="type-id-159" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="1408">
<var-decl name="free_rank" type-id="type-id-1" visibility="default" />
</data-member>
</class-decl>
<class-decl name="twite_attribute" size-in-bits="704" is-struct="yes" visibility="default" id="type-id-135">
<data-member access="public" layout-offset-in-bits="0">
<var-decl name="name" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="64">
<var-decl name="word" type-id="type-id-22" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="128">
<var-decl name="count" type-id="type-id-17" visibility="default" />
</data-member>
<data-member access="public" layout-offset-in-bits="192">
<var-decl name="numbers" type-id="type-id-129" visibility="default" />
</data-member>
</class-decl>
<typedef-decl name="twite_value_kind" type-id="type-id-133" id="type-id-157" />
<typedef-decl name="twite_type" type-id="type-id-132" id="type-id-158" />
<array-type-def dimensions="1" type-id="type-id-104" size-in-bits="512" id="type-id-134">
<subrange length="8" type-id="type-id-4" id="type-id-130" />
</array-type-def>
<pointer-type-def type-id="type-id-48" size-in-bits="64" id="type-id-49" />
<pointer-type-def type-id="type-id-176" size-in-bits="64" id="type-id-159" />
<array-type-def dimensions="1" type-id="type-id-53" size-in-bits="512" id="type-id-129">
<subrange length="8" type-id="type-id-4" id="type-id-130" />
</array-type-def>
<enum-decl name="twite_value_kind" id="type-id-133">
<underlying-type type-id="type-id-9" />
<enumerator name="TWITE_COMPUTED" value="0" />
<enumerator name="TWITE_FROM_SHAPES" value="1" />
<enumerator name="TWITE_CONSTANT" value="2" />
</enum-decl>
<enum-decl name="twite_type" id="type-id-132">
<underlying-type type-id="type-id-9" />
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
<qualified-type-def type-id="type-id-10" const="yes" id="type-id-48" />
<qualified-type-def type-id="type-id-163" const="yes" id="type-id-176" />
<type-decl name="double" size-in-bits="64" id="type-id-53" />
<typedef-decl name="int32_t" type-id="type-id-160" id="type-id-163" />
<typedef-decl name="__int32_t" type-id="type-id-13" id="type-id-160" />
<type-decl name="int" size-in-bits="32" id="type-id-13" />
</abi-instr>
</abi-corpus>
