#include "train/kernels/routines.h"

#include "cpu/gemm/microkernel.h"

// The build gives TR_ISAS, as X(name) for each set.
#define X(isa)                                                                                     \
  extern const tw_gemm_f32_routines tw_##isa##_gemm_f32;                                           \
  TR_ROUTINES(TR_DECLARE, isa)
TR_ISAS
#undef X

#define ADDRESS(isa, name) tw_##isa##_train_##name,
#define X(isa) {&tw_##isa##_gemm_f32, TR_ROUTINES(ADDRESS, isa)},
static const tr_routines sets[] = {TR_ISAS};

const tr_routines *tr_routines_of(const tw_isa *isa) {
  const tr_routines *found = sets;
  while (found->set != isa->gemm_f32) found++;
  return found;
}
