# What plug-ins share. One links delegate_common, and includes "delegates/common/NAME.h".
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(delegate_common STATIC ${sources})
target_include_directories(delegate_common PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_link_libraries(delegate_common PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(delegate_common PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)
