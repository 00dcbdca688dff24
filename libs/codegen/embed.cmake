# Writes the text of FILES, one after another, to OUTPUT as a C array.
foreach(file ${FILES})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND all "${bytes}10,\n")
endforeach()
file(WRITE ${OUTPUT} "const unsigned char cg_library_text[] = {\n${all}0};\n")
