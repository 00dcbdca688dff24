# A program on the published C++ headers, which scripts/need-onnxruntime-headers puts in ORT_HEADERS.
enable_language(CXX)
add_executable(run_onnxruntime EXCLUDE_FROM_ALL run_onnxruntime.cpp)
set_target_properties(run_onnxruntime PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_include_directories(run_onnxruntime SYSTEM PRIVATE ${ORT_HEADERS})
target_link_libraries(run_onnxruntime PRIVATE twite_onnxruntime test_driver pthread)
