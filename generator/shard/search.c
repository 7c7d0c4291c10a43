// A vertex's strategies multiply with the mesh's axes, so most rounds vary one axis and hold the
// others. That alone gets stuck where one axis has taken another's best place. So the search also
// starts afresh with other axes going first, and then varies several axes together among the
// choices that did well. A small factor graph gets more of each, and a beam search at the end.
#include "shard/search.h"

#include "base/numbers.h"
#include "shard/adopt.h"
#include "shard/beam.h"
#include "shard/options.h"
#include "shard/vertex.h"

#include <math.h>

enum { MOST_PASSES = 3 };

// The pairs of candidates that rounds over several axes may weigh, for each axis after the first.
// No one round with every option may take more.
static const double JOINT_WORK = 6e4;

// The candidates that the beam search may weigh.
static const double BEAM_WORK = 1e5;

// A factor graph with few vertices is small. One with many gets two fresh starts, not one for each
// axis.
enum { FEW_VERTICES = 48, MANY_VERTICES = 1000 };

typedef struct Effort {
    const Search *search;
    Arena *arena;
    double work_left;
    Choices *runners_up[SG_MAX_AXES], *shortlists[SG_MAX_AXES]; // by vertex index
} Effort;

Search search_new(Costs *costs, const FactorGraph *factor_graph) {
    Search search = {.costs = costs, .factor_graph = factor_graph};
    EACH (vertex, factor_graph->vertices)
        search.axes |= (*vertex)->free;
    for (int axis = 0; search.axes >> axis; axis++)
        if (has_bit(search.axes, axis))
            search.options[axis] = options_along(costs->strategies, factor_graph, axis);
    return search;
}

static bool is_small(const Search *search) {
    return search->factor_graph->vertices.count < FEW_VERTICES;
}

static Round round_over(const Search *search, AxisSet axes) {
    return (Round){search->costs, search->factor_graph, search->options, .axes = axes};
}

// Goes round the axes until none of them gains, or for MOST_PASSES.
static void vary_each_axis(const Effort *effort) {
    AxisSet axes = effort->search->axes;
    int axis_count = __builtin_popcount(axes), settled = 0, rounds = 0;
    for (int axis = 0; settled < axis_count && rounds < MOST_PASSES * axis_count;
         axis = (axis + 1) % SG_MAX_AXES)
        if (has_bit(axes, axis)) {
            Round round = round_over(effort->search, axis_bit(axis));
            round.runners_up = effort->runners_up[axis];
            settled = round_run(&round) ? 1 : settled + 1;
            rounds++;
        }
}

static void shortlist_present(const Effort *effort) {
    EACH (vertex, effort->search->factor_graph->vertices)
        for (int axis = 0; (*vertex)->free >> axis; axis++)
            if (has_bit((*vertex)->free, axis))
                choices_add(effort->arena, &effort->shortlists[axis][(*vertex)->index],
                            (*vertex)->strategy->choices[axis]);
}

// Replicates along the absent axes, and meets the pins along the others as `met` does.
static void set_absent(const Search *search, Vertex *vertex, const Strategy *met, AxisSet absent) {
    Strategies *strategies = search->costs->strategies;
    const Choice *choices[SG_MAX_AXES];
    for (int axis = 0; axis < strategies->target->mesh.axis_count; axis++) {
        const Strategy *model = has_bit(vertex->free, axis) ? vertex->strategy : met;
        choices[axis] = has_bit(absent, axis) ? choice_replicate(strategies) : model->choices[axis];
    }
    const Strategy *strategy = vertex_strategy(strategies, vertex, choices, absent);
    vertex->strategy = strategy ? strategy : met;
}

// The largest of the preferred axes among `axes`, or else of them all.
static int next_axis(const sg_mesh *mesh, AxisSet axes, AxisSet preferred) {
    axes = axes & preferred ? axes & preferred : axes;
    int largest = __builtin_ctz(axes);
    for (int axis = largest; axes >> axis; axis++)
        if (has_bit(axes, axis) && mesh->sizes[axis] > mesh->sizes[largest])
            largest = axis;
    return largest;
}

