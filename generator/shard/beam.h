// A beam search over all axes at once. It finds plans that rounds miss: those that save a
// collective only if many axes change together, and those that a hyperedge's table hides behind an
// intermediate.
#pragma once

#include "shard/round.h"

// Weighs about `work` candidates in all, and does nothing if the factor graph is too large for
// that. Changes the vertices' strategies, never for the worse. Returns whether it gained anything.
bool beam_run(const Round *round, double work);
