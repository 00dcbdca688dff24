// Reads a file from the zip archive at a model's end.
#include <stdlib.h>
#include <string.h>
#include <twite/media.h>
#include <twite/metadata.h>
#include <zip.h>

#include "../common/failure.h"

// What libzip reads: the archive at the offset that its directory expects, with zeros in place of
// the model before it.
typedef struct stream {
  const twite_archive *archive;
  uint64_t position;
  zip_error_t error;
} stream;

static uint64_t length_of(const stream *from) {
  return from->archive->offset + from->archive->size;
}

static zip_int64_t read_stream(stream *from, unsigned char *to, uint64_t wanted) {
  const twite_archive *archive = from->archive;
  const uint64_t left = length_of(from) - from->position;
  const size_t count = (size_t)(wanted < left ? wanted : left);
  const uint64_t before = from->position < archive->offset ? archive->offset - from->position : 0;
  const size_t zeros = before < count ? (size_t)before : count;
  if (zeros) memset(to, 0, zeros);
  if (count > zeros)
    memcpy(to + zeros, (const char *)archive->bytes + (from->position + zeros - archive->offset),
           count - zeros);
  from->position += count;
  return (zip_int64_t)count;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  stream *from = context;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
  case ZIP_SOURCE_OPEN: from->position = 0; return 0;
  case ZIP_SOURCE_READ: return read_stream(from, data, size);
  case ZIP_SOURCE_TELL: return (zip_int64_t)from->position;
  case ZIP_SOURCE_ERROR: return zip_error_to_data(&from->error, data, size);
  case ZIP_SOURCE_SEEK: {
    const zip_int64_t target =
        zip_source_seek_compute_offset(from->position, length_of(from), data, size, &from->error);
    if (target >= 0) from->position = (uint64_t)target;
    return target < 0 ? -1 : 0;
  }
  case ZIP_SOURCE_STAT: {
    zip_stat_t *facts = data;
    zip_stat_init(facts);
    facts->size = length_of(from);
    facts->valid = ZIP_STAT_SIZE;
    return sizeof *facts;
  }
  default: return 0; // Closing and freeing have nothing to do.
  }
}

static twite_status absent(twite_error *error) {
  return FAIL(TWITE_INVALID, "the model does not hold this file");
}

static twite_status unreadable(zip_error_t *cause, twite_error *error) {
  if (zip_error_code_zip(cause) == ZIP_ER_MEMORY) return NO_MEMORY();
  return FAIL(TWITE_INVALID, "the model's archive is damaged: %s", zip_error_strerror(cause));
}

// Asks for one byte more than the file should have, which makes libzip test its checksum.
static twite_status read_whole(zip_t *zip, zip_uint64_t index, char *bytes, size_t size,
                               twite_error *error) {
  zip_file_t *file = zip_fopen_index(zip, index, 0);
  if (!file) return unreadable(zip_get_error(zip), error);
  char more;
  const bool is_whole =
      zip_fread(file, bytes, size) == (zip_int64_t)size && zip_fread(file, &more, 1) == 0;
  zip_fclose(file);
  return is_whole ? TWITE_OK : FAIL(TWITE_INVALID, "the file is damaged");
}

static twite_status unpack(zip_t *zip, const char *name, size_t limit, char **bytes, size_t *size,
                           twite_error *error) {
  zip_stat_t entry;
  if (zip_stat(zip, name, 0, &entry) != 0) return absent(error);
  *size = entry.size < SIZE_MAX ? (size_t)entry.size : SIZE_MAX;
  if (*size > limit || *size == SIZE_MAX)
    return FAIL(TWITE_LIMIT, "it has %zu bytes, and the limit is %zu", *size, limit);
  TRY(twite_check_memory(*size, error));
  char *content = calloc(*size + 1, 1);
  if (!content) return NO_MEMORY();
  const twite_status status = read_whole(zip, entry.index, content, *size, error);
  if (status)
    free(content);
  else
    *bytes = content;
  return status;
}

static twite_status read_packed(const twite_archive *archive, const char *name, size_t limit,
                                char **bytes, size_t *size, twite_error *error) {
  if (!archive) return absent(error);
  if (!archive->bytes)
    return FAIL(TWITE_INVALID, "the model's archive has %zu bytes: open it with `keep_metadata`",
                archive->size);
  stream from = {.archive = archive};
  zip_error_t cause;
  zip_error_init(&cause);
  zip_error_init(&from.error);
  zip_source_t *source = zip_source_function_create(serve, &from, &cause);
  zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
  const twite_status status =
      zip ? unpack(zip, name, limit, bytes, size, error) : unreadable(&cause, error);
  if (zip)
    zip_discard(zip); // And its source.
  else
    zip_source_free(source);
  zip_error_fini(&from.error);
  zip_error_fini(&cause);
  return status;
}

twite_status twite_model_packed_file(const twite_model *model, const char *name, size_t limit,
                                     char **bytes, size_t *size, twite_error *error) {
  *bytes = NULL;
  *size = 0;
  return blame_file(name, read_packed(twite_model_archive(model), name, limit, bytes, size, error),
                    error);
}
