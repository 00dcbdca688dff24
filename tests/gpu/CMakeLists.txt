add_library(gpu_recipes STATIC recipes.c)
target_link_libraries(gpu_recipes PUBLIC test_support)
target_include_directories(gpu_recipes PUBLIC ../core)

# test_opencl and test_cuda hold a plug-in's own objects, so that they can steer it to every kernel.
add_library(gpu_trials OBJECT test_kernels.c)
target_link_libraries(gpu_trials PUBLIC gpu_recipes delegate_common)
foreach(name opencl cuda)
  add_executable(test_${name} $<TARGET_OBJECTS:gpu_shared> $<TARGET_OBJECTS:gpu_${name}>)
  target_link_libraries(test_${name} PRIVATE gpu_trials)
  foreach(function gpu_choose_tiling gpu_record)
    target_link_options(test_${name} PRIVATE LINKER:--wrap=${function})
  endforeach()
endforeach()

add_executable(test_nvrtc test_nvrtc.c $<TARGET_OBJECTS:gpu_shared> $<TARGET_OBJECTS:gpu_cuda>)
target_link_libraries(test_nvrtc PRIVATE delegate_common cmocka m)

# Each is both NVIDIA's driver and one version of NVRTC, as far as the choice of a compiler goes.
foreach(major 12 13)
  add_library(nvrtc_${major} MODULE stand_ins/nvidia_versions.c stand_ins/nvidia_others.c)
  target_link_libraries(nvrtc_${major} PRIVATE delegate_common)
  target_compile_definitions(nvrtc_${major} PRIVATE NVRTC_MAJOR=${major})
  set_target_properties(nvrtc_${major} PROPERTIES
    OUTPUT_NAME nvrtc
    SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/cuda_${major})
endforeach()

find_library(TWITE_OPENCL_LOADER libOpenCL.so.1)
if(TWITE_OPENCL_LOADER AND NOT CMAKE_CROSSCOMPILING)
  add_library(small_groups MODULE stand_ins/small_groups.c)
  target_link_libraries(small_groups PRIVATE delegate_common ${TWITE_OPENCL_LOADER})
endif()
