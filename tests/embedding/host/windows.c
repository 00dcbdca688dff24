#include "host.h"

#include "../../../libs/common/utf16.h"
#include "driver.h"

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <tlhelp32.h>
#include <wchar.h>

void host_make_folder(char folder[HOST_PATH]) {
  char parent[MAX_PATH + 1];
  need(GetTempPathA(sizeof parent, parent) && GetTempFileNameA(parent, "tw", 0, folder) &&
           DeleteFileA(folder) && CreateDirectoryA(folder, NULL),
       "make a folder");
}

int host_create(const char *path) {
  const int file = _open(path, _O_RDWR | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
  need(file >= 0, "make a file");
  return file;
}

bool host_remove(const char *path) {
  wchar_t *whole = to_full_utf16(path), lengthy[HOST_PATH] = L"\\\\?\\";
  need(whole, "convert a path");
  wcscat(lengthy, whole);
  free(whole);
  return DeleteFileW(lengthy) || RemoveDirectoryW(lengthy);
}

void host_set_variable(const char *name, const char *value) {
  wchar_t *wide_name = to_utf16(name), *wide_value = to_utf16(value);
  need(SetEnvironmentVariableW(wide_name, wide_value), "set a variable");
  free(wide_name);
  free(wide_value);
}

size_t host_page_size(void) {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

void host_protect(void *pages, size_t size, bool is_out_of_reach) {
  DWORD before;
  need(VirtualProtect(pages, size, is_out_of_reach ? PAGE_NOACCESS : PAGE_READWRITE, &before),
       "protect pages");
}

size_t host_threads(void) {
  HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 thread = {.dwSize = sizeof thread};
  size_t count = 0;
  for (BOOL more = Thread32First(all, &thread); more; more = Thread32Next(all, &thread))
    count += thread.th32OwnerProcessID == GetCurrentProcessId();
  CloseHandle(all);
  need(count, "count the threads");
  return count;
}

size_t host_cpus(void) { return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }
