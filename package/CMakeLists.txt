# nnpackage support, on the public API alone.
add_library(twite_package STATIC failure.c package.c pipeline.c store.c)
target_compile_definitions(twite_package PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_package PUBLIC twite_static PRIVATE cjson zip)
set_target_properties(twite_package PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS twite_package)
