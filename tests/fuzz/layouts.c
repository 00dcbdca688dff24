// The fields of each format that its reader looks at.
#include "tree.h"

#include <string.h>

#define NUMBERS "nnnnnnnnnn"

static const layout tflite[] = {
    {'M', "nCG.B.EN"},
    {'C', "os.o", true},
    {'G', "TiiP.n", true},
    {'T', "dtnsQnSdn.n", true},
    {'Q', "..flnDn"},
    {'D', "nnn"},
    {'S', "iiL"},
    {'L', "nnnXnX", true},
    {'X', "i", .tag = 1},
    {'X', "h", .tag = 2},
    {'X', "b"},
    {'B', "bnn", true},
    {'E', "sn", true},
    {'N', "AAs.n", true},
    {'A', "sn", true},
    {'P', "niinOb..innnU", true},
    {'O', "i", .tag = 17},   // Reshape
    {'O', "i", .tag = 30},   // Squeeze
    {'O', "ss", .tag = 111}, // VarHandle
    {'O', "f", .tag = 115},  // Bucketize
    {'O', NUMBERS},
    {'U', "nlllnnn", .tag = 7}, // StableHLO's scatter, pad, reduce_window, gather and composite
    {'U', "lll", .tag = 10},
    {'U', "llllln", .tag = 13},
    {'U', "lllnl", .tag = 16},
    {'U', "sn", .tag = 21},
    {'U', "nn"},
    {0},
};

static const layout ms[] = {
    {'M', ".s.ii.NTG"},
    {'T', "ntd...bQfsnn", true},
    {'Q', "nn...n.xx", true},
    {'G', ".iii", true},
    {'N', "s.Piin", true},
    {'P', "oO"},
    {'O', "lllnnnnn", .tag = 17},      // AvgPoolFusion
    {'O', "lllnnnnn", .tag = 92},      // MaxPoolFusion
    {'O', "nlllnlnnnnn", .tag = 35},   // Conv2DFusion
    {'O', "nlllnllnnnnnl", .tag = 36}, // Conv2dTransposeFusion
    {'O', "nnfxxnnnnn", .tag = 46},    // DetectionPostProcess
    {'O', "nf", .tag = 38},            // ConstantOfShape
    {'O', "nl", .tag = 39},            // Crop
    {'O', "nns", .tag = 45},           // DepthToSpace
    {'O', "lxn", .tag = 88},           // L2NormalizeFusion
    {'O', "Vnx", .tag = 107},          // PadFusion
    {'O', "nln", .tag = 145},          // Split
    {'O', "lV", .tag = 21},            // To and from blocks in the batch
    {'O', "lV", .tag = 22},
    {'O', "lV", .tag = 140},
    {'O', "lV", .tag = 141},
    {'O', "l", .tag = 27}, // Those that have only a shape or axes
    {'O', "l", .tag = 122},
    {'O', "l", .tag = 135},
    {'O', "l", .tag = 138},
    {'O', "l", .tag = 147},
    {'O', "l", .tag = 160},
    {'O', "l", .tag = 165},
    {'O', NUMBERS},
    {'V', "W"},
    {'W', "l", true},
    {0},
};

static const layout onnx[] = {
    {'M', ".n.....GO................F"},
    {'O', ".sn", true},
    {'F', ".s..ss.N.OsA.s", true},
    {'G', ".N...T.....VVV.S"},
    {'N', ".ss.sA.ss", true},
    {'A', ".sxnsTGfls..........nsS", true},
    {'T', ".dt.flslsbbl.Kn", true},
    {'K', ".ss", true},
    {'S', ".TTd", true},
    {'V', ".sY", true},
    {'Y', ".Z..RP"},
    {'R', ".Y"},  // A sequence
    {'P', ".tY"}, // A map
    {'Z', ".tH"},
    {'H', ".D"},
    {'D', ".es", true},
    {0},
};

const format tflite_format = {"TFL3", tflite}, circle_format = {"CIR0", tflite};
const format ms_format = {"MSL2", ms}, onnx_format = {NULL, onnx};

const format *format_of(const uint8_t *bytes, size_t size) {
  const format *const marked[] = {&tflite_format, &circle_format, &ms_format};
  for (size_t i = 0; i < 3 && size >= 8; i++)
    if (memcmp(bytes + 4, marked[i]->identifier, 4) == 0) return marked[i];
  return size && bytes[0] == 8 ? &onnx_format : NULL;
}

const layout *find_layout(const format *in, char kind, uint64_t tag) {
  const layout *found = in->layouts;
  while (found->kind != kind || (found->tag && found->tag != (uint8_t)tag)) found++;
  return found;
}
