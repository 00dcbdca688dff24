# A project of its own, which needs nothing of Twite but its headers:
#   cmake -S examples/delegate -B /tmp/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/example
#   TWITE_DELEGATE_PATH=/tmp/example twite inspect MODEL --delegate example
cmake_minimum_required(VERSION 3.18)
project(twite_example_delegate LANGUAGES C)

find_path(TWITE_HEADERS twite/extend.h REQUIRED)
add_library(twite-example MODULE example.c)
target_include_directories(twite-example PRIVATE ${TWITE_HEADERS})
set_target_properties(twite-example PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
