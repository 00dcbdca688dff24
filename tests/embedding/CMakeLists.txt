# Programs that need only the core and libc, so that they build for any CPU.
add_library(test_driver STATIC driver.c)
target_include_directories(test_driver PUBLIC .)

add_executable(run_arrays run_arrays.c)
target_link_libraries(run_arrays PRIVATE test_driver twite_static)

if(NOT TWITE_FILES)
  return()
endif()
add_library(test_host STATIC host/folders.c host/${twite_system}.c)
target_include_directories(test_host PUBLIC host PRIVATE .)
target_compile_definitions(test_host PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)

add_executable(test_port test_port.c)
target_link_libraries(test_port PRIVATE twite_static twite_internal test_host)
add_test(NAME test_port COMMAND test_port WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(NOT TWITE_PLUGIN)
  return()
endif()
# It lies beside the shared library, where Windows looks for that.
add_executable(test_system test_system.c)
target_link_libraries(test_system PRIVATE test_host twite_shared twite_plugin)
set_target_properties(test_system PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(test_system_plugin MODULE ${PROJECT_SOURCE_DIR}/examples/delegate/example.c)
target_include_directories(test_system_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(test_system_plugin PROPERTIES
  PREFIX ""
  OUTPUT_NAME twite-example
  C_VISIBILITY_PRESET hidden)
add_dependencies(test_system test_system_plugin)
add_test(NAME test_system COMMAND test_system $<TARGET_FILE:test_system_plugin>
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
