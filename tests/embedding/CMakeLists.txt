# Programs that need only the core and libc, so that they build for any CPU.
add_library(test_driver STATIC driver.c)
target_include_directories(test_driver PUBLIC .)

add_executable(run_arrays run_arrays.c)
target_link_libraries(run_arrays PRIVATE test_driver twite_static)

add_executable(test_port test_port.c)
target_link_libraries(test_port PRIVATE twite_static twite_internal)
add_test(NAME test_port COMMAND test_port WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
