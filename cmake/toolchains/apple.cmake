# Cross-compiles for macOS with Debian's clang, against the headers and the list of libSystem's
# symbols that come with Zig. ZIG_LIBC is their folder. Set CMAKE_OSX_ARCHITECTURES as on a Mac.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_LIBC)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET ${CMAKE_OSX_ARCHITECTURES}-apple-macos11)
set(CMAKE_C_FLAGS_INIT "-nostdlibinc -isystem ${ZIG_LIBC}/include/any-macos-any")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -L${ZIG_LIBC}/darwin -Wl,-fatal_warnings")
endforeach()
set(CMAKE_AR llvm-ar-22 CACHE STRING "")
set(CMAKE_RANLIB llvm-ranlib-22 CACHE STRING "")
set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-22)
