// The steps of the forward and backward passes, for people.
#pragma once

#include "base/page.h"
#include "report/staging.h"

void describe_passes(Page *page, const Plan *plan, Staging *staging);
