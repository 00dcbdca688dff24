// The limits of control groups, read from a mock of /proc and /sys.
#include "support/graphs.h"

#include "base/os/linux/cgroup.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define GROUPS "sys/fs/cgroup/"
#define LISTING "proc/self/cgroup"
#define NONE UINT64_MAX

typedef struct tree {
  const char *what;
  uint64_t cpus, memory;
  const char *files[8][2];
} tree;

static const tree trees[] = {
    {"nothing", NONE, NONE},
    {"a container with version 2",
     1,
     4096,
     {{LISTING, "0::/\n"}, {GROUPS "cpu.max", "150000 100000\n"}, {GROUPS "memory.max", "4096\n"}}},
    {"a service, whose slice has the lower CPU quota",
     2,
     5000000000,
     {{LISTING, "0::/a.slice/b:c.service\n"},
      {GROUPS "a.slice/cpu.max", "200000 100000\n"},
      {GROUPS "a.slice/memory.max", "6000000000\n"},
      {GROUPS "a.slice/b:c.service/cpu.max", "150000 50000\n"},
      {GROUPS "a.slice/b:c.service/memory.max", "5000000000\n"},
      {GROUPS "a.slice/other/memory.max", "1\n"}}},
    {"groups with no limit",
     NONE,
     NONE,
     {{LISTING, "0::/a\n"},
      {GROUPS "a/cpu.max", "max 100000\n"},
      {GROUPS "a/memory.max", "max\n"}}},
    {"version 1 beside an empty version 2",
     3,
     8192,
     {{LISTING, "0::/\n5:cpuset:/x\n4:memory:/m/n\n3:cpuacct,cpu:/c/d\n"},
      {GROUPS "cpu/c/d/cpu.cfs_quota_us", "-1\n"},
      {GROUPS "cpu/c/d/cpu.cfs_period_us", "100000\n"},
      {GROUPS "cpu/c/cpu.cfs_quota_us", "300000\n"},
      {GROUPS "cpu/c/cpu.cfs_period_us", "100000\n"},
      {GROUPS "memory/m/n/memory.limit_in_bytes", "9223372036854771712\n"},
      {GROUPS "memory/m/memory.limit_in_bytes", "8192\n"}}},
    {"a container with version 1, which is shown only its own part",
     0,
     100,
     {{LISTING, "2:memory:/docker/1f/inner\n1:cpu,cpuacct:/docker/1f\n"},
      {GROUPS "cpu/cpu.cfs_quota_us", "50000\n"},
      {GROUPS "cpu/cpu.cfs_period_us", "100000\n"},
      {GROUPS "memory/memory.limit_in_bytes", "200\n"},
      {GROUPS "memory/inner/memory.limit_in_bytes", "100\n"}}},
    {"a group outside the namespace",
     NONE,
     NONE,
     {{LISTING, "0::/../a\n"}, {GROUPS "a/memory.max", "1\n"}, {"sys/fs/a/memory.max", "1\n"}}},
};

static void plant(const char *root, const char *name, const char *text) {
  char path[512];
  (void)snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    (void)mkdir(path, 0700);
  }
  FILE *file = fopen(path, "w");
  assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

static void the_least_limit_above_the_process_holds(void **state) {
  (void)state;
  for (const tree *t = trees; t < trees + TW_LENGTH(trees); t++) {
    char root[] = "/tmp/twite-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; t->files[i][0]; i++) plant(root, t->files[i][0], t->files[i][1]);
    const uint64_t cpus = tw_cgroup_cpus(root), memory = tw_cgroup_memory(root);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH), 0);
    if (cpus != t->cpus || memory != t->memory)
      fail_msg("%s: %g CPUs and %g bytes", t->what, (double)cpus, (double)memory);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_limit_above_the_process_holds)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
