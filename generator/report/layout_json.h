// Who holds what, as JSON.
#pragma once

#include "base/diag.h"
#include "layout/layout.h"

// False when the ranges are too many to list.
bool layout_json(Text *out, Diag *diag, const Layout *layout);
