#include "base/os/files.h"

#include "base/arith.h"
#include "base/os/file_calls.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

twite_status tw_map_descriptor(int file, uint64_t offset, uint64_t length, tw_mapping *mapping,
                               twite_error *error) {
  *mapping = (tw_mapping){0};
  tw_file_facts facts;
  if (!tw_describe_descriptor(file, &facts))
    return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  if (facts.kind == TW_FOLDER) return tw_fail(error, TWITE_INVALID, "it is a folder, not a file");
  if (facts.kind != TW_REGULAR_FILE)
    return tw_fail(error, TWITE_INVALID, "it is not a regular file");
  const uint64_t whole = facts.stamp.size;
  if (offset > whole || length > whole - offset)
    return tw_fail(error, TWITE_INVALID,
                   "the file has %" PRIu64 " bytes, and %" PRIu64 " are wanted from %" PRIu64,
                   whole, length, offset);
  if (length == 0) length = whole - offset;
  if (length == 0) return TWITE_OK;
  if (length > SIZE_MAX / 2)
    return tw_fail(error, TWITE_LIMIT, "the file is too large for this address space");
  const size_t lead = (size_t)(offset % tw_mapping_unit());
  const unsigned char *pages = tw_map_pages(file, offset - lead, lead + (size_t)length);
  if (!pages) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  *mapping = (tw_mapping){pages + lead, (size_t)length, facts.stamp};
  return TWITE_OK;
}

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error) {
  *mapping = (tw_mapping){0};
  const int file = tw_open_to_read(path);
  if (file < 0) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  const twite_status status = tw_map_descriptor(file, 0, 0, mapping, error);
  (void)tw_close(file);
  return status;
}

static bool resolve_beside(const char *path, const char *name, char resolved[TWITE_PATH_BYTES]) {
  char joined[TWITE_PATH_BYTES];
  const int folder = (int)tw_folder_length(path); // With none, the name could pass for absolute.
  const int length =
      snprintf(joined, sizeof joined, "%.*s%s%s", folder, path, folder ? "" : "./", name);
  errno = ENAMETOOLONG;
  return length >= 0 && length < TWITE_PATH_BYTES && tw_real_path(joined, resolved);
}

static bool lies_under(const char *file, const char *folder, size_t length) {
  if (length && tw_is_separator(folder[length - 1])) length--;
  return strncmp(file, folder, length) == 0 && tw_is_separator(file[length]);
}

twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error) {
  char file[TWITE_PATH_BYTES], home[TWITE_PATH_BYTES];
  if (!resolve_beside(path, name, file)) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  if ((resolve_beside(path, ".", home) && lies_under(file, home, strlen(home))) ||
      (tw_real_path(path, home) && lies_under(file, home, tw_folder_length(home))))
    return tw_map_file(file, mapping, error);
  return tw_fail(error, TWITE_INVALID, TW_OUTSIDE_FOLDER);
}

static bool was_written(tw_stamp now, tw_stamp then) {
  return now.inode == then.inode && (now.size != then.size || now.nanoseconds != then.nanoseconds);
}

bool tw_descriptor_was_written(int file, tw_stamp then) {
  tw_file_facts facts;
  return tw_describe_descriptor(file, &facts) && was_written(facts.stamp, then);
}

bool tw_path_was_written(const char *path, const char *name, tw_stamp then) {
  char beside[TWITE_PATH_BYTES];
  tw_file_facts facts;
  if (name && !resolve_beside(path, name, beside)) return false;
  return tw_describe_path(name ? beside : path, &facts) && was_written(facts.stamp, then);
}

bool tw_identify_descriptor(int file, tw_stamp mapped, bool flushes, tw_identity *identity) {
  return tw_read_identity(file, flushes, identity) &&
         memcmp(&identity->stamp, &mapped, sizeof mapped) == 0;
}

bool tw_identify_path(const char *path, const char *name, tw_stamp mapped, bool flushes,
                      tw_identity *identity) {
  char beside[TWITE_PATH_BYTES];
  if (name && !resolve_beside(path, name, beside)) return false;
  const int file = tw_open_to_read(name ? beside : path);
  if (file < 0) return false;
  const bool is_known = tw_identify_descriptor(file, mapped, flushes, identity);
  (void)tw_close(file);
  return is_known;
}

static bool holds_all(const tw_mapping *mapping, const void *bytes, size_t size) {
  const size_t offset = (uintptr_t)bytes - (uintptr_t)mapping->bytes;
  return offset < mapping->size && size <= mapping->size - offset;
}

void tw_mapping_fetch(const tw_mapping *mapping, const void *bytes, size_t size) {
  enum { WORTH_FETCHING = 128 << 10 }; // One fault brings in half of this.
  if (size < WORTH_FETCHING || !holds_all(mapping, bytes, size)) return;
  const size_t lead = (uintptr_t)bytes % tw_mapping_unit();
  tw_fetch_pages((const char *)bytes - lead, lead + size);
}

void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size) {
  enum { WORTH_DROPPING = 32 << 10 }; // The next fault would map a smaller piece again anyway.
  if (!holds_all(mapping, bytes, size)) return;
  const size_t page = tw_mapping_unit(), skipped = -(uintptr_t)bytes % page;
  if (size >= tw_max(skipped + page, WORTH_DROPPING))
    tw_drop_pages((const char *)bytes + skipped, (size - skipped) / page * page);
}

void tw_unmap(tw_mapping *mapping) {
  const size_t lead = (uintptr_t)mapping->bytes % tw_mapping_unit();
  if (mapping->bytes) tw_unmap_pages(mapping->bytes - lead, lead + mapping->size);
  *mapping = (tw_mapping){0};
}

bool tw_exists(const char *path) {
  tw_file_facts facts;
  return tw_describe_path(path, &facts);
}

void tw_read_text(const char *path, char *text, size_t size) {
  const int file = tw_open_to_read(path);
  const ptrdiff_t length = file < 0 ? 0 : tw_read_bytes(file, text, size - 1);
  text[length < 0 ? 0 : length] = 0;
  if (file >= 0) (void)tw_close(file);
}

void tw_read_numbers(const char *path, int64_t *numbers, size_t count) {
  char text[96], *at = text;
  tw_read_text(path, text, sizeof text);
  for (size_t i = 0; i < count; i++) numbers[i] = strtoll(at, &at, 10);
}
