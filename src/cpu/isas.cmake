set(optional_isas avx2 avxvnni avx512 avx512vnni neon neondot neoni8mm)
foreach(name ${TWITE_WITHOUT_ISAS})
  if(NOT name IN_LIST optional_isas)
    message(FATAL_ERROR "TWITE_WITHOUT_ISAS names ${name}; it may name: ${optional_isas}")
  endif()
endforeach()

# twite_add_isa(NAME BASE base BYTES n HEADER file NEEDS features FLAGS ...) compiles the files named
# *.simd.c and *.dot.c for one instruction set, as the object library twite_NAME. A set with a BASE
# adds an 8-bit dot product to it, compiles only *.dot.c, and is left out when its base is.
function(twite_add_isa name)
  cmake_parse_arguments(PARSE_ARGV 1 isa "" "BASE;BYTES;HEADER;NEEDS" "FLAGS")
  if(name IN_LIST TWITE_WITHOUT_ISAS OR (isa_BASE AND NOT isa_BASE IN_LIST isas))
    return()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*.dot.c)
  if(isa_BASE)
    set(dot TW_HAS_DOT)
  else()
    file(GLOB_RECURSE others CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*.simd.c)
    list(APPEND sources ${others})
    set(isa_BASE ${name})
  endif()
  add_library(twite_${name} OBJECT ${sources})
  if(TWITE_EMULATE AND name MATCHES "512|vnni")
    target_include_directories(twite_${name} SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/tests/emulation)
    set(isa_FLAGS -O1 -Wno-psabi)
    set(isa_NEEDS 0)
    if(dot AND isa_BASE STREQUAL avx2)
      set(isa_NEEDS TW_CPU_AVX2) # It borrows the real AVX2 routines.
    endif()
  endif()
  target_link_libraries(twite_${name} PRIVATE twite_internal)
  target_compile_options(twite_${name} PRIVATE ${isa_FLAGS})
  if(name MATCHES neon)
    # GCC's usual scheduling moves all of a tile's loads to the top, and runs out of registers.
    target_compile_options(twite_${name} PRIVATE $<$<C_COMPILER_ID:GNU>:--param=sched-pressure-algorithm=1>)
  endif()
  target_compile_definitions(twite_${name} PRIVATE
    TW_ISA_NAME=${name} TW_ISA_BASE=${isa_BASE} "TW_ISA_NEEDS=${isa_NEEDS}" ${dot}
    TW_VECTOR_BYTES=${isa_BYTES} TW_VECTOR_HEADER="${isa_HEADER}")
  set(isas ${isas} ${name} PARENT_SCOPE)
endfunction()

# It needs a build whose calls may use the float registers, as Linux's armhf and Android's do.
macro(twite_add_32_bit_neon)
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_FLAGS "-march=armv7-a -mfpu=neon")
  check_c_source_compiles("#include <arm_neon.h>\nint main(void) { return vdup_n_s32(0)[0]; }"
                          TWITE_HAS_NEON)
  unset(CMAKE_REQUIRED_FLAGS)
  if(TWITE_HAS_NEON)
    twite_add_isa(neon BYTES 16 HEADER cpu/simd/neon.h NEEDS TW_CPU_NEON
                  FLAGS -march=armv7-a -mfpu=neon -flax-vector-conversions)
    # Its floats take subnormals for zero, so only products and pools use them. GCC does so only
    # under this option, each of whose other liberties is taken back.
    set(flushing -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math
                 -fsigned-zeros -ftrapping-math)
    set(products gemm/tiles_f32 gemm/formats/f32 gemm/formats/float16 gemm/formats/narrow_f32
                 gemm/formats/unpacked_f32 conv/depthwise_rows conv/winograd_f32 conv/planar
                 conv/line_transforms attention/tiles sequence/recurrent reduce/pool)
    list(TRANSFORM products REPLACE ".+" "cpu/\\0.simd.c")
    set(is_neon "$<STREQUAL:$<TARGET_PROPERTY:NAME>,twite_neon>")
    set_property(SOURCE ${products} APPEND PROPERTY COMPILE_DEFINITIONS TW_MAY_FLUSH)
    set_property(SOURCE ${products} APPEND PROPERTY COMPILE_OPTIONS
                 "$<$<AND:${is_neon},$<C_COMPILER_ID:GNU>>:${flushing}>")
  endif()
endmacro()

# Sets `isas` to those of the target CPU, worst first.
macro(twite_add_native_isas)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32) # A host checks the whole module, so one set is enough.
    twite_add_isa(wasm BYTES 16 HEADER cpu/simd/wasm.h NEEDS 0 FLAGS -msimd128 -fno-unroll-loops)
  else()
    twite_add_isa(portable BYTES 16 HEADER cpu/simd/portable.h NEEDS 0)
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    twite_add_isa(avx2 BYTES 32 HEADER cpu/simd/avx2.h NEEDS TW_CPU_AVX2 FLAGS ${avx2})
    include(CheckCCompilerFlag)
    check_c_compiler_flag(-mavxvnni TWITE_HAS_AVX_VNNI)
    if(TWITE_HAS_AVX_VNNI)
      twite_add_isa(avxvnni BASE avx2 BYTES 32 HEADER cpu/simd/avx2.h NEEDS TW_CPU_AVX_VNNI
                    FLAGS ${avx2} -mavxvnni)
    endif()
    twite_add_isa(avx512 BYTES 64 HEADER cpu/simd/avx512.h NEEDS TW_CPU_AVX512 FLAGS ${avx512})
    twite_add_isa(avx512vnni BASE avx512 BYTES 64 HEADER cpu/simd/avx512.h NEEDS TW_CPU_AVX512_VNNI
                  FLAGS ${avx512} -mavx512vnni)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    twite_add_isa(neon BYTES 16 HEADER cpu/simd/neon.h NEEDS 0)
    twite_add_isa(neondot BASE neon BYTES 16 HEADER cpu/simd/neon.h NEEDS TW_CPU_NEON_DOT
                  FLAGS -march=armv8.2-a+fp16+dotprod)
    twite_add_isa(neoni8mm BASE neon BYTES 16 HEADER cpu/simd/neon.h NEEDS TW_CPU_NEON_I8MM
                  FLAGS -march=armv8.2-a+fp16+dotprod+i8mm)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
    twite_add_32_bit_neon()
  endif()
endmacro()

# These are hundreds of short loops that call nothing of ours, so their unwind tables would be a
# fifth of their size.
set(loops casts doubles floats integers pieces)
list(TRANSFORM loops REPLACE ".+" "cpu/elementwise/\\0.simd.c")
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS
  $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)

file(GLOB formats CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/gemm/formats/*.c)
list(TRANSFORM formats REPLACE ".*/(.*)[.]simd[.]c" "X(TW_ISA_BASE,\\1)")
list(TRANSFORM formats REPLACE ".*/(.*)[.]dot[.]c" "X(TW_ISA_NAME,\\1)")
list(JOIN formats "" formats)
set_source_files_properties(cpu/isa_table.dot.c PROPERTIES COMPILE_DEFINITIONS "TW_WEIGHT_FORMATS=${formats}")
