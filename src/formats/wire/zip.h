// Finds a zip archive that has been appended to a file. Nothing here unpacks it.
#pragma once

#include <twite/metadata.h>

// All zero if the bytes do not end in a sound archive that has a file in it.
twite_archive tw_find_appended_zip(const unsigned char *bytes, size_t size);
