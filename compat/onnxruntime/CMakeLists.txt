# libonnxruntime: ONNX Runtime's C API, with the core inside it and no other name exported. It has
# the real library's name, so it is built and installed in a folder of its own.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_onnxruntime SHARED ${sources})
target_link_libraries(twite_onnxruntime PRIVATE twite_static twite_compat_os)
set_target_properties(twite_onnxruntime PROPERTIES
  OUTPUT_NAME onnxruntime
  SOVERSION 1
  C_VISIBILITY_PRESET hidden
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime)
twite_export_only(twite_onnxruntime OrtGetApiBase OrtSessionOptionsAppendExecutionProvider_CPU)
set(newest_api 40)
set_source_files_properties(table.c PROPERTIES COMPILE_DEFINITIONS NEWEST_API=${newest_api})
if(TWITE_INSTALL)
  install(TARGETS twite_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR}/twite-onnxruntime)
endif()
if(WIN32 OR APPLE) # Their symbols have no versions.
  return()
endif()

# A program that was linked with ONNX Runtime asks for that release's symbol version, such as
# VERS_1.28.2. The loader wants the version to exist, and then takes a symbol that has none.
set(versions "")
foreach(minor RANGE ${newest_api})
  foreach(patch RANGE 5)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
set(script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
file(GENERATE OUTPUT ${script} CONTENT "${versions}")
set_target_properties(twite_onnxruntime PROPERTIES LINK_DEPENDS ${script})
target_link_options(twite_onnxruntime PRIVATE LINKER:--version-script=${script})
