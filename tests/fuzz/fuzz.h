// What the fuzz targets share.
#pragma once

#include <stddef.h>
#include <stdint.h>

// libFuzzer's interface, which replay.c uses too. Only the first is needed.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *result, size_t room, unsigned seed);

// exercise.c: opens a model, from `path` if that is given, then runs, resizes and runs it. The
// kernels, threads, inputs and new shapes follow from the bytes.
void exercise(const uint8_t *bytes, size_t size, const char *path);
// Reads each byte, for the sanitiser to check.
void touch(const void *bytes, size_t size);

// folder.c: writes a file in a folder of the process's own. Its path holds until the next call.
const char *place_file(const char *name, const void *bytes, size_t size);
const char *own_folder(void);
