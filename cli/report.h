// `twite bench --report`: one web page, with no scripts and nothing to fetch.
#pragma once

#include "limits/measure.h"
#include "timing.h"

bool write_report(const char *path, const runner *model, const timing *times, const limits *most);
