#include "photo.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdlib.h>
#include <string.h>

#include "outputs.h"
#include "text.h"

enum { MOST_PIXELS = 1 << 27 };

static int orientation_of(const char *path) {
  ExifData *exif = exif_data_new_from_file(path);
  if (!exif) return 1;
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  const int value = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                        ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                        : 1;
  exif_data_unref(exif);
  return value >= 1 && value <= 8 ? value : 1;
}

static photo upright(const unsigned char *stored, size_t width, size_t height, int orientation) {
  const bool transposed = orientation > 4;
  const bool from_right = orientation == 2 || orientation == 3 || orientation > 6;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const photo out = {must(calloc(width * height, 3)), transposed ? height : width,
                     transposed ? width : height};
  for (size_t y = 0; y < height; y++) {
    for (size_t x = 0; x < width; x++) {
      const size_t across = from_right ? width - 1 - x : x, down = from_bottom ? height - 1 - y : y;
      memcpy(out.rgb + 3 * (transposed ? across * height + down : down * width + across),
             stored + 3 * (y * width + x), 3);
    }
  }
  return out;
}

bool photo_read(const char *path, photo *picture) {
  int width, height;
  if (stbi_info(path, &width, &height, NULL) && (int64_t)width * height > MOST_PIXELS)
    return fail("%s is %d×%d, over the limit of %d pixels", path, width, height, MOST_PIXELS);
  unsigned char *stored = stbi_load(path, &width, &height, NULL, STBI_rgb);
  if (!stored) return fail("%s cannot be read as a picture: %s", path, stbi_failure_reason());
  *picture = upright(stored, (size_t)width, (size_t)height, orientation_of(path));
  stbi_image_free(stored);
  return true;
}

static void append(void *file, void *data, int size) { fwrite(data, 1, (size_t)size, file); }

bool photo_write_png(const char *path, const photo *picture) {
  draft file;
  if (!stbi_write_png_to_func(append, draft_begin(&file), (int)picture->width, (int)picture->height,
                              3, picture->rgb, 0))
    must(NULL);
  return draft_save(&file, path);
}
