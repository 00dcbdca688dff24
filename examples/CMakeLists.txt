# Each source is a program. This folder also builds alone, against an installed Twite:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.16)
project(twite_examples LANGUAGES C)
if(NOT TARGET twite::twite)
  find_package(twite 0.1 REQUIRED)
endif()

file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE twite::twite)
endforeach()
target_link_libraries(classify PRIVATE leptonica)
