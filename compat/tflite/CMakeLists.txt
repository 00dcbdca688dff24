# libtwite_tflite: TensorFlow Lite's C API, with the core inside it and no other name exported.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_tflite SHARED ${sources})
target_link_libraries(twite_tflite PRIVATE twite_static)
target_compile_definitions(twite_tflite PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
                           $<$<NOT:$<BOOL:${TWITE_FILES}>>:WITHOUT_FILES>)
target_link_options(twite_tflite PRIVATE LINKER:--exclude-libs,ALL)
twite_offer_library(twite_tflite tflite PKG_CONFIG twite-tflite LIBS -ltwite_tflite
                    ABOUT "TensorFlow Lite's C API over Twite")
