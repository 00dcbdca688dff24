# The twite command, on the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.c train/*.c)
list(FILTER sources EXCLUDE REGEX /main.c$)
add_library(twite_commands STATIC ${sources} limits/measure.c)
target_compile_definitions(twite_commands PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_commands PUBLIC twite_package twite_plugin twite_export twite_media
                      twite_generate twite_codegen twite_train cjson popt zip)
add_executable(twite_cli main.c)
target_link_libraries(twite_cli PRIVATE twite_commands)
set_target_properties(twite_cli PROPERTIES
  OUTPUT_NAME twite
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(TWITE_INSTALL)
  install(TARGETS twite_cli)
  install(FILES twite.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# The picture and sound libraries, in a module that the command opens when it needs them.
file(GLOB sources CONFIGURE_DEPENDS decoders/*.c)
add_library(twite_decoders MODULE ${sources})
target_compile_definitions(twite_decoders PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_decoders PRIVATE leptonica exif sndfile soxr m)
set_target_properties(twite_decoders PROPERTIES
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(twite_cli twite_decoders)
set(from_command .)
if(TWITE_INSTALL)
  install(TARGETS twite_decoders DESTINATION ${CMAKE_INSTALL_LIBDIR}/twite-command)
  file(RELATIVE_PATH from_command ${CMAKE_INSTALL_FULL_BINDIR}
       ${CMAKE_INSTALL_FULL_LIBDIR}/twite-command)
endif()
set_source_files_properties(media_files.c PROPERTIES COMPILE_DEFINITIONS
  "DECODERS_FOLDER=\"${from_command}\";DECODERS_NAME=\"libtwite_decoders${CMAKE_SHARED_MODULE_SUFFIX}\"")

# The loops that find the CPU's limits, with the flags of each instruction set that the core has.
foreach(isa ${twite_isas})
  get_target_property(flags twite_${isa} COMPILE_OPTIONS)
  add_library(twite_${isa}_loops OBJECT limits/loops.c)
  target_compile_options(twite_${isa}_loops PRIVATE ${flags} -O2 -ffp-contract=fast)
  target_compile_definitions(twite_${isa}_loops PRIVATE LOOPS=${isa}_loops)
  target_link_libraries(twite_cli PRIVATE twite_${isa}_loops)
  string(APPEND built_isas "X(${isa})")
endforeach()
set_source_files_properties(limits/measure.c PROPERTIES COMPILE_DEFINITIONS "BUILT_ISAS=${built_isas}")
