#include "front/pins.h"

#include "front/selector.h"

#include <string.h>

typedef struct PinRule {
    Selector selector;
    const WrittenLayout *layout;
} PinRule;

struct Pins {
    Job *job;
    Diag *diag;
    Patterns forward, gradients; // those that end in `.grad` are in both
    VEC(PinRule *) rules;
    VEC(Claims *) claims; // by tensor
};

static bool add_rule(Pins *pins, Constants constants, const Entry *entry) {
    PinRule *rule = NEW(pins->job->arena, PinRule);
    if (!selector_read(&rule->selector, entry->key, &pins->forward, pins->diag) ||
        (is_gradient_name(entry->key->text) &&
         !selector_read(&rule->selector, entry->key, &pins->gradients, pins->diag)))
        return false;
    WrittenLayout *layout = written_layout_read(constants, entry->value);
    if (!layout)
        return diag_note(pins->diag, "in the pin `%s`", entry->key->text);
    layout->precedence = PRECEDENCE_LAYOUTS + pins->rules.count;
    rule->layout = layout;
    PUSH(pins->job->arena, pins->rules, rule);
    return true;
}

Pins *pins_read(Constants constants, const Node *layouts) {
    Pins *pins = NEW(constants.job->arena, Pins);
    *pins = (Pins){.job = constants.job, .diag = constants.diag};
    pins->forward.arena = pins->gradients.arena = constants.job->arena;
    EACH (entry, *layouts)
        if (!add_rule(pins, constants, entry))
            return NULL;
    return pins;
}

bool pins_match_argument(Pins *pins, const char *name) {
    Matches matches = patterns_match(&pins->forward, name);
    EACH (match, matches)
        if (!((const Selector *)match->owner)->has_role)
            return true;
    return false;
}

void pins_claim(Pins *pins, const Tensor *tensor, const WrittenLayout *layout) {
    Arena *arena = pins->job->arena;
    while (pins->claims.count <= tensor->index)
        PUSH(arena, pins->claims, NULL);
    Claims **claims = &pins->claims.at[tensor->index];
    *claims = *claims ? *claims : NEW(arena, Claims);
    claims_add(*claims, layout);
}

static void claim_matches(Pins *pins, Patterns *patterns, const char *name, sg_role role,
                          const Tensor *tensor) {
    Matches matches = patterns_match(patterns, name);
    EACH (match, matches) {
        PinRule *rule = match->owner;
        if (selector_takes(&rule->selector, role))
            pins_claim(pins, tensor, rule->layout);
    }
}

// A gradient goes by every name of its tensor, and has that tensor's role.
static void claim_gradient(Pins *pins, Name name) {
    Job *job = pins->job;
    const char *text = name_join(job->arena, name.text, ".grad");
    const Tensor *gradient = map_find_name(&job->graph->names, text);
    if (gradient)
        claim_matches(pins, &pins->gradients, text, name.tensor->role, gradient);
}

static bool check_reductions(Diag *diag, const Tensor *tensor) {
    for (int axis = 0; axis < SG_MAX_AXES; axis++) {
        sg_reduction reduction = tensor->pin->at[axis].reduction;
        bool is_logical = reduction == SG_ALL || reduction == SG_ANY;
        if (reduction > SG_AVG && sg_dtype_is_complex(tensor->dtype))
            return fail(diag, tensor->pin->sources[axis], TAG_LAYOUT,
                        "`%s` is complex, so it can be P(sum) or P(avg), but not P(%s)",
                        tensor->name, sg_reduction_name(reduction));
        if (is_logical ? tensor->dtype != SG_BOOL
                       : reduction == SG_AVG && !is_inexact(tensor->dtype))
            return fail(diag, tensor->pin->sources[axis], TAG_LAYOUT,
                        "P(%s) is for %s tensors, but `%s` is %s", sg_reduction_name(reduction),
                        is_logical ? "bool" : "floating-point", tensor->name,
                        sg_dtype_name(tensor->dtype));
    }
    return true;
}

// Tensors that are alike, as in repeated layers, share one pin.
static bool settle_tensor(Pins *pins, Map *settled, Tensor *tensor, const Claims *claims) {
    struct {
        Claims claims;
        const Shape *shape;
    } key = {*claims, tensor->shape};
    const Pin **pin = (const Pin **)map_slot(pins->job->arena, settled, &key, sizeof key);
    if (!*pin)
        *pin = claims_settle(pins->job, pins->diag, claims, tensor->shape, tensor->name);
    tensor->pin = *pin;
    return *pin && check_reductions(pins->diag, tensor);
}

bool pins_settle(Pins *pins, const Names *names) {
    EACH (name, names->list) {
        claim_matches(pins, &pins->forward, name->text, name->tensor->role, name->tensor);
        if (pins->gradients.root)
            claim_gradient(pins, *name);
    }
    EACH (rule, pins->rules)
        if (!selector_check(&(*rule)->selector, names, "tensor"))
            return is_gradient_name((*rule)->selector.pattern) &&
                   diag_note(pins->diag, "a gradient exists only where `backward` needs it");
    Map settled = {0};
    for (size_t i = 0; i < pins->claims.count; i++)
        if (pins->claims.at[i] &&
            !settle_tensor(pins, &settled, pins->job->graph->tensors.at[i], pins->claims.at[i]))
            return false;
    return true;
}
