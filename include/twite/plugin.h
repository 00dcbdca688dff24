// Finding delegates' plug-ins by name. The core loads no library, so this is libtwite_plugin.
#ifndef TWITE_PLUGIN_H
#define TWITE_PLUGIN_H

#include <twite/extend.h>

#ifdef __cplusplus
extern "C" {
#endif

// Loads twite-NAME.so, for good. A name with a slash is a path. Any other is looked for in the
// folders of $TWITE_DELEGATE_PATH; then beside the program or library that this is linked into,
// in `delegates` there and in `../lib/twite`; then where the build was set to install plug-ins.
TWITE_API twite_status twite_find_delegate(const char *name, const twite_delegate **delegate,
                                           twite_error *error);
// Calls `found` once with each name that has a plug-in in those folders. It loads none.
TWITE_API void twite_list_delegates(void (*found)(void *context, const char *name), void *context);

#ifdef __cplusplus
}
#endif
#endif
