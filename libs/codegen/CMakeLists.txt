# The generator of C for microcontrollers. It sees inside the core, so it needs the static library.

# What a generated file may take paragraphs from, in the order in which they depend on one another.
set(core base/arith.h graph/node.h ops/fixed_point.h ops/fixed_math.h ops/fixed_math.c ops/elementwise/binary.h
         ops/elementwise/binary.c ops/elementwise/unary_quantized.h
         ops/elementwise/unary_quantized.c ops/linear/dynamic_range.h ops/linear/dynamic_range.c)
set(kernels base conv sums bytes pointwise reduce move recurrent)
list(TRANSFORM core PREPEND ${PROJECT_SOURCE_DIR}/src/)
list(TRANSFORM kernels REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/kernels/\\0.h")
add_custom_command(OUTPUT library_text.c DEPENDS ${core} ${kernels} embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${core};${kernels}" -DOUTPUT=library_text.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_codegen STATIC ${sources} kernels/all.c library_text.c)
target_include_directories(twite_codegen PUBLIC ${PROJECT_SOURCE_DIR}/libs)
target_link_libraries(twite_codegen PUBLIC twite_static PRIVATE twite_internal)
