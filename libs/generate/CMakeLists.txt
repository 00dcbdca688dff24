# Generation with language and speech models, on the public API alone.
add_library(twite_generate STATIC caches.c decoder.c folder.c generator.c sample.c)
target_compile_definitions(twite_generate PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_generate PUBLIC twite_static PRIVATE cjson)
twite_offer_library(twite_generate generate PKG_CONFIG twite-generate
                    ABOUT "Generates tokens with language and speech models on Twite"
                    LIBS "-ltwite_generate -ltwite -lcjson -lm" STATIC_LIBS ${system_flags})
