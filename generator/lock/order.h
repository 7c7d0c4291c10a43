// What a lock says of order: that of the steps, and that of the rows in the generated tables.
//
// A step names the one before it rather than its own position, and a move the step that waits for
// it rather than its lag. So alike layers fold, and a new step changes only its neighbours' lines.
#pragma once

#include "base/fold.h"
#include "emit/symbols.h"

// These fold by, and write, the fields that say when a step runs and what it reads.
void place_fold(Folder *folder, const Plan *plan, const Step *step);
void place_write(Text *out, const Fold *fold, const Plan *plan, const Step *step);

// The line with digests of two orders that folding loses: of the header's names, and the outputs.
void order_write(Text *out, const Tables *tables);
