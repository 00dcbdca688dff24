#include "cpu/reduce/rank.h"

void tw_rank_strip(const tw_isa *isa, const tw_tensor *in, bool smallest, const tw_strips *s,
                   tw_strip strip, size_t k, int32_t winners[TW_MOST_WINNERS]) {
  const size_t size = tw_type_size(in->type), pitch = tw_round_up(strip.width, TW_KEYS_UNIT);
  _Alignas(TW_ALIGNMENT) int32_t keys[TW_MOST_WINNERS], best[TW_MOST_WINNERS], tile[TW_RANK_TILE];
  const char *from = (const char *)in->data + strip.start * size;
  if (s->packs) {
    tw_pack(isa, s, strip, s->length, tile, from, size);
    from = (const char *)tile;
  }
  const size_t stride = (s->packs ? strip.width : s->inner) * size;
  for (size_t row = 0; row < s->length; row++) {
    isa->rank->keys(in->type, smallest, from + row * stride, strip.width, keys);
    isa->rank->insert(keys, pitch, (int32_t)row, k, best, winners);
  }
}

void tw_store_indices(const tw_tensor *out, size_t first, size_t stride, const uint32_t *indices,
                      size_t count) {
  void *const to = out->data;
  if (out->type == TWITE_I64)
    for (size_t i = 0; i < count; i++) ((int64_t *)to)[first + i * stride] = indices[i];
  else if (out->type == TWITE_I32)
    for (size_t i = 0; i < count; i++) ((uint32_t *)to)[first + i * stride] = indices[i];
  else
    for (size_t i = 0; i < count; i++) ((uint16_t *)to)[first + i * stride] = (uint16_t)indices[i];
}
