#include "runtime/delegate/host.h"

#include <stdarg.h>
#include <stdio.h>

static void ignore(void *context, twite_log_level level, const char *message) {
  (void)context;
  (void)level;
  (void)message;
}

void tw_host_log(const tw_host *host, twite_log_level level, const char *text, ...) {
  char message[sizeof(twite_error) + 256];
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(message, sizeof message, text, arguments);
  va_end(arguments);
  host->setup.log(host->setup.log_context, level, message);
}

static twite_status check_option(const twite_delegate *delegate, const char *option,
                                 twite_error *error) {
  const char *sign = option ? strchr(option, '=') : NULL;
  if (!sign)
    return tw_fail(error, TWITE_INVALID, "the delegate's option \"%.200s\" is not key=value",
                   option ? option : "");
  char key[64];
  (void)snprintf(key, sizeof key, "%.*s", (int)tw_min((size_t)(sign - option), sizeof key), option);
  const char *known = delegate->options ? delegate->options : "";
  if (!strchr(key, ' ') && twite_listed(known, key)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "delegate %s has no option \"%s\"; it takes: %s",
                 delegate->name, key, *known ? known : "none");
}

twite_status tw_host_check(tw_host *host, twite_error *error) {
  const twite_delegation *asked = &host->asked;
  const twite_delegate *table = asked->delegate;
  if (!table) return tw_fail(error, TWITE_INVALID, "the delegation names no delegate");
  if (table->size >= offsetof(twite_delegate, name) && table->version > TWITE_DELEGATE_VERSION)
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "the delegate needs version %u of the interface, and this Twite has version %d",
                   table->version, TWITE_DELEGATE_VERSION);
  if (table->size < sizeof *table || !table->version || !table->name || !table->devices ||
      !table->open || !table->supports || !table->compile || !table->run)
    return tw_fail(error, TWITE_INVALID,
                   "the delegate lacks its size, version, name or a callback that is not optional");
  host->delegate = *table;
  host->setup = (twite_setup){.options = asked->options,
                              .option_count = asked->option_count,
                              .log = asked->log ? asked->log : ignore,
                              .log_context = asked->log_context};
  for (size_t i = 0; i < asked->option_count; i++)
    TW_TRY(check_option(table, asked->options[i], error));
  return TWITE_OK;
}

static const char *keep(tw_region *region, const char *text) {
  return text ? tw_region_text(region, text, strlen(text)) : NULL;
}

twite_status tw_host_open(tw_host *host, const twite_delegation *asked, tw_region *region,
                          twite_error *error) {
  host->heap = region->heap;
  host->asked = *asked;
  tw_lock_init(&host->lock);
  TW_TRY(tw_host_check(host, error));
  if (asked->cache_folder && !*asked->cache_folder)
    return tw_fail(error, TWITE_INVALID, "the cache folder's name is empty");
  const char **options = TW_NEW(region, const char *, asked->option_count);
  for (size_t i = 0; options && i < asked->option_count; i++)
    options[i] = keep(region, asked->options[i]);
  host->asked.options = host->setup.options = options;
  host->asked.cache_folder = keep(region, asked->cache_folder);
  if (region->exhausted) return tw_no_memory(error);

  twite_error cause;
  twite_device *device = &host->device;
  const twite_status status = tw_error_answer(
      host->delegate.open(&host->setup, &host->context, device, tw_error_ask(&cause)), &cause,
      NULL);
  device->name[sizeof device->name - 1] = device->kind[sizeof device->kind - 1] = 0;
  device->driver[sizeof device->driver - 1] = 0;
  host->is_open = !status;
  if (!status) return TWITE_OK;
  tw_error_prefix(&cause, "delegate %s cannot start", host->delegate.name);
  if (!asked->allow_fallback) return tw_fail(error, status, "%s", cause.message);
  tw_host_log(host, TWITE_LOG_WARNING, "%s; the CPU runs the model", cause.message);
  host->failure = keep(region, cause.message);
  return host->failure ? TWITE_OK : tw_no_memory(error);
}
