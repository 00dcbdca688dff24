#include "parts.h"

const decoders twite_decoders = {is_picture, decode_picture, encode_png,
                                 letter,     is_sound,       read_sound};
