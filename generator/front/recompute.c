// A pattern may name a scope. If that is a statement, its tensors are dropped. If it is an
// instance, so is each tensor in it that nothing outside it reads or delivers.
#include "front/recompute.h"

#include "front/selector.h"
#include "ir/framework.h"

#include <string.h>

typedef struct ScopeChoice {
    bool is_named, has_children, computes;
    const Scope *instance; // the outermost chosen one that it is in, or is
} ScopeChoice;

// A name of a tensor chooses its statement, unless it is an instance's name too, as `layers.3` is.
static bool match_scopes(const Names *names, const Node *list, ScopeChoice *choices) {
    Graph *graph = names->graph;
    Patterns patterns = {.arena = graph->arena};
    Selector *selectors = NEW_ARRAY(graph->arena, Selector, list->count);
    for (size_t i = 0; i < list->count; i++)
        if (!selector_read(&selectors[i], list->at[i].value, &patterns, names->diag))
            return false;
    Map instances = {0};
    EACH (scope, graph->scopes.list) {
        ScopeChoice *choice = &choices[(*scope)->index];
        if (!choice->has_children || !choice->computes)
            continue;
        const char *name = scope_name(graph->arena, *scope);
        *map_name_slot(graph->arena, &instances, name) = choice;
        Matches matches = patterns_match(&patterns, name);
        EACH (match, matches)
            choice->is_named |= selector_takes(match->owner, SG_COMPUTED);
    }
    EACH (name, names->list) {
        if (name->is_argument || !name->tensor->producer || map_find_name(&instances, name->text))
            continue;
        Matches matches = patterns_match(&patterns, name->text);
        EACH (match, matches)
            choices[name->tensor->scope->index].is_named |=
                selector_takes(match->owner, SG_COMPUTED);
    }
    for (size_t i = 0; i < list->count; i++)
        if (!selector_check(&selectors[i], names, "module instance or computed tensor"))
            return false;
    return true;
}

static void drop_chosen(Graph *graph, ScopeChoice *choices) {
    EACH (entry, graph->scopes.list) {
        const Scope *scope = *entry;
        ScopeChoice *choice = &choices[scope->index];
        choice->instance = scope->parent ? choices[scope->parent->index].instance : NULL;
        if (!choice->instance && choice->is_named && choice->has_children)
            choice->instance = scope;
    }
    EACH (op, graph->ops)
        EACH (result, (*op)->results) {
            const ScopeChoice *choice = &choices[(*result)->scope->index];
            (*result)->is_dropped = choice->instance || choice->is_named;
        }
    EACH (op, graph->ops)
        EACH (input, (*op)->inputs) {
            const Scope *instance = choices[(*input)->scope->index].instance;
            if (instance && instance != choices[(*op)->results.at[0]->scope->index].instance)
                (*input)->is_dropped = false;
        }
    EACH (output, graph->outputs)
        output->tensor->is_dropped = false;
    EACH (tensor, graph->tensors)
        if ((*tensor)->update)
            (*tensor)->update->is_dropped = false;
}

static bool fail_lone_tensor(const Job *job, Diag *diag, Source source, const Scope *scope) {
    fail(diag, source, TAG_UNSUPPORTED,
         "--target %s recomputes whole modules, and `%s` is a single tensor", job->framework->name,
         scope_name(job->arena, scope));
    return scope->parent && scope->parent->length &&
           diag_help(diag, "the nearest that it can is `%s`",
                     scope_name(job->arena, scope->parent));
}

bool recompute_apply(Job *job, const Names *names, const Node *node) {
    Graph *graph = job->graph;
    bool wanted = true;
    job->constraints.may_recompute = !node || !strcmp(node->text, "auto");
    if (job->constraints.may_recompute || !strcmp(node->text, "none") ||
        (node_is_bool(node, &wanted) && !wanted))
        return true;
    const Node *list = node_scalars(graph->arena, names->diag, node, "`recompute`");
    ScopeChoice *choices = NEW_ARRAY(graph->arena, ScopeChoice, graph->scopes.list.count);
    EACH (op, graph->ops)
        choices[(*op)->results.at[0]->scope->index].computes = true;
    for (size_t i = graph->scopes.list.count; i--;) {
        const Scope *parent = graph->scopes.list.at[i]->parent;
        if (parent && choices[i].computes)
            choices[parent->index].has_children = choices[parent->index].computes = true;
    }
    if (!list || !match_scopes(names, list, choices))
        return diag_note(names->diag, "`recompute` is `auto`, `none` or a list of patterns");
    drop_chosen(graph, choices);
    EACH (scope, graph->scopes.list) {
        const ScopeChoice *choice = &choices[(*scope)->index];
        if (choice->instance == *scope)
            PUSH(job->arena, job->constraints.recomputed, *scope);
        if (choice->is_named && !choice->instance && job_is_eager(job))
            return fail_lone_tensor(job, names->diag, node->source, *scope);
    }
    return true;
}
