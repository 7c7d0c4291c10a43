// A small model for the tests of reports, locks and diffs.
#pragma once

// Four alike layers on dp=2, tp=4, with tensor-parallel weights and the dims B, D, F and L. It ends
// inside `layouts`, so pins, and then further keys, can be appended.
extern const char stacked_plan[];
