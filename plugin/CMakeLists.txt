# Finding and loading delegates' plug-ins, on the public API alone.
add_library(twite_plugin STATIC plugin.c)
target_include_directories(twite_plugin PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(twite_plugin PRIVATE _GNU_SOURCE
  INSTALL_FOLDER="${CMAKE_INSTALL_PREFIX}/${TWITE_DELEGATE_DESTINATION}")
target_link_libraries(twite_plugin PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(twite_plugin PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS twite_plugin)
