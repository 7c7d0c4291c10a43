#include "ops/describe.h"

#include "base/words.h"
#include "ops/example.h"
#include "ops/infer.h"
#include "ops/library.h"

#include <string.h>

// Gives the factors their names in the order that they are printed.
typedef struct RulePrinter {
    Text text;
    const Call *call;
    int *numbers; // by factor, from 1
    int named;
} RulePrinter;

static void print_name(RulePrinter *printer, size_t factor) {
    if (!printer->numbers[factor])
        printer->numbers[factor] = ++printer->named;
    int number = printer->numbers[factor] - 1;
    text_char(&printer->text, (char)('a' + number % 26));
    if (number >= 26)
        text_int(&printer->text, number / 26);
}

static void print_factor(RulePrinter *printer, size_t index) {
    const Factor *factor = &printer->call->rule->factors.at[index];
    if (factor->kind != FACTOR_JOINED) {
        print_name(printer, index);
        text_add(&printer->text, factor->kind == FACTOR_WHOLE ? "!" : "");
        return;
    }
    for (size_t part = 1; part <= (size_t)factor->part_count; part++) {
        text_char(&printer->text, part == 1 ? '(' : '+');
        print_name(printer, index + part);
    }
    text_char(&printer->text, ')');
}

static void print_port(RulePrinter *printer, const Port *port) {
    for (int d = 0; d < port->shape->dim_count; d++) {
        const RuleDim *dim = &port->dims[d];
        text_add(&printer->text, printer->text.count ? " " : "");
        text_add(&printer->text, !dim->count ? "1" : dim->count > 1 ? "(" : "");
        for (int i = 0; i < dim->count; i++) {
            text_add(&printer->text, i ? " " : "");
            print_factor(printer, (size_t)dim->factors[i]);
        }
        text_add(&printer->text, dim->count > 1 ? ")" : "");
    }
}

// A clause that names the factors of this kind and reduction, or those with this adjustment.
static void print_factor_clause(RulePrinter *printer, const char *word, Factor like) {
    const Rule *rule = printer->call->rule;
    for (size_t f = 0; f < rule->factors.count; f++) {
        const Factor *factor = &rule->factors.at[f];
        bool matches = like.adjustments
                           ? factor->kind != FACTOR_WHOLE && factor->adjustments & like.adjustments
                           : factor->kind == like.kind && factor->reduction == like.reduction;
        if (!matches || !printer->numbers[f])
            continue;
        text_format(&printer->text, *word ? "; %s " : " %s", word);
        print_name(printer, f);
        word = "";
    }
}

static void print_input(RulePrinter *printer, int port) {
    for (const sg_arg *arg = printer->call->args;
         arg < printer->call->args + printer->call->arg_count; arg++)
        if (arg->kind == SG_ARG_TENSORS && port >= arg->integer &&
            port < arg->integer + arg->count) {
            text_add(&printer->text, arg->name);
            if (arg->count > 1)
                text_format(&printer->text, "[%d]", port - (int)arg->integer);
        }
}

static void print_inputs_clause(RulePrinter *printer, const Linearity *linearity,
                                const char *word) {
    text_format(&printer->text, "; %s ", word);
    EACH (input, linearity->inputs) {
        text_add(&printer->text, input == linearity->inputs.at ? "" : "+");
        print_input(printer, *input);
    }
}

static void print_linearities(RulePrinter *printer, const Linearity *linearity) {
    const unsigned order = 1 << SG_MAX | 1 << SG_MIN;
    unsigned left = linearity->reductions;
    if ((left & order) == order && left & 1 << SG_SUM && left & 1 << SG_PROD) {
        print_inputs_clause(printer, linearity, "moves");
        return;
    }
    if (left & 1 << SG_SUM) {
        print_inputs_clause(printer, linearity, "linear");
        left &= ~(unsigned)LINEAR;
    }
    if ((left & order) == order) {
        print_inputs_clause(printer, linearity, "monotone");
        left &= ~(unsigned)MONOTONE;
    }
    for (sg_reduction reduction = SG_SUM; reduction < SG_REDUCTION_COUNT; reduction++)
        if (has_bit(left, (int)reduction))
            print_inputs_clause(
                printer, linearity,
                arena_format(printer->text.arena, "passes %s", sg_reduction_name(reduction)));
}

