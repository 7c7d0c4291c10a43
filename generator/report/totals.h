// A plan's totals, for people.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

void totals_describe(Page *page, const Totals *totals);

// Side by side, each under its heading, with the change from the first to the second.
void totals_compare(Page *page, const char *first_heading, const Totals *first,
                    const char *second_heading, const Totals *second);
