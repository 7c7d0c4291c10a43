// The sections of a diff that concern model code, and the order of steps.
#pragma once

#include "diff/listing.h"

void describe_interface(const Report *report);
void describe_rescheduled(const Report *report);