static void print_clauses(RulePrinter *printer) {
    const Rule *rule = printer->call->rule;
    for (sg_reduction reduction = SG_SUM; reduction < SG_REDUCTION_COUNT; reduction++)
        print_factor_clause(printer, sg_reduction_name(reduction),
                            (Factor){.kind = FACTOR_REDUCED, .reduction = reduction});
    print_factor_clause(printer, "staged", (Factor){.kind = FACTOR_STAGED});
    print_factor_clause(printer, "mask", (Factor){.adjustments = SG_ADJUST_MASK});
    print_factor_clause(printer, "position", (Factor){.adjustments = SG_ADJUST_POSITION});
    print_factor_clause(printer, "count", (Factor){.adjustments = SG_ADJUST_COUNT});
    EACH (linearity, rule->linearities)
        print_linearities(printer, linearity);
    for (int port = 0; port < rule->input_count; port++)
        if (rule->ports.at[port].addend) {
            text_add(&printer->text, "; addend ");
            print_input(printer, port);
        }
    text_add(&printer->text, rule->adjustments & SG_ADJUST_SEED ? "; seeded" : "");
    for (size_t port = (size_t)rule->input_count + (size_t)rule->result_count, first = port;
         port < rule->ports.count; port++)
        text_format(&printer->text, "%s%s", port == first ? "; stages " : ", ",
                    rule->ports.at[port].name);
}

const char *rule_text(Arena *arena, const Call *call) {
    const Rule *rule = call->rule;
    RulePrinter printer = {{.arena = arena}, call, NEW_ARRAY(arena, int, rule->factors.count), 0};
    for (int port = 0; port < rule->input_count + rule->result_count; port++) {
        if (port == rule->input_count)
            text_add(&printer.text, printer.text.count ? " ->" : "->");
        else if (port)
            text_char(&printer.text, ',');
        print_port(&printer, &rule->ports.at[port]);
    }
    print_clauses(&printer);
    return text_string(&printer.text);
}

const char *signature_text(Arena *arena, const OpDef *def) {
    Text text = {.arena = arena};
    Strings params = split_text(arena, def->signature, ',');
    text_format(&text, "%s(", def->name);
    EACH (param, params) {
        Strings sides = split_text(arena, *param, '=');
        text_add(&text, param == params.at ? "" : ", ");
        text_bytes(&text, *param, strcspn(sides.at[0], "|:"));
        if (sides.count > 1)
            text_format(&text, "=%s", sides.at[1]);
    }
    text_char(&text, ')');
    return text_string(&text);
}

// Spells each of the example's tensors as its type and shape.
static const char *call_text(Arena *arena, const Example *example) {
    Text text = {.arena = arena};
    const char *rest = strchr(example->call, '(');
    text_bytes(&text, example->call, (size_t)(rest - example->call));
    EACH (input, example->inputs) {
        size_t length = strlen((*input)->name);
        while (!after_prefix(rest, (*input)->name) || !strchr(" ([=", rest[-1]) ||
               !strchr(",)]", rest[length]))
            text_char(&text, *rest++);
        text_add(&text, sg_dtype_name((*input)->dtype));
        text_add(&text, shape_text(arena, (*input)->shape));
        rest += length;
    }
    text_add(&text, rest);
    return text_string(&text);
}

static const char *distinct_ops(Arena *arena, const Graph *graph) {
    Text text = {.arena = arena};
    Map seen = {0};
    EACH (op, graph->ops) {
        void **slot = map_name_slot(arena, &seen, (*op)->call->op_name);
        if (!*slot)
            text_format(&text, "%s%s", text.count ? ", " : "", (*op)->call->op_name);
        *slot = *op;
    }
    return text_string(&text);
}

const Shown *show_examples(Arena *arena, Diag *diag, const OpDef *def) {
    Strings calls = example_calls(arena, def);
    Shown *shown = NEW_ARRAY(arena, Shown, calls.count + 1);
    for (size_t i = 0; i < calls.count; i++) {
        Builder builder = {graph_new(arena), diag, library_new(arena), .default_dtype = SG_F32};
        Example example;
        if (!example_apply(&builder, calls.at[i], &example)) {
            note_definition(diag, def, def->line);
            break;
        }
        bool is_composite = builder.graph->ops.count > 1;
        shown[i] = (Shown){call_text(arena, &example),
                           is_composite ? distinct_ops(arena, builder.graph)
                                        : rule_text(arena, builder.graph->ops.at[0]->call),
                           is_composite};
    }
    return shown;
}

const char *remarks_text(Arena *arena, const OpDef *def) {
    Text text = {.arena = arena};
    text_add(&text, def->infer == refuse_data_dependent
                        ? "Unsupported in this form: the size of its result depends on the data."
                    : def->note ? def->note
                                : "");
    EACH (alias, def->aliases)
        text_format(&text, "%s`%s`",
                    alias != def->aliases.at ? ", "
                    : text.count             ? " Also "
                                             : "Also ",
                    *alias);
    text_add(&text, def->aliases.count ? "." : "");
    return text_string(&text);
}
