// One step of an ordinary LSTM after its product, and that step's gradient. The gates are worked
// out again on the way back, which costs less than keeping them.
#include "train/kernels/routines.h"

#include "cpu/simd/math.h"

typedef struct gates {
  vf32 admit, keep, candidate, show;
} gates;

TW_INLINE gates open_gates(const float *sums, size_t cells, size_t left) {
  return (gates){.admit = vf32_logistic(vf32_load_up_to(sums, left)),
                 .keep = vf32_logistic(vf32_load_up_to(sums + cells, left)),
                 .candidate = vf32_tanh(vf32_load_up_to(sums + 2 * cells, left)),
                 .show = vf32_logistic(vf32_load_up_to(sums + 3 * cells, left))};
}

void TW_ISA(train_cell)(size_t cells, const float *sums, const float *before, float *state,
                        float *memory) {
  for (size_t i = 0; i < cells; i += LANES) {
    const gates g = open_gates(sums + i, cells, cells - i);
    const vf32 now = vf32_load_up_to(before + i, cells - i) * g.keep + g.candidate * g.admit;
    vf32_store_up_to(memory + i, now, cells - i);
    vf32_store_up_to(state + i, vf32_tanh(now) * g.show, cells - i);
  }
}

void TW_ISA(train_cell_gradient)(size_t cells, const float *sums, const float *before,
                                 const float *of_state, const float *of_memory, float *of_sums,
                                 float *of_before) {
  for (size_t i = 0; i < cells; i += LANES) {
    const size_t left = cells - i;
    const gates g = open_gates(sums + i, cells, left);
    const vf32 old = vf32_load_up_to(before + i, left),
               shown = vf32_tanh(old * g.keep + g.candidate * g.admit);
    const vf32 state = vf32_load_up_to(of_state + i, left);
    const vf32 memory =
        vf32_load_up_to(of_memory + i, left) + state * g.show * (1.0F - shown * shown);
    vf32_store_up_to(of_sums + i, memory * g.candidate * g.admit * (1.0F - g.admit), left);
    vf32_store_up_to(of_sums + cells + i, memory * old * g.keep * (1.0F - g.keep), left);
    vf32_store_up_to(of_sums + 2 * cells + i, memory * g.admit * (1.0F - g.candidate * g.candidate),
                     left);
    vf32_store_up_to(of_sums + 3 * cells + i, state * shown * g.show * (1.0F - g.show), left);
    vf32_store_up_to(of_before + i, memory * g.keep, left);
  }
}
