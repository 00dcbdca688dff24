# A program on the published C++ headers, which scripts/need-onnxruntime-headers puts in ORT_HEADERS.
enable_language(CXX)
add_executable(run_onnxruntime EXCLUDE_FROM_ALL run_onnxruntime.cpp)
target_compile_features(run_onnxruntime PRIVATE cxx_std_17)
target_include_directories(run_onnxruntime SYSTEM PRIVATE ${ORT_HEADERS})
target_link_libraries(run_onnxruntime PRIVATE twite_onnxruntime test_driver pthread)
