// Pictures, through Leptonica.
#include <leptonica/allheaders.h>
#include <stdint.h>
#include <string.h>

#include "huge_pages.h"
#include "parts.h"

static const char no_memory[] = "out of memory";
static char reason[256];

static void *room_for_pixels(size_t size) { return with_huge_pages(malloc(size), size); }

// Leptonica also names some formats that it cannot read, and one that only it writes.
static int format_of(const unsigned char *start) {
  int format;
  findFileFormatBuffer(start, &format);
  return format == IFF_PS || format == IFF_LPDF || format == IFF_SPIX ? IFF_UNKNOWN : format;
}

bool is_picture(const unsigned char start[PICTURE_START_BYTES]) {
  return format_of(start) != IFF_UNKNOWN;
}

// The first remark that is no warning, without the name of the function that made it.
static const char *cause_in(const char *remarks) {
  while (strncmp(remarks, "libpng warning", 14) == 0 && strchr(remarks, '\n'))
    remarks = strchr(remarks, '\n') + 1;
  if (strncmp(remarks, "Error in ", 9) == 0 && strstr(remarks, ": "))
    remarks = strstr(remarks, ": ") + 2;
  snprintf(reason, sizeof reason, "%.*s", (int)strcspn(remarks, "\n"), remarks);
  return *reason ? reason : "it is damaged";
}

static const char *check_size(int width, int height) {
  if ((int64_t)width * height <= MOST_PIXELS) return NULL;
  snprintf(reason, sizeof reason, "it is %d×%d, over the limit of %d pixels", width, height,
           MOST_PIXELS);
  return reason;
}

// A header that cannot be read is left for the decoder to explain.
static const char *check_header(const unsigned char *bytes, size_t size, int format) {
  int width = 0, height = 0;
  // Leptonica would decode these two to tell their size. A BMP is as large as its pixels.
  if (format == IFF_GIF) return check_size(bytes[6] | bytes[7] << 8, bytes[8] | bytes[9] << 8);
  if (format == IFF_BMP) return NULL;
  catch_remarks();
  pixReadHeaderMem(bytes, size, NULL, &width, &height, NULL, NULL, NULL);
  end_remarks();
  return check_size(width, height);
}

static const char *decode(const unsigned char *bytes, size_t size, int format, PIX **pix) {
  int warnings = 0;
  catch_remarks();
  // Cameras write JPEGs with a harmless flaw, such as stray bytes between two parts.
  *pix = format == IFF_JFIF_JPEG
             ? pixReadMemJpeg(bytes, size, 0, 1, &warnings, L_JPEG_CONTINUE_WITH_BAD_DATA)
             : pixReadMem(bytes, size);
  const char *remarks = end_remarks();
  if (!*pix || warnings > 1 || strstr(remarks, "premature end of data")) return cause_in(remarks);
  if (pixGetDepth(*pix) == 16 && (format == IFF_BMP || format == IFF_PNM)) // It misreads them.
    return "this format is not supported with 16 bits for a pixel";
  return check_size(pixGetWidth(*pix), pixGetHeight(*pix));
}

// Leptonica's pixel is a word, with red in its top byte. It gives that up for three bytes.
static photo pack_in_place(PIX *pix, bool blue_first) {
  const size_t width = (size_t)pixGetWidth(pix), height = (size_t)pixGetHeight(pix);
  uint32_t *words = pixExtractData(pix);
  unsigned char *rgb = (unsigned char *)words;
  for (size_t i = 0; words && i < width * height; i++) {
    const uint32_t bytes = blue_first ? words[i] >> 8 : __builtin_bswap32(words[i]);
    memcpy(rgb + 3 * i, &bytes, sizeof bytes);
  }
  return (photo){rgb, width, height};
}

