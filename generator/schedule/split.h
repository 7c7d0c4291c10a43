// Splits a pipeline's steps into programs: for each stage, its forward pass and the halves of its
// backward pass; and one for all that follows the last micro-batch.
#pragma once

#include "schedule/thrift.h"

// Sets the plan's timetable, whose `peak` is the bytes that the scheduler expects. The layouts are
// still those of one stage.
void split_into_programs(Plan *plan, Thrift thrift);
