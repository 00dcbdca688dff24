# For src/CMakeLists.txt. Every page that uses the WebAssembly module must download it, so only the
# code that products and convolutions run through is compiled for speed.

# Clang's rewriting of addresses also keeps constant offsets out of loads, which costs speed too.
add_compile_options("SHELL:-mllvm -disable-lsr")

set(small ${sources})
list(FILTER small EXCLUDE REGEX "/cpu/(gemm/(gemm|pack)|conv/windows)[.]c$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
set_source_files_properties(${small} PROPERTIES COMPILE_OPTIONS
                            "$<$<CONFIG:Release>:-Oz;-Wno-pass-failed>")

# These hardly ever run, so they copy structs by one instruction, which V8 makes a call.
set(rare ${small})
list(FILTER rare INCLUDE REGEX "/src/(formats|passes|ops|graph)/|/runtime/delegate/")
list(FILTER rare EXCLUDE REGEX "/formats/wire/")
set_property(SOURCE ${rare} APPEND PROPERTY COMPILE_FLAGS
             "-mllvm -max-store-memcpy=1 -mllvm -max-store-memset=1")

file(GLOB_RECURSE plain_forms CONFIGURE_DEPENDS cpu/*.simd.c)
list(FILTER plain_forms EXCLUDE REGEX "/cpu/(conv|gemm|attention)/|/quantized[.]")
set_property(SOURCE ${plain_forms} APPEND PROPERTY COMPILE_DEFINITIONS TW_FAVOURS_SIZE)
