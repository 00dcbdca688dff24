# A stand-in for NNRt's library, under that library's name.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(neural_network_runtime MODULE ${sources})
target_include_directories(neural_network_runtime PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(neural_network_runtime PRIVATE _GNU_SOURCE)
target_link_libraries(neural_network_runtime PRIVATE m)
