# The module for twite.js: the core, the picture routines and glue.c. `make web` then shrinks it.
add_compile_definitions(TW_ONLY_STRETCHES)
add_compile_options($<$<CONFIG:Release>:-Os> "SHELL:-mllvm -disable-lsr") # See cmake/wasm_size.cmake.
add_executable(twite_web glue.c)
include(${PROJECT_SOURCE_DIR}/libs/media/pictures.cmake)
twite_add_pictures(twite_web)
target_link_libraries(twite_web PRIVATE twite_static)
set_target_properties(twite_web PROPERTIES
  OUTPUT_NAME linked.wasm
  SUFFIX ""
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/twite.js)

# It exports just the functions that the script calls. Below 2 GiB, no address looks negative.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS twite.js)
file(READ twite.js script)
string(REGEX MATCHALL "(twite|web)_[a-z_]+[(]" names "${script}")
list(TRANSFORM names REPLACE "(.+)[(]" "LINKER:--export=\\1")
target_link_options(twite_web PRIVATE -mexec-model=reactor LINKER:--max-memory=2147483648 ${names}
                    $<$<CONFIG:Release>:LINKER:--strip-debug>)
