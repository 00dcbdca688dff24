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
