// An archive is its files, then a directory of them, then an end record that gives the directory's
// place. Where a number is too large for its field, the field is all ones, and the number is in a
// record of the Zip64 extension.
#include "formats/wire/zip.h"

#include <string.h>

// Each kind of record: its size without the parts of variable length, and its fields' offsets.
enum { END_SIZE = 22, END_DIRECTORY_SIZE = 12, END_DIRECTORY_OFFSET = 16, END_COMMENT_SIZE = 20 };
enum {
  LOCATOR64_SIZE = 20,
  END64_SIZE = 56,
  END64_DIRECTORY_SIZE = 40,
  END64_DIRECTORY_OFFSET = 48
};
enum {
  ENTRY_SIZE = 46,
  ENTRY_PACKED_SIZE = 20,
  ENTRY_UNPACKED_SIZE = 24,
  ENTRY_NAME_SIZE = 28,
  ENTRY_EXTRAS_SIZE = 30,
  ENTRY_COMMENT_SIZE = 32,
  ENTRY_OFFSET = 42,
};
enum { EXTRA_SIZE = 4, EXTRA_KIND = 0, EXTRA_DATA_SIZE = 2, KIND_ZIP64 = 1 };

static uint64_t number_at(const unsigned char *bytes, size_t size) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

static size_t length_at(const unsigned char *bytes) { return (size_t)number_at(bytes, 2); }
static bool is_in_zip64(const unsigned char *field) { return number_at(field, 4) == UINT32_MAX; }

// The end record may be followed by a comment of up to 64 KiB. Null if there is no such record.
static const unsigned char *find_end(const unsigned char *bytes, size_t size) {
  for (size_t after = 0; after <= UINT16_MAX && END_SIZE + after <= size; after++) {
    const unsigned char *end = bytes + size - after - END_SIZE;
    if (memcmp(end, "PK\5\6", 4) == 0 && length_at(end + END_COMMENT_SIZE) <= after) return end;
  }
  return NULL;
}

// Where the file of a directory's entry starts; UINT64_MAX if the entry does not tell.
static uint64_t offset_of_file(const unsigned char *entry) {
  if (!is_in_zip64(entry + ENTRY_OFFSET)) return number_at(entry + ENTRY_OFFSET, 4);
  // The extra field has only the numbers that need it, and the two sizes come first.
  const size_t place = (is_in_zip64(entry + ENTRY_UNPACKED_SIZE) ? 8U : 0U) +
                       (is_in_zip64(entry + ENTRY_PACKED_SIZE) ? 8U : 0U);
  const unsigned char *extras = entry + ENTRY_SIZE + length_at(entry + ENTRY_NAME_SIZE);
  const size_t size = length_at(entry + ENTRY_EXTRAS_SIZE);
  for (size_t at = 0; at + EXTRA_SIZE + place + 8 <= size;
       at += EXTRA_SIZE + length_at(extras + at + EXTRA_DATA_SIZE))
    if (length_at(extras + at + EXTRA_KIND) == KIND_ZIP64)
      return number_at(extras + at + EXTRA_SIZE + place, 8);
  return UINT64_MAX;
}

// UINT64_MAX if the directory is empty or damaged.
static uint64_t offset_of_first_file(const unsigned char *directory, size_t size) {
  uint64_t first = UINT64_MAX;
  for (size_t at = 0; at < size;) {
    const unsigned char *entry = directory + at;
    if (size - at < ENTRY_SIZE || memcmp(entry, "PK\1\2", 4) != 0) return UINT64_MAX;
    at += ENTRY_SIZE + length_at(entry + ENTRY_NAME_SIZE) + length_at(entry + ENTRY_EXTRAS_SIZE) +
          length_at(entry + ENTRY_COMMENT_SIZE);
    if (at > size) return UINT64_MAX;
    const uint64_t offset = offset_of_file(entry);
    if (offset < first) first = offset;
  }
  return first;
}

twite_archive tw_find_appended_zip(const unsigned char *bytes, size_t size) {
  const twite_archive none = {0};
  const unsigned char *end = find_end(bytes, size);
  if (!end) return none;
  uint64_t directory_size = number_at(end + END_DIRECTORY_SIZE, 4);
  uint64_t directory_offset = number_at(end + END_DIRECTORY_OFFSET, 4);
  if (end - bytes >= END64_SIZE + LOCATOR64_SIZE &&
      memcmp(end - LOCATOR64_SIZE, "PK\6\7", 4) == 0) {
    end -= END64_SIZE + LOCATOR64_SIZE;
    directory_size = number_at(end + END64_DIRECTORY_SIZE, 8);
    directory_offset = number_at(end + END64_DIRECTORY_OFFSET, 8);
  }
  if (directory_size > (uint64_t)(end - bytes)) return none;
  // Offsets count from the start of the whole file or from that of the archive, as its writer
  // chose. So the archive is measured backwards from its directory, whose place is known.
  const unsigned char *directory = end - directory_size;
  const uint64_t first = offset_of_first_file(directory, (size_t)directory_size);
  if (first >= directory_offset || directory_offset - first > (uint64_t)(directory - bytes))
    return none;
  const unsigned char *start = directory - (directory_offset - first);
  return (twite_archive){.bytes = start, .size = (size_t)(bytes + size - start), .offset = first};
}
