# The ONNX writer, on twite/extend.h alone. The command and plug-ins include "export/onnx.h".
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(twite_export STATIC ${sources})
target_include_directories(twite_export PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/libs)
target_link_libraries(twite_export PUBLIC m)
set_target_properties(twite_export PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
