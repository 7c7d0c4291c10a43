// Turns each entry into pins. Its key becomes the pattern `**.KEY.**`, so that it matches the
// module and all below it. For each name and axis, the entry for the nearest module wins. With
//
//     tp: {mlp: colwise, mlp.down: rowwise}
//
// both match `layers.0.mlp.down.weight`, and `rowwise` does so with less of the name left over. A
// style speaks of input and output features; features.c finds which dimensions those are.
//
// A `tp_plan` covers every configuration of an architecture, so an entry may match nothing. That is
// a typo only if it nearly spells a module which no entry names: `q_prj` beside `q_proj` is, but
// not `v_proj` in a model without one, since `k_proj` has an entry of its own.
#include "front/styles.h"

#include "front/heads.h"
#include "front/mesh.h"
#include "front/style_table.h"
#include "syntax/pattern.h"

#include <string.h>

// Each costs a pass over the names.
enum { MOST_CHECKED_FOR_TYPOS = 256 };

typedef struct StyleEntry {
    const Node *pattern, *axis_name;
    const Style *style;
    int axis; // -1: the mesh goes without it
    size_t order;
    bool matched;
} StyleEntry;

typedef struct Styling {
    Target *target;
    const Names *names;
    Pins *pins;
    Patterns patterns;
    VEC(StyleEntry *) entries;
    const Readers *readers;
    Map layouts;
} Styling;

static bool read_axis(Styling *styling, const Entry *plan) {
    Graph *graph = styling->names->graph;
    Diag *diag = styling->names->diag;
    int axis;
    if (!mesh_expect_axis(styling->target, diag, plan->key->text, plan->key->source, &axis))
        return diag_note(diag, "`styles` is {AXIS: {MODULE: STYLE}}");
    const Node *items =
        node_ordered_mapping(graph->arena, diag, plan->value, "the styles of an axis");
    if (!items)
        return false;
    EACH (item, *items) {
        StyleEntry *entry = NEW(graph->arena, StyleEntry);
        *entry = (StyleEntry){item->key, plan->key, style_find(diag, item->value), axis,
                              .order = styling->entries.count};
        const char *pattern = arena_format(graph->arena, "**.%s.**", item->key->text);
        if (!entry->style ||
            !patterns_add(&styling->patterns, diag, pattern, item->key->source, entry))
            return false;
        PUSH(graph->arena, styling->entries, entry);
    }
    return true;
}

static void claim(Styling *styling, const StyleEntry *entry, const Tensor *tensor,
                  sg_placement at) {
    Arena *arena = styling->patterns.arena;
    int64_t key[] = {(intptr_t)entry, at.pieces, at.dim, at.block, at.copies, (intptr_t)at.ends};
    WrittenLayout **layout = (WrittenLayout **)map_slot(arena, &styling->layouts, key, sizeof key);
    if (!*layout) {
        *layout = NEW(arena, WrittenLayout);
        (*layout)->precedence = PRECEDENCE_STYLE;
        (*layout)->axes = (AxisSet)(1 << entry->axis);
        (*layout)->placements[entry->axis] =
            (WrittenPlacement){at, .source = entry->pattern->source};
    }
    pins_claim(styling->pins, tensor, *layout);
}

static sg_placement shard(int dim) {
    return dim < 0 ? (sg_placement){0}
                   : (sg_placement){.pieces = 1, .block = 1, .copies = 1, .dim = dim};
}

// A bias has only output features. A weight that no op explains is taken to be [.., out, in].
static int dim_to_cut(StyleCut cut, const Name *name, Features features) {
    int last = name->tensor->shape->dim_count - 1;
    size_t length = strlen(name->text);
    bool is_bias = last <= 0 || (length >= 4 && strcmp(name->text + length - 4, "bias") == 0);
    switch (cut) {
    case CUT_OUTPUTS:
        return features.op ? features.dims[SIDE_OUTPUT] : is_bias ? last : last - 1;
    case CUT_INPUTS:
        return features.op ? features.dims[SIDE_INPUT] : is_bias ? -1 : last;
    case CUT_FIRST:
        return last < 0 ? -1 : 0;
    case CUT_LAST:
        return last <= 0 ? -1 : last;
    default:
        return -1;
    }
}

