// Rows that go to their experts: which tensors are such rows, and the strategies that split them.
#pragma once

#include "shard/factor_graph.h"
#include "shard/split.h"

// The tensors whose rows are in one order, which is sorted by expert.
struct RowRegion {
    const Tensor *ends;  // that its grouped ops read; NULL if it has none
    const Vertex *first; // op of it that comes after `ends` is made
    Endpoint reader;     // one of those grouped ops, and its port for `ends`
    int64_t choices;     // the rows of each token
    bool by_token;       // each rank may sort the rows of its own tokens
    bool by_expert;      // or hold those of its own experts
    AxisSet dispatched;  // the axes along which a style asks for both
};

// Gives the vertices their `region`.
void find_regions(Arena *arena, const Job *job, FactorGraph *factor_graph);

// Adds to a vertex's options those that go with this cut of the tokens, or with none.
void add_routed_options(Strategies *strategies, Arena *arena, const Vertex *vertex, int axis,
                        sg_placement cut, Choices *options);

// Whether the routed cut of the axis at hand suits what the earlier axes left.
bool routed_cut_fits(const Split *split);

// Where a routed choice differs from a plain cut of its factor. False if it does not, for this
// port.
bool routed_placement(const Split *split, int port, sg_placement *placement);

// Whether a strategy's routed choices, if it has any, go with its others.
bool routed_choices_fit(const Rule *rule, const Strategy *strategy, int axis_count);

// The layout in which a grouped op reads the `ends` of rows that are ragged.
const Layout *layout_of_ends(Layouts *layouts, const Shape *shape, const Layout *rows);

// Along how many axes the strategy goes against its region's `dispatched`.
int undispatched_axes(const Vertex *vertex, const Strategy *strategy);
