# For test_builder.py, which `make test-tensorrt` runs.
twite_add_delegate(writer writer.c)
target_link_libraries(twite_delegate_writer PRIVATE tensorrt_support)
set_target_properties(twite_delegate_writer PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(write_partitions write_partitions.c)
target_link_libraries(write_partitions PRIVATE gpu_recipes twite_plugin)

add_executable(test_tensorrt_messages test_messages.c)
target_link_libraries(test_tensorrt_messages PRIVATE tensorrt_support cmocka)
add_test(NAME tensorrt_messages COMMAND test_tensorrt_messages)
