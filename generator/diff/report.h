// A diff, for people and for scripts.
#pragma once

#include "base/page.h"
#include "diff/diff.h"

// The most important first. Long tables are cut short, unless `all` is set.
void diff_describe(Page *page, const Diff *diff, bool all);

void diff_json(Text *out, const Diff *diff);
