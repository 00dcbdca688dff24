// `twite devices`: the delegates that are installed, and what each could run on.
#include <twite/plugin.h>

#include "failure.h"
#include "json.h"
#include "runner.h"
#include "text.h"

typedef struct listing {
  const request *asked;
  cJSON *delegates, *devices; // Null for text.
  size_t delegate_count, device_count;
  bool failed;
} listing;

static void show_device(void *context, const twite_device *device) {
  listing *list = context;
  list->device_count++;
  if (list->devices) {
    json_add_device(json_append_object(list->devices), device);
    return;
  }
  const char *const parts[] = {"  ", device->name, " (", device->kind, "), ", device->driver};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) print_escaped(stdout, parts[i]);
  putchar('\n');
}

static void show_delegate(void *context, const char *name) {
  listing *list = context;
  list->delegate_count++;
  list->device_count = 0;
  cJSON *item = list->delegates ? json_append_object(list->delegates) : NULL;
  if (item) {
    json_add_text(item, "name", name);
    list->devices = cJSON_AddArrayToObject(item, "devices");
  } else {
    print_escaped(stdout, name);
    puts(":");
  }
  twite_error error = {.message = "it finds no device"};
  twite_delegation delegation = delegation_of(list->asked);
  list->failed = twite_find_delegate(name, &delegation.delegate, &error) ||
                 twite_list_devices(&delegation, show_device, list, &error) || !list->device_count;
  if (!list->failed) return;
  if (item) {
    json_add_text(item, "error", error.message);
  } else {
    fputs("  none: ", stdout);
    print_escaped(stdout, error.message);
    putchar('\n');
  }
}

bool devices_command(const request *asked, runner *model) {
  (void)model;
  cJSON *root = asked->json ? json_begin() : NULL;
  listing list = {asked, root ? cJSON_AddArrayToObject(root, "delegates") : NULL};
  if (asked->delegate)
    show_delegate(&list, asked->delegate);
  else
    twite_list_delegates(show_delegate, &list);
  if (root)
    json_print_and_free(root);
  else if (!list.delegate_count)
    puts("No delegate is installed, and $TWITE_DELEGATE_PATH leads to none.");
  return !asked->delegate || !list.failed || fail("delegate %s has no device", asked->delegate);
}
