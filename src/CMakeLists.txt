# The core library: `twite_static` and `twite_shared`, from one set of objects.
find_package(Threads REQUIRED)

# What the core's objects, and the tests that reach inside it, are compiled with.
add_library(twite_internal INTERFACE)
target_include_directories(twite_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(twite_internal INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
# Contraction would make results depend on the compiler; the kernels ask for FMA by name.
target_compile_options(twite_internal INTERFACE -ffp-contract=off -fno-math-errno)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /cpu/vector/)
foreach(format tflite onnx ms)
  string(TOUPPER ${format} name)
  if(NOT TWITE_${name})
    list(FILTER sources EXCLUDE REGEX /formats/${format}/)
    set_property(SOURCE formats/read.c APPEND PROPERTY COMPILE_DEFINITIONS TW_WITHOUT_${name})
  endif()
endforeach()
# This code runs once for each node of a model, so its size matters more than its speed.
set(cold ${sources})
list(FILTER cold INCLUDE REGEX "/(formats/(tflite|onnx|ms)|passes|delegate)/[^/]*$")
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# Most of this is checks and references, which padding for alignment would only lengthen.
set(plain ${sources})
list(FILTER plain INCLUDE REGEX "/ops/[^/]*$")
set_source_files_properties(${plain} PROPERTIES COMPILE_OPTIONS
  "$<$<C_COMPILER_ID:GNU>:-falign-functions=1;-falign-jumps=1;-falign-labels=1;-freorder-blocks-algorithm=simple>")
add_library(twite_core OBJECT ${sources})
target_link_libraries(twite_core PRIVATE twite_internal)
set(objects $<TARGET_OBJECTS:twite_core>)

include(cpu/isas.cmake)
twite_add_native_isas()
foreach(isa ${isas})
  list(APPEND objects $<TARGET_OBJECTS:twite_${isa}>)
  string(APPEND built_isas "X(${isa})")
endforeach()
set_source_files_properties(cpu/isa.c PROPERTIES COMPILE_DEFINITIONS "TW_BUILT_ISAS=${built_isas}")

add_library(twite_static STATIC ${objects})
add_library(twite_shared SHARED ${objects})
foreach(library twite_static twite_shared)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads m)
  set_target_properties(${library} PROPERTIES
    OUTPUT_NAME twite
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
set_target_properties(twite_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# Android loads only libraries that are aligned for 16 KB pages.
target_link_options(twite_shared PRIVATE LINKER:-z,max-page-size=16384)
