// What a strategy expands to when its op communicates inside: local ops, and conversions between
// them.
#pragma once

#include "shard/strategy.h"

// A tensor in one layout. Tensors go by the rule's ports, and then by Program.temporaries.
typedef struct ProgramValue {
    int tensor;
    const Layout *layout;
} ProgramValue;

typedef struct ProgramStep {
    const Strategy *local; // its adjustments, work and time; NULL: it converts its input
    const Call *call;      // NULL: the op itself
    const int *operands;   // the values that it reads, then those that it makes
    int input_count, output_count;
    int stage, stage_count; // the last stage is charged for all
} ProgramStep;

struct Program {
    VEC(Port) temporaries;    // each has a name, to follow the first result's: `y~sum`
    VEC(ProgramValue) values; // the op's inputs come first
    VEC(ProgramStep) steps;
    int *results;       // values
    int64_t most_bytes; // that the values made on the way take at once
};

// The tensor that a value is of, as far as the rule or the program describes it.
static inline const Port *program_port(const Rule *rule, const Program *program, int value) {
    size_t tensor = (size_t)program->values.at[value].tensor;
    return tensor < rule->ports.count ? &rule->ports.at[tensor]
                                      : &program->temporaries.at[tensor - rule->ports.count];
}

// For a strategy that splits a staged factor.
const Program *program_of_stages(Strategies *strategies, const Rule *rule,
                                 const Strategy *strategy);

// For one whose results have halos, which the program adds up: it makes the strategy's results
// plain. NULL if none has.
const Program *program_of_halos(Strategies *strategies, const Rule *rule, Strategy *strategy);

// For one that uses a technique along `axes`. NULL if its script cannot run on these layouts.
const Program *program_of_technique(Strategies *strategies, const Rule *rule,
                                    const Strategy *strategy, const Technique *technique,
                                    AxisSet axes);
