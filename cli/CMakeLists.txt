# The twite command, on the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(twite_cli ${sources})
target_compile_definitions(twite_cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_cli PRIVATE twite_package twite_plugin twite_export twite_media
                      cjson popt stb exif sndfile samplerate)
set_target_properties(twite_cli PROPERTIES
  OUTPUT_NAME twite
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(TWITE_INSTALL)
  install(TARGETS twite_cli)
endif()