static photo turn_upright(PIX *pix, int orientation) {
  const ptrdiff_t width = pixGetWidth(pix), height = pixGetHeight(pix);
  const bool transposed = orientation > 4;
  const bool from_right = orientation == 2 || orientation == 3 || orientation > 6;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const ptrdiff_t across = from_right ? -1 : 1, down = from_bottom ? -width : width;
  const uint32_t *first =
      pixGetData(pix) + (from_right ? width - 1 : 0) + (from_bottom ? (height - 1) * width : 0);
  const ptrdiff_t columns = transposed ? height : width, rows = transposed ? width : height;
  const ptrdiff_t next_column = transposed ? down : across, next_row = transposed ? across : down;
  const ptrdiff_t band = transposed ? 64 : columns; // So that the lines it reads stay in the cache.
  unsigned char *rgb = room_for_pixels((size_t)(width * height) * 3);
  for (ptrdiff_t left = 0; rgb && left < columns; left += band) {
    for (ptrdiff_t y = 0; y < rows; y++) {
      for (ptrdiff_t x = left; x < L_MIN(left + band, columns); x++) {
        const uint32_t bytes = __builtin_bswap32(first[y * next_row + x * next_column]);
        memcpy(rgb + 3 * (y * columns + x), &bytes, 3);
      }
    }
  }
  return (photo){rgb, (size_t)columns, (size_t)rows};
}

// It may take the pixels out of `pix`. Gives false if there is no memory.
static bool to_photo(PIX *pix, int orientation, bool blue_first, photo *out) {
  PIX *converted = pixGetDepth(pix) == 32 ? NULL : pixConvertTo32(pix);
  PIX *colours = pixGetDepth(pix) == 32 ? pix : converted;
  if (!colours) return false;
  *out = orientation == 1 ? pack_in_place(colours, blue_first) : turn_upright(colours, orientation);
  pixDestroy(&converted);
  return out->rgb;
}

const char *decode_picture(unsigned char *bytes, size_t size, photo *picture) {
  const int format = size < PICTURE_START_BYTES ? IFF_UNKNOWN : format_of(bytes);
  if (format == IFF_UNKNOWN) return "its format is not known";
  setMsgSeverity(L_SEVERITY_ERROR);
  setPixMemoryManager(room_for_pixels, free);
  // Before 1.83, Leptonica takes a 32-bit BMP's blue for its red.
  const bool blue_first =
      LIBLEPT_MINOR_VERSION < 83 && format == IFF_BMP && size > 28 && bytes[28] == 32;
  int orientation = orientation_of(bytes, size, format);
  size = simplify(bytes, size, format);
  PIX *pix = NULL;
  const char *fault = check_header(bytes, size, format);
  if (!fault) fault = decode(bytes, size, format, &pix);
  // It turns a TIFF itself, but leaves a colour one of orientation 8 upside down.
  if (!fault && format == IFF_TIFF) orientation = orientation == 8 && pixGetSpp(pix) > 1 ? 3 : 1;
  if (!fault && !to_photo(pix, orientation, blue_first, picture)) fault = no_memory;
  pixDestroy(&pix);
  return fault;
}

const char *encode_png(const photo *picture, unsigned char **bytes, size_t *size) {
  catch_remarks();
  PIX *pix = pixCreate((int)picture->width, (int)picture->height, 32);
  const unsigned char *from = picture->rgb;
  for (size_t i = 0; pix && i < picture->width * picture->height; i++, from += 3)
    composeRGBPixel(from[0], from[1], from[2], pixGetData(pix) + i);
  const bool is_encoded =
      pix && !pixSetZlibCompression(pix, 1) && !pixWriteMemPng(bytes, size, pix, 0);
  pixDestroy(&pix);
  const char *remarks = end_remarks();
  return is_encoded ? NULL : cause_in(remarks);
}

const char *letter(const char *text, size_t height, photo *label) {
  enum { POINTS = 10, MARGIN = 6 };
  static L_BMF *font;
  if (!font && !(font = bmfCreate(NULL, POINTS))) return no_memory;
  int width = 0;
  bmfGetStringWidth(font, text, &width);
  PIX *large = pixCreate(width + 2 * MARGIN, font->lineheight + MARGIN, 8);
  if (!large) return no_memory;
  pixSetTextline(large, font, text, 255, MARGIN, font->baseline2 + MARGIN / 2, NULL, NULL);
  PIX *fitted = pixScaleToSize(large, 0, (int)height);
  const bool is_made = fitted && to_photo(fitted, 1, false, label);
  pixDestroy(&large);
  pixDestroy(&fitted);
  return is_made ? NULL : no_memory;
}
