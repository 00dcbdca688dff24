# Each core/test_*.c is a cmocka program, which may include the headers of src/.
file(GLOB programs CONFIGURE_DEPENDS core/test_*.c)
file(GLOB support CONFIGURE_DEPENDS core/support/*.c)

set(libraries twite_static twite_internal cmocka ${CMAKE_DL_LIBS})
if(support)
  add_library(test_support STATIC ${support})
  target_link_libraries(test_support PUBLIC ${libraries})
  set(libraries test_support)
endif()

foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${libraries})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endforeach()

# This test sees every call of these that the library makes.
foreach(function malloc calloc realloc free posix_memalign pthread_mutex_lock)
  target_link_options(test_realtime PRIVATE LINKER:--wrap=${function})
endforeach()

if(TWITE_DELEGATES)
  add_subdirectory(gpu)
endif()
