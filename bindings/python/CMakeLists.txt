# The Python package. pip builds it through pyproject.toml. Any other build leaves it ready to
# import in python/ of the build folder, for the tests and the benchmark.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later with its headers, and NumPy. "
                      "On Debian:\n  sudo apt-get install python3-dev")
endif()

set(package ${PROJECT_BINARY_DIR}/python/twite)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
if(NOT TARGET twite_generate)
  list(FILTER sources EXCLUDE REGEX /generate.c$)
  set_source_files_properties(native/module.c PROPERTIES COMPILE_DEFINITIONS WITHOUT_GENERATE)
endif()
add_library(twite_python MODULE ${sources})
target_link_libraries(twite_python PRIVATE twite_train twite_static twite_plugin Python::Module Python::NumPy)
foreach(part generate media package)
  if(TARGET twite_${part})
    target_link_libraries(twite_python PRIVATE twite_${part})
  else()
    target_sources(twite_python PRIVATE native/absent/${part}.c)
  endif()
endforeach()
if(NOT TARGET twite_media)
  include(${PROJECT_SOURCE_DIR}/libs/media/pictures.cmake)
  twite_add_pictures(twite_python)
endif()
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
  install(TARGETS twite_python DESTINATION twite)
  if(TARGET twite_cli)
    install(TARGETS twite_cli twite_decoders DESTINATION twite)
  else()
    file(WRITE ${package}/command-needs.txt "${twite_missing_packages}")
    install(FILES ${package}/command-needs.txt DESTINATION twite)
  endif()
  if(TARGET twite_onnxruntime) # Where GenAI looks for it.
    install(PROGRAMS $<TARGET_FILE:twite_onnxruntime> DESTINATION twite/onnxruntime/capi)
  endif()
  install(FILES _twite_command.py DESTINATION .)
else()
  file(MAKE_DIRECTORY ${package})
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/delegates ${package}/delegates SYMBOLIC)
  if(IS_SYMLINK ${package}/onnxruntime) # Nothing may be written through it, into the sources.
    file(REMOVE ${package}/onnxruntime)
  endif()
  file(MAKE_DIRECTORY ${package}/onnxruntime/capi)
  set(home ${CMAKE_CURRENT_SOURCE_DIR}/twite)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${home} twite/*.py twite/generate
       twite/onnxruntime/*.py twite/onnxruntime/capi/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${home}/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  if(TARGET twite_onnxruntime)
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/onnxruntime/libonnxruntime.so.1
         ${package}/onnxruntime/capi/libonnxruntime.so.1 SYMBOLIC)
  endif()
endif()
