// What the module's files share. decoders.h describes the functions that it offers.
#pragma once

#include "decoders.h"

bool is_picture(const unsigned char start[PICTURE_START_BYTES]);
const char *decode_picture(unsigned char *bytes, size_t size, photo *picture);
const char *encode_png(const photo *picture, unsigned char **bytes, size_t *size);
const char *letter(const char *text, size_t height, photo *label);
bool is_sound(const char *path);
const char *read_sound(const char *path, int rate, size_t count, waveform *wave);

// The codecs print their remarks, and some cannot be told not to. Between these two calls standard
// error is caught; the second gives the start of what was written.
void catch_remarks(void);
const char *end_remarks(void);

// In the next two, `format` is one of Leptonica's IFF_ names.

// The file's EXIF orientation, from 1 to 8.
int orientation_of(const unsigned char *bytes, size_t size, int format);
// Rewrites the valid files that Leptonica would refuse or misread, and gives the new size.
size_t simplify(unsigned char *bytes, size_t size, int format);
