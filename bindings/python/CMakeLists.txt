# The Python package. pip builds it through pyproject.toml. Any other build leaves it ready to
# import in python/ of the build folder, for the tests and the benchmark.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later with its headers, and NumPy. "
                      "On Debian:\n  sudo apt-get install python3-dev")
endif()

# Those who install with pip have not read the Makefile, which would have fetched these.
include(CheckIncludeFiles)
unset(has_libraries CACHE)
check_include_files("popt.h;cjson/cJSON.h;zip.h;stb/stb_image.h;libexif/exif-data.h;sndfile.h;samplerate.h"
                    has_libraries)
if(NOT has_libraries)
  message(FATAL_ERROR "Twite's command and nnpackage reader need some libraries. "
                      "On Debian:\n  sudo apt-get install libpopt-dev libcjson-dev libzip-dev "
                      "libstb-dev libexif-dev libsndfile1-dev libsamplerate0-dev")
endif()

set(package ${PROJECT_BINARY_DIR}/python/twite)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(twite_python MODULE ${sources})
target_link_libraries(twite_python PRIVATE twite_media twite_package twite_plugin twite_generate
                      Python::Module Python::NumPy)
# Another Twite in the process must not answer this one's calls.
target_link_options(twite_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(twite_python PROPERTIES
  OUTPUT_NAME _native
  PREFIX ""
  SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  # Both look for plug-ins in `delegates` beside themselves.
  install(TARGETS twite_python twite_cli DESTINATION twite)
  install(FILES _twite_command.py DESTINATION .)
else()
  file(MAKE_DIRECTORY ${package})
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/delegates ${package}/delegates SYMBOLIC)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/twite/generate ${package}/generate SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS twite/*.py)
  foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
