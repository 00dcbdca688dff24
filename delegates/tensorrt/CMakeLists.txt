# NVIDIA's TensorRT, versions 10 and 11. The build needs its headers and CUDA's, which are looked
# for under TensorRT_ROOT and CUDAToolkit_ROOT too. Its libraries are loaded at run time.

# These parts need no header, so the tests can have them alone.
add_library(tensorrt_support STATIC support.c messages.c)
target_link_libraries(tensorrt_support PUBLIC delegate_common twite_export)
set_target_properties(tensorrt_support PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)

foreach(header NvInfer NvOnnxParser)
  find_path(TWITE_${header}_FOLDER ${header}.h HINTS ${TensorRT_ROOT} ENV TensorRT_ROOT
            PATH_SUFFIXES include)
endforeach()
find_path(TWITE_CUDA_FOLDER cuda_runtime_api.h HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT
          PATHS /usr/local/cuda PATH_SUFFIXES include)
if(NOT TWITE_NvInfer_FOLDER OR NOT TWITE_NvOnnxParser_FOLDER OR NOT TWITE_CUDA_FOLDER)
  message(STATUS "The tensorrt plug-in is left out: it needs TensorRT's headers and CUDA's")
  return()
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "The tensorrt plug-in is left out: it needs a C++ compiler")
  return()
endif()
enable_language(CXX)

twite_add_delegate(tensorrt engine.cpp tensorrt.cpp)
target_include_directories(twite_delegate_tensorrt SYSTEM PRIVATE
  ${TWITE_NvInfer_FOLDER} ${TWITE_NvOnnxParser_FOLDER} ${TWITE_CUDA_FOLDER})
target_link_libraries(twite_delegate_tensorrt PRIVATE tensorrt_support)
set_target_properties(twite_delegate_tensorrt PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON)
