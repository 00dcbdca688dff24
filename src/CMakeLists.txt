# The core library: `twite_static` and `twite_shared`, from one set of objects.

# What the core's objects, and the tests that reach inside it, are compiled with.
add_library(twite_internal INTERFACE)
target_include_directories(twite_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(twite_internal INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
# Contraction would make results depend on the compiler; the kernels ask for FMA by name.
target_compile_options(twite_internal INTERFACE -ffp-contract=off -fno-math-errno)
# GCC clears a struct of a few hundred bytes with `rep stos`, whose start-up a small step notices.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  foreach(routine memset memcpy)
    target_compile_options(twite_internal INTERFACE
      -m${routine}-strategy=vector_loop:512:noalign,libcall:-1:noalign)
  endforeach()
endif()

if(NOT WASI)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
set(CMAKE_C_VISIBILITY_PRESET hidden)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "[.](simd|dot)[.]c$") # See cpu/isas.cmake.
foreach(format tflite onnx ms)
  string(TOUPPER ${format} name)
  if(NOT TWITE_${name})
    list(FILTER sources EXCLUDE REGEX /formats/${format}/)
    set_property(SOURCE formats/read.c APPEND PROPERTY COMPILE_DEFINITIONS TW_WITHOUT_${name})
  endif()
endforeach()
if(NOT TWITE_CLASSICAL OR NOT TWITE_ONNX)
  list(FILTER sources EXCLUDE REGEX /classical/[^/]*$)
  set_property(SOURCE cpu/kernels.c formats/onnx/operator.c APPEND PROPERTY COMPILE_DEFINITIONS
               TW_WITHOUT_CLASSICAL)
endif()
# Of the systems' folders only this one's are taken. What a build leaves out has a stand-in.
set(system_sources ${sources})
list(JOIN twite_os_folders "|" folders)
list(FILTER system_sources INCLUDE REGEX "/base/os/(${folders})/")
list(FILTER sources EXCLUDE REGEX "/base/os/[a-z]+/")
list(APPEND sources ${system_sources})
if(TWITE_THREADS)
  list(FILTER sources EXCLUDE REGEX /base/os/no_workers.c$)
else()
  list(FILTER sources EXCLUDE REGEX "/base/os/(workers|[a-z]+/threads).c$")
  target_compile_definitions(twite_internal INTERFACE TW_WITHOUT_THREADS)
endif()
if(TWITE_FILES)
  list(FILTER sources EXCLUDE REGEX "/(base/os/no_files|runtime/no_weight_cache).c$")
else()
  list(FILTER sources EXCLUDE REGEX "/base/os/([a-z]+/)?(files|save).c$|/runtime/weight_cache.c$")
endif()
# This code runs once for each node of a model, so its size matters more than its speed.
set(cold ${sources})
list(FILTER cold INCLUDE REGEX "/(formats(/tflite|/onnx|/onnx/classical|/ms)?|passes|delegate)/[^/]*$|/runtime/model|/elementwise/(assemble|compile|[a-z]*_stages)")
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# Most of this is checks and references, which padding for alignment would only lengthen.
set(plain ${sources})
list(FILTER plain INCLUDE REGEX /src/ops/)
set_source_files_properties(${plain} PROPERTIES COMPILE_OPTIONS
  "$<$<C_COMPILER_ID:GNU>:-falign-functions=1;-falign-jumps=1;-falign-labels=1;-freorder-blocks-algorithm=simple>")
if(WASI)
  include(${PROJECT_SOURCE_DIR}/cmake/wasm_size.cmake)
endif()
file(GLOB_RECURSE all_files CONFIGURE_DEPENDS *.[ch] *.cmake ${PROJECT_SOURCE_DIR}/include/*.h)
string(SHA256 facts "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION} ${CMAKE_C_FLAGS} \
${CMAKE_BUILD_TYPE} ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR} ${TWITE_CLASSICAL}")
add_custom_command(OUTPUT build_id.c DEPENDS ${all_files} CMakeLists.txt VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFACTS=${facts} -DOUTPUT=build_id.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_id.cmake)
add_library(twite_core OBJECT ${sources} build_id.c)
target_link_libraries(twite_core PRIVATE twite_internal)
set(objects $<TARGET_OBJECTS:twite_core>)

include(cpu/isas.cmake)
twite_add_native_isas()
set(twite_isas ${isas} PARENT_SCOPE)
foreach(isa ${isas})
  list(APPEND objects $<TARGET_OBJECTS:twite_${isa}>)
  string(APPEND built_isas "X(${isa})")
endforeach()
set_source_files_properties(cpu/isa.c PROPERTIES COMPILE_DEFINITIONS "TW_BUILT_ISAS=${built_isas}")

string(REPLACE ";" " " system_flags "${system_libraries}")
set(system_flags ${system_flags} PARENT_SCOPE)

add_library(twite_static STATIC ${objects})
set_target_properties(twite_static PROPERTIES OUTPUT_NAME twite)
target_link_libraries(twite_static PUBLIC ${system_libraries})
twite_offer_library(twite_static twite)
if(WASI) # It has no shared libraries.
  return()
endif()

add_library(twite_shared SHARED ${objects})
set_target_properties(twite_shared PROPERTIES OUTPUT_NAME twite)
target_link_libraries(twite_shared PUBLIC ${system_libraries})
if(CMAKE_SYSTEM_NAME STREQUAL Linux) # Or the first open and run would stop to look up each call.
  target_link_options(twite_shared PRIVATE LINKER:-z,now)
endif()
twite_offer_library(twite_shared shared PKG_CONFIG twite LIBS -ltwite STATIC_LIBS ${system_flags}
                    ABOUT "Runs TFLite, ONNX, Circle and MindSpore Lite models")
if(WIN32) # There the objects carry no mark, or a program with the static library would export them.
  set(headers twite extend metadata save)
  list(TRANSFORM headers REPLACE ".+" "${PROJECT_SOURCE_DIR}/include/twite/\\0.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  twite_declared_names(names twite_ ${headers})
  list(REMOVE_ITEM names twite_delegate_entry)
  twite_export_only(twite_shared ${names})
  set_target_properties(twite_shared PROPERTIES ARCHIVE_OUTPUT_NAME twite IMPORT_SUFFIX .dll${CMAKE_STATIC_LIBRARY_SUFFIX})
endif()
