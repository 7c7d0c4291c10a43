// Rules in the notation that users write: `... k, n k -> ... n; sum k; linear x`.
#pragma once

#include "ops/def.h"

typedef struct RuleTerm {
    int count;
    int names[SG_MAX_DIMS]; // of its factors, in Notation.factors
} RuleTerm;

typedef struct Pattern {
    int term_count;
    RuleTerm terms[SG_MAX_DIMS];
    int ellipsis; // how many terms come before its `...`; -1 when it has none
} Pattern;

typedef struct NamedFactor {
    const char *name;
    bool whole, adjusts_position;
    sg_reduction reduction;
    int64_t size; // -1 unless the rule gives it
} NamedFactor;

typedef struct Notation {
    VEC(NamedFactor) factors;
    VEC(Pattern) inputs, results;
    Strings clauses; // those about operands
} Notation;

// `custom` lends the dims that clauses may name. NULL after an error.
Notation *notation_parse(Builder *builder, const char *text, const CustomOp *custom, Source source);

// Builds the rule of a call whose tensor arguments, None or not, match the patterns in order.
// `results` gives the results' types and shapes, if they are known.
bool apply_notation(Inference *in, const Notation *notation, const Tensors *results);
bool apply_rule(Inference *in, const char *text);

// Adds the clauses about operands: `linear a+b`, `monotone a`, `moves a`, `passes max a`,
// `addend b`, `in_place c`.
bool apply_clauses(Inference *in, const char *text);

// SG_COMPLETE for a word that names none.
sg_reduction reduction_named(const char *word);
