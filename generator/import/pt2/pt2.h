// The decoder for what `torch.export.save` writes.
#pragma once

#include "import/model.h"

// Reads the file of `model->source`. An error about opening it points to `wanted_at`.
bool pt2_decode(ImportModel *model, Source wanted_at);
