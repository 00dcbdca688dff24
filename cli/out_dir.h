// `--out-dir`: out0.npy, out1.npy and so on, with none left over from an earlier run.
#pragma once

#include "runner.h"

// Before the run: refuses a folder where the results could not go without loss or confusion.
bool out_dir_check(const request *asked, const runner *model);
// After it. All the files arrive, or none does.
bool out_dir_write(const request *asked, const runner *model);
