// llama.yaml, planned for one model and one number of ranks.
#pragma once

#include "job.h"

#include <shardgen/planner.h>

typedef enum Purpose {
    PREFILL, // a micro-batch for each stage, so that they all work at once
    DECODE,  // one token, whose successor goes to every rank
} Purpose;

// NULL after an error.
const sg_plan *llama_plan(const Job *job, int ranks, Purpose purpose, sg_error *error);
