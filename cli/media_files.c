#include "media_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "failure.h"
#include "npy.h"
#include "npz.h"
#include "outputs.h"
#include "plugin/loader.h"
#include "reading.h"

enum { MOST_PICTURE_BYTES = 1 << 30 };

// The module lies beside the command in a build folder and in a wheel, or else where it installs.
static const decoders *load_decoders(void) {
  static const decoders *loaded;
  char own[TW_LOADER_PATH];
  if (loaded) return loaded;
  const int folder = tw_loader_own_path(own) ? (int)(strrchr(own, '/') - own) : 0;
  char *beside = formatted("%.*s/%s", folder, own, DECODERS_NAME);
  char *installed = formatted("%.*s/%s/%s", folder, own, DECODERS_FOLDER, DECODERS_NAME);
  void *module = dlopen(access(beside, F_OK) ? installed : beside, RTLD_LAZY | RTLD_LOCAL);
  loaded = module ? dlsym(module, "twite_decoders") : NULL;
  if (!loaded) fail("pictures and sounds need the command's decoders: %s", dlerror());
  free(beside);
  free(installed);
  return loaded;
}

static bool is_named_raw(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot && (strcasecmp(dot, ".raw") == 0 || strcasecmp(dot, ".bin") == 0);
}

static file_kind kind_by_start(const char *path, const unsigned char *start, size_t size) {
  if (is_npy(start, size)) return NPY_FILE;
  if (is_named_raw(path)) return RAW_FILE;
  if (is_npz(start, size)) return NPZ_FILE;
  if (!size) return fail("%s is empty", path), NO_FILE;
  const decoders *with = load_decoders();
  if (!with) return NO_FILE;
  if (with->is_picture(start)) return PICTURE_FILE;
  if (with->is_sound(path)) return SOUND_FILE;
  fail("%s is not an .npy file, nor a picture or a sound in a known format", path);
  return NO_FILE;
}

file_kind kind_of_file(const char *path) {
  struct stat status; // A pipe can be read only once.
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) return NPY_FILE;
  FILE *file = fopen(path, "rb");
  if (!file) return fail("cannot open %s: %s", path, strerror(errno)), NO_FILE;
  unsigned char start[PICTURE_START_BYTES] = {0};
  const size_t size = fread(start, 1, sizeof start, file);
  fclose(file);
  return kind_by_start(path, start, size);
}

bool photo_read(const char *path, photo *picture) {
  const decoders *with = load_decoders();
  size_t size;
  char *bytes = with ? read_file(path, MOST_PICTURE_BYTES, &size) : NULL;
  if (!bytes) return false;
  const char *fault = size > MOST_PICTURE_BYTES
                          ? "it is over the limit of 1 GiB"
                          : with->decode_picture((unsigned char *)bytes, size, picture);
  free(bytes);
  return !fault || fail("%s cannot be read as a picture: %s", path, fault);
}

bool photo_write_png(const char *path, const photo *picture) {
  const decoders *with = load_decoders();
  if (!with) return false;
  unsigned char *bytes = NULL;
  size_t size = 0;
  const char *fault = with->encode_png(picture, &bytes, &size);
  const bool saved = fault ? fail("cannot write %s: %s", path, fault)
                           : save_files(&(twite_new_file){path, {{bytes, size}}}, 1);
  free(bytes);
  return saved;
}

bool photo_of_text(const char *text, size_t height, photo *label) {
  const decoders *with = load_decoders();
  const char *fault = with ? with->letter(text, height, label) : NULL;
  return with && (!fault || fail("cannot draw a caption: %s", fault));
}

bool sound_read(const char *path, int rate, size_t count, waveform *wave) {
  const decoders *with = load_decoders();
  const char *fault = with ? with->read_sound(path, rate, count, wave) : NULL;
  return with && (!fault || fail("%s cannot be read as a sound: %s", path, fault));
}
