# Pictures for apps and the command, and TFLite metadata for the command.
add_library(twite_media STATIC metadata.c picture.c resize.c)
target_include_directories(twite_media INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(twite_media PUBLIC twite_static PRIVATE $<BUILD_INTERFACE:twite_internal> zip)
# It calls functions of the core that the shared library does not export.
twite_offer_library(twite_media media PKG_CONFIG twite-media ABOUT "Gives pictures to Twite's models"
                    LIBS "-ltwite_media -l:libtwite.a ${system_flags}")
