// NNRt caches a compilation only as files in a folder, and may read them again while it is in use.
// Twite caches bytes. So each program has a private folder, which is packed and unpacked.
#pragma once

#include "delegates/common/fail.h"

// Makes one under the option `scratch`, $TMPDIR or /tmp. `*folder` stays null on failure.
twite_status nnrt_folder_create(const twite_setup *setup, char **folder, twite_error *error);
twite_status nnrt_folder_unpack(const char *folder, const twite_cache *cache, twite_error *error);
// Gives the cache whatever files there are.
twite_status nnrt_folder_pack(const char *folder, const twite_cache *cache, twite_error *error);
// Deletes the files and frees the name. Null does nothing.
void nnrt_folder_remove(char *folder);
