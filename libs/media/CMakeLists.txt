# Pictures, and the files that are packed in a model, on the public API alone.
add_library(twite_media STATIC archive.c)
include(pictures.cmake)
twite_add_pictures(twite_media)
target_include_directories(twite_media INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(twite_media PUBLIC twite_static PRIVATE zip)
twite_offer_library(twite_media media PKG_CONFIG twite-media
                    ABOUT "Gives pictures to Twite's models, and reads their labels"
                    LIBS "-ltwite_media -ltwite -lzip -lm" STATIC_LIBS ${system_flags})
