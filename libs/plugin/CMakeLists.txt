# Finding and loading delegates' plug-ins, on the public API alone.
add_library(twite_plugin STATIC plugin.c ${twite_system}.c)
target_compile_definitions(twite_plugin PRIVATE _GNU_SOURCE
  INSTALL_FOLDER="${CMAKE_INSTALL_PREFIX}/${TWITE_DELEGATE_DESTINATION}")
target_link_libraries(twite_plugin PUBLIC ${CMAKE_DL_LIBS})
list(TRANSFORM CMAKE_DL_LIBS PREPEND " -l" OUTPUT_VARIABLE loader_flags)
twite_offer_library(twite_plugin plugin PKG_CONFIG twite-plugin ABOUT "Loads Twite's delegates"
                    LIBS "-ltwite_plugin${loader_flags}")
