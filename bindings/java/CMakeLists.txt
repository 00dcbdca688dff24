# libtwite_jni: the native half of the Java API, with the core inside it.
add_library(twite_jni SHARED src/main/c/native.c)
target_link_libraries(twite_jni PRIVATE twite_static)
set_target_properties(twite_jni PROPERTIES
  C_VISIBILITY_PRESET hidden
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
twite_export_only(twite_jni JNI_OnLoad)

if(NOT ANDROID) # The NDK has jni.h among the system's headers, and Gradle says where libraries go.
  find_package(JNI) # Only its headers are needed, and a JDK may lack its libraries.
  if(NOT JAVA_INCLUDE_PATH)
    message(FATAL_ERROR "TWITE_JAVA needs jni.h: install a JDK, or set JAVA_HOME")
  endif()
  target_include_directories(twite_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})
  set_target_properties(twite_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
