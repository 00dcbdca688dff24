# The drop-ins' calls of the operating system. Each links only the files that it uses.
file(GLOB sources CONFIGURE_DEPENDS ${twite_system}/*.c)
add_library(twite_compat_os STATIC ${sources})
target_compile_definitions(twite_compat_os PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)
set_target_properties(twite_compat_os PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
