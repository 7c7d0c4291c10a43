// The numbers that a plan names: its dims and the sizes of its mesh.
#pragma once

#include "front/constant.h"

// `section` is `dims`. Also sets the job's mesh and run-time sizes. Each define is `NAME=VALUE`.
// `devices` is their number, for an axis of -1, or 0 if that is unknown. NULL after an error.
const Env *dims_read(Job *job, Diag *diag, const Node *mesh, const Node *section, Strings defines,
                     size_t devices);
