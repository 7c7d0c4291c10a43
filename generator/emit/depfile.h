// Tells a build tool which files a run read.
#pragma once

#include "base/diag.h"
#include "base/text.h"

// A Make rule by which `targets` depend on `sources`, as `cc -MP` writes it, to be saved at `path`.
// False when Make cannot spell a target, or that path.
bool depfile_write(Text *out, Diag *diag, const char *path, Strings targets, Strings sources);

// Makes the symbolic links that the rule names in place of some sources, once its folder exists.
bool depfile_link(Diag *diag, const char *path, Strings sources);
