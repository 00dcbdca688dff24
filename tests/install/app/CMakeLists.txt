# A project in C++ alone that uses every installed library, with the static core and the shared one.
cmake_minimum_required(VERSION 3.16)
project(app LANGUAGES CXX)

find_package(twite QUIET COMPONENTS absent)
if(twite_FOUND)
  message(FATAL_ERROR "A component that is absent was found")
endif()
find_package(twite 0.1 REQUIRED COMPONENTS shared generate media package plugin tflite train)

foreach(core twite shared)
  add_executable(with_${core} main.cpp)
  target_link_libraries(with_${core} PRIVATE twite::${core} twite::media twite::package twite::plugin
                        twite::generate twite::tflite)
endforeach()

add_executable(train train.cpp)
target_link_libraries(train PRIVATE twite::train)
