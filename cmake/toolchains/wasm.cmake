# Compiles to WebAssembly with Debian's clang and wasi-libc, and runs tests in Node.
# With another clang, such as wasi-sdk's, give CMAKE_C_COMPILER.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR}) # CMake knows WASI only from 3.31 on.
set(CMAKE_SYSTEM_NAME WASI)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
if(NOT CMAKE_C_COMPILER OR CMAKE_C_COMPILER MATCHES "^/usr/bin/")
  find_program(CMAKE_C_COMPILER clang-22)
  set(CMAKE_C_FLAGS_INIT "-nostdlibinc -isystem /usr/include/wasm32-wasi")
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-B/usr/lib/wasm32-wasi -L/usr/lib/wasm32-wasi")
endif()
set(CMAKE_C_COMPILER_TARGET wasm32-wasip1)
string(APPEND CMAKE_C_FLAGS_INIT " -msimd128")
# The stack lies first in memory, so that running out of it traps and overwrites nothing. Clang
# would otherwise run whichever wasm-opt it finds.
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " --no-wasm-opt -Wl,--stack-first,-z,stack-size=786432")
set(CMAKE_CROSSCOMPILING_EMULATOR node ${CMAKE_CURRENT_LIST_DIR}/../../tests/web/wasi.js)
