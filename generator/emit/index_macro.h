// The macro that takes a family's indices to an id.
#pragma once

#include "base/text.h"
#include "lower/family.h"

// Appends `#define NAME(i, j) ...`, a constant expression that is -1 for indices that no member
// has. It counts from the enumerators `NAME_first`.
void index_macro_write(Text *out, const Family *family);

// Appends `i, j`.
void index_parameters_write(Text *out, const Family *family);

// Appends a test of those for whether they are of one of `members`, which are in a family's order.
void index_test_write(Text *out, Members members);

// Appends the member's id, in terms of its family's enumerator.
void member_id_write(Text *out, const Member *member);
