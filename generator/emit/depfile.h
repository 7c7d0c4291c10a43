// Tells a build tool which files a run read.
#pragma once

#include "base/diag.h"
#include "base/text.h"

// A Make rule by which `targets` depend on `sources`, as `cc -MP` writes it. False when Make cannot
// spell a path.
bool depfile_write(Text *out, Diag *diag, Strings targets, Strings sources);
