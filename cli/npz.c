#include "npz.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "failure.h"
#include "npy.h"

bool is_npz(const void *start, size_t size) { return size >= 4 && memcmp(start, "PK\3\4", 4) == 0; }

static zip_t *open_archive(const char *path) {
  int code;
  zip_t *zip = zip_open(path, ZIP_RDONLY, &code);
  if (zip) return zip;
  zip_error_t cause;
  zip_error_init_with_code(&cause, code);
  fail("%s cannot be read as an .npz file: %s", path, zip_error_strerror(&cause));
  zip_error_fini(&cause);
  return NULL;
}

bool npz_list(const char *path, path_list *names) {
  zip_t *zip = open_archive(path);
  if (!zip) return false;
  const char *name;
  for (size_t i = 0; (name = zip_get_name(zip, i, 0)); i++) {
    const char *dot = strrchr(name, '.');
    const size_t length = dot && strcmp(dot, ".npy") == 0 ? (size_t)(dot - name) : strlen(name);
    paths_append(names, must(strndup(name, length)));
  }
  zip_discard(zip);
  return true;
}

static ssize_t read_member(void *member, char *to, size_t size) {
  return (ssize_t)zip_fread(member, to, size);
}

bool npz_read(const char *path, size_t index, array *values) {
  *values = (array){0};
  zip_t *zip = open_archive(path);
  if (!zip) return false;
  zip_stat_t entry;
  zip_file_t *member =
      zip_stat_index(zip, index, 0, &entry) ? NULL : zip_fopen_index(zip, index, 0);
  bool sound = member || fail("%s cannot be read as an .npz file: %s", path, zip_strerror(zip));
  if (member) {
    char *source = formatted("%s in %s", entry.name, path);
    FILE *stream = must(fopencookie(member, "r", (cookie_io_functions_t){.read = read_member}));
    sound = npy_read_stream(source, stream, entry.size, values);
    // libzip tests the checksum when it is asked for more than there is.
    if (sound && (fgetc(stream) != EOF || ferror(stream))) sound = fail("%s is damaged", source);
    fclose(stream);
    zip_fclose(member);
    free(source);
  }
  zip_discard(zip);
  return sound;
}
