# Writes the C file OUTPUT, with a digest of the core's sources and of how they are compiled (FACTS).
# Packed weights in a cache are used only by a build with the same digest.
file(GLOB_RECURSE files ${CMAKE_CURRENT_LIST_DIR}/*.[ch] ${CMAKE_CURRENT_LIST_DIR}/*.cmake
     ${CMAKE_CURRENT_LIST_DIR}/../include/*.h)
foreach(file ${files} ${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt)
  file(SHA1 ${file} digest)
  string(APPEND FACTS ${digest})
endforeach()
string(SHA256 digest "${FACTS}")
file(WRITE ${OUTPUT} "extern const char tw_build_id[];\nconst char tw_build_id[] = \"${digest}\";\n")
