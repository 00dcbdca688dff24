# libtwite_tflite: TensorFlow Lite's C API, with the core inside it and no other name exported.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_tflite SHARED ${sources})
target_link_libraries(twite_tflite PRIVATE twite_static twite_internal)
target_link_options(twite_tflite PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,max-page-size=16384)
set_target_properties(twite_tflite PROPERTIES
  C_VISIBILITY_PRESET hidden
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS twite_tflite)
