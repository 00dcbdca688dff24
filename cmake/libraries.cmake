# How programs get at the libraries: as twite::NAME in CMake, installed or not, and by pkg-config.
if(TWITE_INSTALL)
  include(GNUInstallDirs)
endif()

# twite_offer_library(TARGET NAME [PKG_CONFIG name ABOUT text LIBS flags [STATIC_LIBS flags]])
function(twite_offer_library target name)
  cmake_parse_arguments(PARSE_ARGV 2 pc "" "PKG_CONFIG;ABOUT;LIBS;STATIC_LIBS" "")
  add_library(twite::${name} ALIAS ${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
  if(NOT TWITE_INSTALL)
    return()
  endif()
  install(TARGETS ${target} EXPORT twite INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(pc_PKG_CONFIG)
    # Paths start from the file's own folder, so that the prefix can be moved.
    file(RELATIVE_PATH pc_includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    set(file ${PROJECT_BINARY_DIR}/pkgconfig/${pc_PKG_CONFIG}.pc)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${file} @ONLY)
    install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
endfunction()

# The headers and the CMake package, once all the libraries have been offered.
function(twite_install_package)
  install(DIRECTORY include/twite TYPE INCLUDE)
  include(CMakePackageConfigHelpers)
  set(version ${PROJECT_BINARY_DIR}/twite-config-version.cmake)
  write_basic_package_version_file(${version} COMPATIBILITY SameMajorVersion)
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/twite)
  install(EXPORT twite NAMESPACE twite:: FILE twite-targets.cmake DESTINATION ${folder})
  install(FILES cmake/twite-config.cmake ${version} DESTINATION ${folder})
endfunction()
