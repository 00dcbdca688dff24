# Training. It sees inside the core, so it needs the static library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(vector_sources ${sources})
list(FILTER sources EXCLUDE REGEX "[.]simd[.]c$")
list(FILTER vector_sources INCLUDE REGEX "[.]simd[.]c$")

# The vector code is compiled as the core's is, for each set that has floats of its own.
set(float_isas ${twite_isas})
list(FILTER float_isas EXCLUDE REGEX "vnni|dot|i8mm")
foreach(isa ${float_isas})
  add_library(twite_train_${isa} OBJECT ${vector_sources})
  target_link_libraries(twite_train_${isa} PRIVATE twite_internal)
  foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES SYSTEM_INCLUDE_DIRECTORIES)
    get_target_property(value twite_${isa} ${property})
    if(value)
      set_property(TARGET twite_train_${isa} PROPERTY ${property} ${value})
    endif()
  endforeach()
  target_include_directories(twite_train_${isa} PRIVATE ..)
  set_target_properties(twite_train_${isa} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                      C_VISIBILITY_PRESET hidden)
  list(APPEND sources $<TARGET_OBJECTS:twite_train_${isa}>)
  string(APPEND built_isas "X(${isa})")
endforeach()
set_source_files_properties(kernels/routines.c PROPERTIES COMPILE_DEFINITIONS "TR_ISAS=${built_isas}")

add_library(twite_train STATIC ${sources})
target_include_directories(twite_train PRIVATE ..)
target_link_libraries(twite_train PUBLIC twite_static PRIVATE $<BUILD_INTERFACE:twite_internal>)
twite_offer_library(twite_train train PKG_CONFIG twite-train ABOUT "Fine-tunes Twite's models"
                    LIBS "-ltwite_train -l:libtwite.a ${system_flags}")
