// Partial loads and stores, for the instruction sets that cannot mask single bytes.
#pragma once

TW_INLINE vi8 vi8_load_part(const void *from, size_t count) {
  vi8 x = {0};
  tw_copy_few(&x, from, count);
  return x;
}

TW_INLINE void vi8_store_part(void *to, vi8 x, size_t count) { tw_copy_few(to, &x, count); }
