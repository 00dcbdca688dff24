cmake_minimum_required(VERSION 3.16)
project(twite VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")

option(TWITE_WERROR "Treat compiler warnings as errors" OFF)
set(TWITE_SANITIZE "" CACHE STRING "Sanitisers to build with, such as address,undefined or thread")

add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers $<$<BOOL:${TWITE_WERROR}>:-Werror>)
if(TWITE_SANITIZE)
  add_compile_options(-g -fsanitize=${TWITE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TWITE_SANITIZE})
endif()

add_subdirectory(src)
