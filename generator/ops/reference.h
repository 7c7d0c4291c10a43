// What each op computes: plain kernels in double precision, for `verify`.
#pragma once

#include "ir/graph.h"
#include "shardgen/kernel.h"

// Remembers the decompositions that it has traced. Nothing else may use its arena while it runs.
typedef struct Interpreter Interpreter;
Interpreter *interpreter_new(Arena *arena);

// False for a custom op that has no `ops`.
bool reference_exists(const Call *call);

// Runs one step (or one stage of it) on one rank's shards. Floating-point operands must be f64. An
// operand with no mesh is whole. The arguments come from `call`, so `step->args` may be NULL, and
// a result may share its buffer with an input. Any number of threads may run at once.
//
// A backward op must get the seed of its `Op.forward`, so that it draws the same numbers.
//
// Returns NULL, or what is wrong ("an index is out of range"), in a text that lasts as long as the
// interpreter.
const char *reference_run(Interpreter *interpreter, const Call *call, const sg_call *step);
