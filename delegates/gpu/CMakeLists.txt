# Twite's own GPU kernels, as two plug-ins that differ only in their driver. Neither needs a
# vendor's header or library to build.

# The kernels' source is compiled on the user's device, so it is embedded as text.
set(text "")
foreach(name arguments.h prelude.cl pointwise.cl product.cl tiles.cl matrix_units.cu window.cl
             move.cl lines.cl attention.cl)
  file(READ kernels/${name} part HEX)
  string(APPEND text ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/${name})
endforeach()
string(SHA1 digest ${text})
string(REGEX REPLACE ".." "0x\\0," text ${text})
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/kernels.inc CONTENT "${text}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gpu_shared OBJECT ${sources})
target_include_directories(gpu_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(source.c PROPERTIES COMPILE_DEFINITIONS KERNELS_DIGEST="${digest}")

add_library(gpu_opencl OBJECT drivers/opencl.c)
add_library(gpu_cuda OBJECT drivers/cuda.c drivers/nvrtc.c)
foreach(part shared opencl cuda)
  target_link_libraries(gpu_${part} PUBLIC delegate_common m)
  set_target_properties(gpu_${part} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden)
endforeach()

foreach(name opencl cuda)
  twite_add_delegate(${name} $<TARGET_OBJECTS:gpu_shared> $<TARGET_OBJECTS:gpu_${name}>)
  target_link_libraries(twite_delegate_${name} PRIVATE delegate_common)
endforeach()
