#include "host.h"

#include "driver.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void host_make_folder(char folder[HOST_PATH]) {
  need(mkdtemp(host_join(folder, "/tmp", "twite-XXXXXX")), "make a folder");
}

int host_create(const char *path) {
  const int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  need(file >= 0, "make a file");
  return file;
}

bool host_remove(const char *path) { return remove(path) == 0; }

void host_set_variable(const char *name, const char *value) {
  need(setenv(name, value, 1) == 0, "set a variable");
}

size_t host_page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

void host_protect(void *pages, size_t size, bool is_out_of_reach) {
  need(mprotect(pages, size, is_out_of_reach ? PROT_NONE : PROT_READ | PROT_WRITE) == 0,
       "protect pages");
}

size_t host_threads(void) {
  char one[HOST_PATH];
  return host_list("/proc/self/task", one);
}

size_t host_cpus(void) { return (size_t)sysconf(_SC_NPROCESSORS_ONLN); }
