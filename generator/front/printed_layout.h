// Layouts as PyTorch and JAX print them, which are not always expressions.
#pragma once

#include "front/constant.h"

// As `parse_node`. A placement that is printed with its turn, as `S(0)[1]` is, sets its item of
// `turns`.
Expr *parse_printed_layout(Constants constants, const Node *whole, int turns[MOST_WRITTEN_AXES]);
