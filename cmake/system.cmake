# What differs from one operating system to the next. It sets:
#   twite_system       posix or windows: the file of that name serves outside the core
#   twite_os_folders   those of src/base/os that are compiled
#   system_libraries   what the core is linked with
set(twite_system posix)
set(system_libraries -lm)
if(WIN32)
  set(twite_system windows)
  set(twite_os_folders windows)
  set(system_libraries -ladvapi32)
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN _CRT_RAND_S _USE_MATH_DEFINES
                          _CRT_SECURE_NO_WARNINGS __USE_MINGW_ANSI_STDIO)
  if(MSVC)
    message(FATAL_ERROR "Twite needs GCC's vector types and options: build it with clang or MinGW. "
                        "A program that MSVC compiles can then use the DLL.")
  elseif(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC spills AVX registers to the stack as if it were aligned for them. It also checks formats
    # against Microsoft's old printf, which is not the one that is linked.
    add_compile_options(-Wa,-muse-unaligned-vector-move -Wno-format)
  endif()
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  if(CMAKE_SIZEOF_VOID_P EQUAL 4) # There each of its functions would have to know its arguments.
    set(TWITE_ONNXRUNTIME_API OFF)
  endif()
elseif(WASI)
  set(twite_os_folders wasi)
  set(TWITE_THREADS OFF)
  set(TWITE_FILES OFF)
  set(TWITE_PLUGIN OFF)
  set(TWITE_TFLITE_API OFF)
  set(TWITE_ONNXRUNTIME_API OFF)
elseif(APPLE)
  set(twite_os_folders posix bsd apple)
  set(system_libraries "") # libSystem has them all.
  add_compile_definitions(st_mtim=st_mtimespec) # POSIX's name for when a file was written.
  if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "Each architecture has its own kernels: build one at a time, and join the "
                        "libraries with lipo.")
  elseif(CMAKE_OSX_ARCHITECTURES)
    set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_OSX_ARCHITECTURES})
  endif()
else()
  set(twite_os_folders posix bsd unknown)
  if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
    set(twite_os_folders posix linux)
  endif()
  if(TWITE_THREADS AND NOT ANDROID) # There libc has them.
    list(APPEND system_libraries -lpthread)
  endif()
  # Android needs libraries aligned for 16 KB pages, and these CPUs may have larger ones still.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ppc|powerpc|loong)")
    add_link_options(LINKER:-z,max-page-size=65536)
  else()
    add_link_options(LINKER:-z,max-page-size=16384)
  endif()
endif()

# twite_declared_names(RESULT PREFIX HEADER...) lists the functions with a prefix that headers declare.
function(twite_declared_names result prefix)
  set(names "")
  foreach(header ${ARGN})
    file(READ ${header} text)
    string(REGEX REPLACE "//[^\n]*|typedef[^;]*|static inline[^{]*{[^}]*" "" text "${text}")
    string(REGEX MATCHALL "${prefix}[A-Za-z0-9_]*[(]" found "${text}")
    list(APPEND names ${found})
  endforeach()
  string(REPLACE "(" "" names "${names}")
  list(REMOVE_DUPLICATES names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# twite_export_only(TARGET NAME...) keeps a shared library from exporting more than these functions.
# In ELF the compiler has hidden the library's others, which leaves those of static libraries.
function(twite_export_only target)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
  if(WIN32)
    list(JOIN ARGN "\n" lines)
    file(GENERATE OUTPUT ${list} CONTENT "EXPORTS\n${lines}\n")
    target_sources(${target} PRIVATE ${list})
  elseif(APPLE)
    list(JOIN ARGN "\n_" lines)
    file(GENERATE OUTPUT ${list} CONTENT "_${lines}\n")
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${list})
  else()
    target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  endif()
endfunction()
