# Those who install with pip have not read the Makefile, which would have fetched the libraries. So
# each part that needs one is built only if that is there.
include(CheckIncludeFile)

set(twite_missing_packages "")
foreach(pair popt:popt.h cjson:cjson/cJSON.h zip:zip.h leptonica:leptonica/allheaders.h
             exif:libexif/exif-data.h sndfile1:sndfile.h soxr:soxr.h)
  string(REPLACE : ";" pair ${pair})
  list(GET pair 0 name)
  list(GET pair 1 header)
  unset(has_${name} CACHE)
  check_include_file(${header} has_${name})
  if(NOT has_${name})
    list(APPEND twite_missing_packages lib${name}-dev)
  endif()
endforeach()
list(JOIN twite_missing_packages " " twite_missing_packages)

if(twite_missing_packages)
  message(WARNING "The twite command is left out. On Debian it needs:\n"
                  "  sudo apt-get install ${twite_missing_packages}")
  set(TWITE_CLI OFF)
endif()
if(NOT has_cjson)
  set(TWITE_GENERATE OFF)
endif()
if(NOT has_zip)
  set(TWITE_MEDIA OFF)
endif()
if(NOT has_cjson OR NOT has_zip)
  set(TWITE_PACKAGE OFF)
endif()
