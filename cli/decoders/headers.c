// What Leptonica does not read for itself in a picture's headers.
#include <leptonica/allheaders.h>
#include <libexif/exif-loader.h>
#include <stdint.h>
#include <string.h>

#include "parts.h"

static uint32_t word_at(const unsigned char *at, bool big_endian) {
  return exif_get_long(at, big_endian ? EXIF_BYTE_ORDER_MOTOROLA : EXIF_BYTE_ORDER_INTEL);
}

// PNG and WebP are lists of chunks, each with a name and a length in its first eight bytes. Gives
// where the named one's data starts, or 0.
static size_t find_chunk(const unsigned char *bytes, size_t size, bool is_png, const char *name,
                         size_t *length) {
  for (size_t at = is_png ? 8 : 12; at + 8 <= size;
       at += 8 + *length + (is_png ? 4 : *length % 2)) {
    *length = word_at(bytes + at + (is_png ? 0 : 4), is_png);
    if (*length > size - at - 8) break;
    if (memcmp(bytes + at + (is_png ? 4 : 0), name, 4) == 0) return at + 8;
  }
  return 0;
}

// EXIF data has the layout of a TIFF file. libexif wants it named, and looks no further than 64 kB,
// so it gets the header with the first directory straight after it.
static ExifData *load_directory(const unsigned char *tiff, size_t size) {
  enum { NAME = 6, HEADER = 8, DIRECTORY = 1024 };
  unsigned char block[NAME + HEADER + DIRECTORY] = "Exif";
  if (size >= NAME && memcmp(tiff, block, NAME) == 0) tiff += NAME, size -= NAME;
  if (size < HEADER) return NULL;
  const bool big_endian = *tiff == 'M';
  const size_t start = word_at(tiff + 4, big_endian);
  if (start >= size) return NULL;
  memcpy(block + NAME, tiff, 4);
  block[NAME + (big_endian ? 7 : 4)] = HEADER;
  memcpy(block + NAME + HEADER, tiff + start, L_MIN(size - start, (size_t)DIRECTORY));
  return exif_data_new_from_data(block, sizeof block);
}

static ExifData *load_exif(const unsigned char *bytes, size_t size, int format) {
  if (L_FORMAT_IS_TIFF(format)) return load_directory(bytes, size);
  if (format == IFF_PNG || format == IFF_WEBP) {
    size_t length;
    const bool is_png = format == IFF_PNG;
    const size_t at = find_chunk(bytes, size, is_png, is_png ? "eXIf" : "EXIF", &length);
    return at ? load_directory(bytes + at, length) : NULL;
  }
  ExifLoader *loader = format == IFF_JFIF_JPEG ? exif_loader_new() : NULL;
  if (!loader) return NULL;
  exif_loader_write(loader, (unsigned char *)bytes, (unsigned)size);
  ExifData *exif = exif_loader_get_data(loader);
  exif_loader_unref(loader);
  return exif;
}

int orientation_of(const unsigned char *bytes, size_t size, int format) {
  ExifData *exif = load_exif(bytes, size, format);
  if (!exif) return 1;
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  const int value = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                        ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                        : 1;
  exif_data_unref(exif);
  return value >= 1 && value <= 8 ? value : 1;
}

// Leptonica makes a grey PNG all black if one of its shades is transparent. Alpha is not used.
static size_t drop_transparency(unsigned char *bytes, size_t size) {
  size_t length = 0;
  const size_t at = find_chunk(bytes, size, true, "tRNS", &length), end = at + length + 4;
  if (!at || end > size) return size;
  memmove(bytes + at - 8, bytes + end, size - end);
  return size - (end - at + 8);
}

// Leptonica refuses a true-colour BMP with anything before or after its pixels: the padding, colour
// profiles and usual channel masks that editors write.
static size_t bare_bmp(unsigned char *bytes, size_t size) {
  enum { START = 10, INFO = 14, WIDTH = 18, HEIGHT = 22, BITS = 28, METHOD = 30, MASKS = 54 };
  enum { PLAIN = 0, BY_MASKS = 3 };
  static const unsigned char bgr[] = {0, 0, 255, 0, 0, 255, 0, 0, 255, 0, 0, 0};
  if (size < MASKS + sizeof bgr || word_at(bytes + INFO, false) < MASKS - INFO) return size;
  const uint32_t method = word_at(bytes + METHOD, false), start = word_at(bytes + START, false);
  const uint64_t row = ((uint64_t)word_at(bytes + WIDTH, false) * bytes[BITS] + 31) / 32 * 4;
  const uint64_t rows = (uint64_t)llabs((int32_t)word_at(bytes + HEIGHT, false));
  const bool is_bgr =
      method == PLAIN || (method == BY_MASKS && memcmp(bytes + MASKS, bgr, sizeof bgr) == 0);
  if (bytes[BITS] < 24 || !is_bgr || start < MASKS || start > size || !row ||
      rows > (size - start) / row)
    return size;
  memmove(bytes + MASKS, bytes + start, (size_t)(row * rows));
  exif_set_long(bytes + START, EXIF_BYTE_ORDER_INTEL, MASKS);
  exif_set_long(bytes + INFO, EXIF_BYTE_ORDER_INTEL, MASKS - INFO);
  memset(bytes + METHOD, 0, MASKS - METHOD); // And the optional fields after it.
  return MASKS + (size_t)(row * rows);
}

size_t simplify(unsigned char *bytes, size_t size, int format) {
  if (format == IFF_PNG) return drop_transparency(bytes, size);
  return format == IFF_BMP ? bare_bmp(bytes, size) : size;
}
