# libtwite_tflite: TensorFlow Lite's C API, with the core inside it and no other name exported.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_tflite SHARED ${sources})
target_link_libraries(twite_tflite PRIVATE twite_static twite_compat_os)
target_compile_definitions(twite_tflite PRIVATE $<$<NOT:$<BOOL:${TWITE_FILES}>>:WITHOUT_FILES>)
twite_declared_names(names TfLite functions.h)
twite_export_only(twite_tflite ${names})
twite_offer_library(twite_tflite tflite PKG_CONFIG twite-tflite LIBS -ltwite_tflite
                    ABOUT "TensorFlow Lite's C API over Twite")
