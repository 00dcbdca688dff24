// Carries a model's metadata into the ONNX file that it is converted to.
#pragma once

#include "export/onnx.h"
#include "runner.h"

// An ONNX model keeps its author's properties. A .tflite model's normalisation, sample rate, labels
// and calibration become those that attachments.h reads.
bool add_properties(runner *model, onnx_file *file);
