# Plug-ins. Each folder here with a CMakeLists.txt is built; it returns early if it lacks something.

# twite_add_delegate(NAME [SOURCE...]) builds delegates/twite-NAME.so as the target
# twite_delegate_NAME, from the sources or else from all those in the folder. It links no core.
function(twite_add_delegate name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
  endif()
  set(target twite_delegate_${name})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE m ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME twite-${name}
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/delegates)
  # Those that serve only the tests are defined outside this folder.
  if(installs_delegates)
    install(TARGETS ${target} DESTINATION ${TWITE_DELEGATE_DESTINATION})
  endif()
endfunction()

set(installs_delegates ${TWITE_INSTALL})
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
