# Pictures for apps and the command, and TFLite metadata for the command.
add_library(twite_media STATIC metadata.c picture.c resize.c values.c)
target_include_directories(twite_media INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(twite_media PUBLIC twite_static PRIVATE twite_internal zip)
set_target_properties(twite_media PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS twite_media)
