# Cross-compiles for macOS with Zig's clang, linker and headers. ZIG is the program's path, and
# CMAKE_SYSTEM_PROCESSOR is aarch64 or x86_64.
set(CMAKE_SYSTEM_NAME Darwin)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_C_COMPILER ${ZIG} cc)
set(CMAKE_C_COMPILER_TARGET ${CMAKE_SYSTEM_PROCESSOR}-macos.11.0)
set(CMAKE_C_FLAGS_INIT "-mcpu=baseline -fno-sanitize=undefined -g0")
set(CMAKE_C_ARCHIVE_CREATE "${ZIG} ar qc <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "${ZIG} ranlib <TARGET>")
set(CMAKE_INSTALL_NAME_TOOL true) # Nothing is installed.