static void keep_heads_whole(const Styling *styling, const StyleEntry *entry, const Tensor *weight,
                             const Op *op, sg_placement *at) {
    op = op ? op : first_reader(styling->readers, weight);
    int64_t head = head_size(styling->readers, op,
                             entry->style->cut == CUT_OUTPUTS ? SIDE_OUTPUT : SIDE_INPUT);
    if (!head || weight->shape->dims[at->dim] < head)
        return;
    Heads heads = heads_of(styling->patterns.arena, styling->readers, weight, at->dim, head);
    Target *target = styling->target;
    *at = heads_cut(&target->layouts, &heads, at->dim, target->mesh.sizes[entry->axis]);
}

static void style_parameter(Styling *styling, const StyleEntry *entry, const Name *name) {
    const char *dot = strrchr(name->text, '.');
    size_t length = dot ? (size_t)(dot - name->text) : 0;
    const char *module = arena_string(styling->patterns.arena, name->text, length);
    Features features = weight_features(styling->readers, name->tensor, module);
    sg_placement at = shard(dim_to_cut(entry->style->cut, name, features));
    if (at.pieces && entry->style->packed)
        at.pieces = 2;
    if (at.pieces && entry->style->by_heads)
        keep_heads_whole(styling, entry, name->tensor, features.op, &at);
    claim(styling, entry, name->tensor, at);
}

// How much of the name lies below the module that matched.
static size_t depth_below(const Match *match) {
    return match->stars[match->star_count - 1].length;
}

// The entry for the nearest module wins, and then the later one.
static bool overrides(const Match *match, const Match *best) {
    if (!best || depth_below(match) != depth_below(best))
        return !best || depth_below(match) < depth_below(best);
    return ((const StyleEntry *)match->owner)->order > ((const StyleEntry *)best->owner)->order;
}

static void style_name(Styling *styling, const Name *name) {
    const Tensor *tensor = name->tensor;
    const Match *best[SG_MAX_AXES] = {0};
    Matches matches = patterns_match(&styling->patterns, name->text);
    EACH (match, matches) {
        StyleEntry *entry = match->owner;
        const Style *style = entry->style;
        bool cuts = tensor->role == SG_PARAM && style->cut != CUT_NOTHING;
        bool is_result = tensor->role == SG_COMPUTED && style->result && !depth_below(match);
        if (style->dispatches && entry->axis >= 0)
            name->tensor->dispatched |= axis_bit(entry->axis);
        entry->matched |= cuts || style->cut <= CUT_NOWHERE;
        if ((cuts || is_result) && entry->axis >= 0 && overrides(match, best[entry->axis]))
            best[entry->axis] = match;
    }
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        const StyleEntry *entry = best[axis] ? best[axis]->owner : NULL;
        if (entry && tensor->role == SG_PARAM)
            style_parameter(styling, entry, name);
        else if (entry)
            claim(styling, entry, tensor, shard(entry->style->result == RESULT_SEQUENCE ? 1 : -1));
    }
}

