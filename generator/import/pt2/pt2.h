// The decoder for what `torch.export.save` writes.
#pragma once

#include "import/model.h"

// Reads the file of `model->source`; `name`, if given, chooses among its models. An error about
// opening it points to `wanted_at`.
bool pt2_decode(ImportModel *model, const char *name, Source wanted_at);
