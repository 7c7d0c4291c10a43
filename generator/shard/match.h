// From an operand's placement back to the choices that give it. Each is a guess, kept only if
// working it forward gives that placement again.
#pragma once

#include "shard/split.h"

typedef struct Matcher {
    Strategies *strategies;
    Split split; // as the earlier axes left it

    // Optional: what the axis does to each input, so that the parts of a `cat` may differ.
    const Layout *const *inputs;

    Map checked; // choices that give every operand a placement, since an op may have thousands
} Matcher;

Matcher matcher_new(Strategies *strategies, const Rule *rule);

// Adds the choices under which `port` gets `placement` along `axis`.
void match_placement(Matcher *matcher, int axis, int port, sg_placement placement, Choices *found);

// Adds the choice that cuts one factor so, and the one that gives an axis with too many ranks for
// the factor a share of the next too, if the rule allows them.
void match_factor(Matcher *matcher, int axis, int factor, sg_placement cut, Choices *found);

// Adds the choices that split by a technique, and cut a dimension of `port` as `placement` does.
void match_techniques(Matcher *matcher, int axis, int port, sg_placement placement, Choices *found);

// An axis's placement as it would be spelled if no other axis split anything.
sg_placement placement_alone(const Layout *layout, int axis);