static size_t count_of(char wanted, const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

// The paths of modules and parameters, with stars for their numbers, that lie below all that the
// entries of this axis name.
static Strings unnamed_paths(Styling *styling, int axis) {
    Arena *arena = styling->patterns.arena;
    Strings paths = {0};
    Map seen = {0};
    EACH (name, styling->names->list) {
        if (name->tensor->role != SG_PARAM || name->is_argument)
            continue;
        size_t length = strlen(name->text), below = length;
        Matches matches = patterns_match(&styling->patterns, name->text);
        EACH (match, matches)
            if (((const StyleEntry *)match->owner)->axis == axis && depth_below(match) < below)
                below = depth_below(match);
        for (size_t end = length, depth = 0; end > length - below && depth < DEEPEST_NESTING;
             end--) {
            if (end < length && name->text[end] != '.')
                continue;
            const char *path = name_with_stars(arena, arena_string(arena, name->text, end));
            void **slot = map_name_slot(arena, &seen, path);
            if (!*slot)
                PUSH(arena, paths, path);
            *slot = styling;
            depth++;
        }
    }
    return paths;
}

// Of the paths' endings that have about as many segments as the pattern.
static Nearest nearest_ending(Arena *arena, Strings paths, const char *pattern) {
    Nearest nearest = {.typed = name_with_stars(arena, pattern)};
    size_t wanted = count_of('.', pattern);
    EACH (path, paths) {
        size_t dots = count_of('.', *path);
        for (const char *ending = *path; ending && dots + 1 >= wanted; dots--) {
            if (dots <= wanted + 1)
                nearest_offer(&nearest, ending);
            ending = dots ? strchr(ending, '.') + 1 : NULL;
        }
    }
    return nearest;
}

// Two edits that add a word make another name: `q_a_proj` is not `q_proj`.
static bool is_typo(const Nearest *nearest) {
    if (!nearest->best || strcmp(nearest->best, nearest->typed) == 0)
        return false;
    return nearest->distance < 2 || (nearest->distance == 2 && strlen(nearest->typed) > 4 &&
                                     count_of('_', nearest->best) == count_of('_', nearest->typed));
}

// `entries` are one plan's, for one axis.
static bool check_unmatched(Styling *styling, StyleEntry *const *entries, size_t count) {
    Diag *diag = styling->names->diag;
    VEC(const StyleEntry *) unmatched = {0};
    for (size_t i = 0; i < count; i++)
        if (!entries[i]->matched)
            PUSH(diag->arena, unmatched, entries[i]);
    if (!unmatched.count)
        return true;
    Strings paths = unnamed_paths(styling, entries[0]->axis);
    Text list = {.arena = diag->arena};
    for (size_t i = 0; i < unmatched.count; i++) {
        const Node *pattern = unmatched.at[i]->pattern;
        Nearest nearest = i < MOST_CHECKED_FOR_TYPOS
                              ? nearest_ending(diag->arena, paths, pattern->text)
                              : (Nearest){0};
        if (unmatched.count == count || is_typo(&nearest)) {
            fail(diag, pattern->source, TAG_NAME,
                 "`%s` matches no parameter, and no module that has one", pattern->text);
            if (unmatched.count == count && count > 1)
                diag_note(diag, "nor does any other style for `%s`", entries[0]->axis_name->text);
            return diag_suggest(diag, &nearest);
        }
        text_format(&list, "%s`%s`", i ? ", " : "", pattern->text);
    }
    inform(diag, unmatched.at[0]->pattern->source, TAG_NAME,
           "passing over the styles for what this model lacks: %s", text_string(&list));
    return true;
}

bool styles_apply(Target *target, const Names *names, Pins *pins, const Node *section) {
    Styling styling = {target, names, pins,
                       .patterns = {.arena = names->graph->arena, .keeps_stars = true}};
    EACH (plan, *section)
        if (!read_axis(&styling, plan))
            return false;
    if (!styling.entries.count)
        return true;
    styling.readers = readers_of(names->graph);
    EACH (name, names->list)
        if (!name->is_argument)
            style_name(&styling, name);
    StyleEntry **entries = styling.entries.at;
    for (size_t first = 0, end = 0; first < styling.entries.count; first = end) {
        while (end < styling.entries.count && entries[end]->axis_name == entries[first]->axis_name)
            end++;
        if (!check_unmatched(&styling, entries + first, end - first))
            return false;
    }
    return true;
}
