# nnpackage support, on the public API alone.
add_library(twite_package STATIC budget.c package.c pipeline.c store.c)
target_compile_definitions(twite_package PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_package PUBLIC twite_static PRIVATE cjson zip)
twite_offer_library(twite_package package PKG_CONFIG twite-package ABOUT "Opens nnpackages for Twite"
                    LIBS "-ltwite_package -ltwite -lcjson -lzip" STATIC_LIBS ${system_flags})
