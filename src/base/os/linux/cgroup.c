#include "base/os/linux/cgroup.h"

#include "base/arith.h"
#include "base/os/files.h"

#include <stdio.h>
#include <string.h>

enum { PATH_BYTES = 1024, LISTING_BYTES = 4096 };

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void read_setting(const char *group, const char *name, int64_t *numbers, size_t count) {
  char path[PATH_BYTES + 32];
  (void)snprintf(path, sizeof path, "%s/%s", group, name);
  tw_read_numbers(path, numbers, count);
}

// These read one group's own limit. A file says "max" or -1 for none.
typedef uint64_t limit_reader(const char *group, bool is_version_1);

static uint64_t read_cpus(const char *group, bool is_version_1) {
  int64_t share[2] = {0}; // Microseconds allowed, and in what period.
  read_setting(group, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", share, is_version_1 ? 1 : 2);
  if (is_version_1 && share[0] > 0) read_setting(group, "cpu.cfs_period_us", &share[1], 1);
  return share[0] > 0 && share[1] > 0 ? (uint64_t)(share[0] / share[1]) : UINT64_MAX;
}

static uint64_t read_memory(const char *group, bool is_version_1) {
  int64_t bytes;
  read_setting(group, is_version_1 ? "memory.limit_in_bytes" : "memory.max", &bytes, 1);
  return bytes > 0 ? (uint64_t)bytes : UINT64_MAX;
}

// Finds the process's group in the text of /proc/self/cgroup, which it cuts up. Each line is
// "number:controllers:path". Version 1 has a line that lists the controller, and version 2 has one
// line that lists none.
static const char *find_group(char *listing, const char *controller, bool *is_version_1) {
  const char *found = "";
  char *lines, *names;
  *is_version_1 = false;
  for (char *line = strtok_r(listing, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
    char *list = strchr(line, ':'), *path = list ? strchr(++list, ':') : NULL;
    if (!path) continue;
    *path++ = 0;
    if (!*list) found = path;
    for (char *name = strtok_r(list, ",", &names); name; name = strtok_r(NULL, ",", &names)) {
      *is_version_1 = strcmp(name, controller) == 0;
      if (*is_version_1) return path;
    }
  }
  return found;
}

static uint64_t least_limit(const char *root, const char *controller, limit_reader *read_limit) {
  char listing[LISTING_BYTES], group[PATH_BYTES];
  (void)snprintf(group, sizeof group, "%s/proc/self/cgroup", root);
  tw_read_text(group, listing, sizeof listing);
  bool is_version_1;
  const char *path = find_group(listing, controller, &is_version_1);
  // A path that starts with "/.." leads to a group that this process cannot see.
  if (strcmp(path, "/") == 0 || strncmp(path, "/..", 3) == 0) path = "";
  const size_t top = (size_t)snprintf(group, sizeof group, "%s/sys/fs/cgroup%s%s", root,
                                      is_version_1 ? "/" : "", is_version_1 ? controller : "");
  if (top >= sizeof group) return UINT64_MAX;
  // A container may be shown only its own part of the tree, while the path starts from the host's
  // top. So leading parts of the path are dropped until it names a folder.
  for (;; path += 1 + strcspn(path + 1, "/")) {
    (void)snprintf(group + top, sizeof group - top, "%s", path);
    if (!*path || tw_exists(group)) break;
  }
  uint64_t limit = read_limit(group, is_version_1);
  for (char *slash; (slash = strrchr(group + top, '/'));) {
    *slash = 0;
    limit = least(limit, read_limit(group, is_version_1));
  }
  return limit;
}

uint64_t tw_cgroup_cpus(const char *root) { return least_limit(root, "cpu", read_cpus); }
uint64_t tw_cgroup_memory(const char *root) { return least_limit(root, "memory", read_memory); }
