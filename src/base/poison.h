// AddressSanitizer knows only the ends of what the allocator gave. These tell it the ends of the
// pieces that are cut from that, and in any other build they cost nothing.
#pragma once

#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define TW_POISONS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TW_POISONS
#endif
#endif

#ifdef TW_POISONS
#include <sanitizer/asan_interface.h>
enum { TW_RED_ZONE = 64 }; // The bytes to leave between pieces.
#define tw_poison __asan_poison_memory_region
#define tw_unpoison __asan_unpoison_memory_region
#else
enum { TW_RED_ZONE = 0 };
#define tw_poison(memory, size) ((void)(memory), (void)(size))
#define tw_unpoison tw_poison
#endif
