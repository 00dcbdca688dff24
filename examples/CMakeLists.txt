# Each source is a program. One that reads pictures links stb_image.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE twite_static)
endforeach()
target_link_libraries(classify PRIVATE stb)