// Plans as if the mesh had only one axis, adds the others one by one, and keeps whichever parts
// of the result beat the plan before.
static void start_afresh(const Effort *effort, AxisSet first) {
    const Search *search = effort->search;
    const Strategy **before = factor_graph_strategies(effort->arena, search->factor_graph);
    AxisSet absent = search->axes;
    EACH (vertex, search->factor_graph->vertices)
        set_absent(search, *vertex, before[(*vertex)->index], absent);
    while (absent) {
        int axis = next_axis(&search->costs->strategies->target->mesh, absent, first);
        absent &= (AxisSet)~axis_bit(axis);
        EACH (vertex, search->factor_graph->vertices)
            set_absent(search, *vertex, before[(*vertex)->index], absent);
        Round round = round_over(search, axis_bit(axis));
        round.absent = absent;
        round_run(&round);
    }
    if (is_small(search))
        vary_each_axis(effort);
    shortlist_present(effort);
    const Strategy **proposed = factor_graph_strategies(effort->arena, search->factor_graph);
    factor_graph_set_strategies(search->factor_graph, before);
    adopt_improvements(effort->arena, search->costs, search->factor_graph, proposed);
}

// The axes along which some parameter or state must stay where its pin puts it.
static AxisSet anchored_axes(const Search *search) {
    AxisSet anchored = 0;
    EACH (edge, search->factor_graph->edges)
        if ((*edge)->source.vertex->kind == VERTEX_LEAF)
            anchored |= (*edge)->source.vertex->pinned->split & (AxisSet) ~(*edge)->movable;
    return anchored & search->axes;
}

static void start_several_times(const Effort *effort) {
    const Search *search = effort->search;
    AxisSet first = anchored_axes(search);
    if (search->factor_graph->vertices.count < MANY_VERTICES) {
        for (int axis = 0; search->axes >> axis; axis++)
            if (has_bit(search->axes, axis))
                start_afresh(effort, axis_bit(axis));
        if (__builtin_popcount(first) > 1 && first != search->axes)
            start_afresh(effort, first);
        return;
    }
    if (!first || first == search->axes)
        first = axis_bit(next_axis(&search->costs->strategies->target->mesh, search->axes, 0));
    start_afresh(effort, first);
    start_afresh(effort, search->axes & (AxisSet)~first);
}

// With every option if that is little work, else with the shortlists. False if both are too much.
static bool vary_together(Effort *effort, AxisSet axes, bool *gained) {
    Round round = round_over(effort->search, axes);
    if (round_work(&round) > fmin(effort->work_left, JOINT_WORK))
        round.options = effort->shortlists;
    if (round_work(&round) > effort->work_left)
        return false;
    effort->work_left -= round_work(&round);
    *gained |= round_run(&round);
    return true;
}

static void shortlist_runners_up(const Effort *effort) {
    const Search *search = effort->search;
    for (int axis = 0; search->axes >> axis; axis++)
        for (size_t i = 0; has_bit(search->axes, axis) && i < search->factor_graph->vertices.count;
             i++)
            EACH (choice, effort->runners_up[axis][i])
                choices_add(effort->arena, &effort->shortlists[axis][i], *choice);
}

static void vary_pairs(Effort *effort, bool *gained) {
    AxisSet axes = effort->search->axes;
    for (unsigned pair = axes - 1U; pair; pair--)
        if (__builtin_popcount(pair) == 2 && (pair & axes) == pair)
            vary_together(effort, (AxisSet)pair, gained);
}

// Returns whether it gained.
static bool vary_several_axes(Effort *effort) {
    const Search *search = effort->search;
    shortlist_present(effort);
    shortlist_runners_up(effort);
    bool gained = false;
    if (!vary_together(effort, search->axes, &gained) || is_small(search))
        vary_pairs(effort, &gained);
    return gained;
}

void search_adjust(const Search *search) {
    vary_each_axis(&(Effort){.search = search});
}

static void improve_several_axes(const Search *search) {
    Effort effort = {.search = search,
                     .arena = arena_new(),
                     .work_left = JOINT_WORK * (__builtin_popcount(search->axes) - 1)};
    for (int axis = 0; search->axes >> axis; axis++) {
        effort.runners_up[axis] =
            NEW_ARRAY(effort.arena, Choices, search->factor_graph->vertices.count);
        effort.shortlists[axis] =
            NEW_ARRAY(effort.arena, Choices, search->factor_graph->vertices.count);
    }
    start_several_times(&effort);
    vary_each_axis(&effort);
    if (vary_several_axes(&effort))
        vary_each_axis(&effort);
    arena_free(effort.arena);
}

void search_improve(const Search *search) {
    if (__builtin_popcount(search->axes) > 1)
        improve_several_axes(search);
    else
        search_adjust(search);
    Round round = round_over(search, search->axes);
    if (search->axes && is_small(search) && beam_run(&round, BEAM_WORK))
        search_adjust(search);
}
