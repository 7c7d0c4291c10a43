// The sections of a diff on the step as a whole. Each is left out if nothing in it changed.
#pragma once

#include "diff/listing.h"

void describe_memory(const Report *report);
void describe_schedule(const Report *report);
void describe_pipeline(const Report *report);
void describe_optimizer(const Report *report);
void describe_reruns(const Report *report, bool added);
