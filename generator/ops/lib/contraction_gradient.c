// The gradient of a contraction is another one: the result's gradient takes the operand's place,
// and the operand's labels become the result. For the first operand:
//
//     ij,jk->ik    einsum('ik,jk->ij', grad, other)
//     ij->i        einsum('i->i', grad), expanded: no other operand has `j`
//     ii->i        einsum('i,ij->ij', grad, eye(n)): a diagonal is put back by an identity matrix
#include "ops/lib/contraction.h"
#include "ops/library.h"

// Spells the labels of a new equation, giving them letters in order of use.
typedef struct Subscripts {
    Text text;
    char letters[LABEL_COUNT];
    int used;
} Subscripts;

static char fresh_letter(Subscripts *speller) {
    return label_letters[(LETTER_COUNT / 2 + speller->used++) % LETTER_COUNT];
}

static char letter_for(Subscripts *speller, int label) {
    if (label == BROADCAST)
        return fresh_letter(speller);
    if (!speller->letters[label])
        speller->letters[label] = fresh_letter(speller);
    return speller->letters[label];
}

static void spell(Subscripts *speller, const Labels *labels) {
    for (int d = 0; d < labels->count; d++)
        text_char(&speller->text, letter_for(speller, labels->at[d]));
}

typedef VEC(Value) Values;

// Spells the input's own labels as the result of its gradient. A label that comes again is a
// diagonal, which an identity matrix puts in place. One that no other operand has is left out, and
// `*kept` is the shape with 1 for it.
static bool spell_gradient(Builder *builder, Subscripts *speller, const Labels *own,
                           const Tensor *input, Values *args, Shape *kept) {
    Arena *arena = builder->graph->arena;
    Text result = {.arena = arena};
    *kept = *input->shape;
    for (int d = 0; d < own->count; d++) {
        int label = own->at[d], times = 0, earlier = 0;
        for (int e = 0; label != BROADCAST && e < own->count; e++)
            times += own->at[e] == label, earlier += own->at[e] == label && e < d;
        if (label == BROADCAST || (!speller->letters[label] && times == 1)) {
            kept->dims[d] = 1, kept->varies[d] = NULL;
            continue;
        }
        char letter = letter_for(speller, earlier ? BROADCAST : label);
        text_char(&result, letter);
        if (!earlier)
            continue;
        Value eye;
        if (!APPLY(builder, &eye, "eye", size_value(size_in(input->shape, d))) ||
            !APPLY(builder, &eye, "to", eye, string_value(sg_dtype_name(input->dtype))))
            return false;
        PUSH(arena, *args, eye);
        text_format(&speller->text, ",%c%c", letter_for(speller, label), letter);
    }
    text_add(&speller->text, "->");
    text_add(&speller->text, text_string(&result));
    return true;
}

static bool scale_gradient(Builder *builder, const BoundCall *bound, const char *name,
                           Value *grad) {
    return scale_argument(bound, name) == 1 ||
           APPLY(builder, grad, "mul", *grad, *argument(bound, name));
}

bool differentiate_contraction(Builder *builder, const Op *op, Tensor *grad, int input,
                               Value *result) {
    Arena *arena = builder->graph->arena;
    const BoundCall *bound = op->call->bound;
    const Contraction *contraction = bound->detail;
    *result = tensor_value(grad);
    if (input == contraction->addend)
        return scale_gradient(builder, bound, "beta", result);
    Subscripts speller = {.text = {.arena = arena}};
    Values args = {0};
    PUSH(arena, args, (Value){0});
    PUSH(arena, args, *result);
    spell(&speller, &contraction->result);
    EACH (operand, contraction->operands)
        if (operand->port != input) {
            text_char(&speller.text, ',');
            spell(&speller, operand);
            PUSH(arena, args, tensor_value(op->inputs.at[operand->port]));
        }
    const Tensor *own = op->inputs.at[input];
    Shape kept;
    if (!spell_gradient(builder, &speller,
                        &contraction->operands.at[input - (contraction->addend == 0)], own, &args,
                        &kept))
        return false;
    args.at[0] = string_value(text_string(&speller.text));
    if (!apply_named(builder, "einsum", args.at, args.count, result) ||
        !scale_gradient(builder, bound, "alpha", result))
        return false;
    if (result->tensor->shape->dim_count < kept.dim_count &&
        !APPLY(builder, result, "reshape", *result, shape_value(arena, &kept)))
        return false;
    return result->tensor->shape == own->shape ||
           APPLY(builder, result, "expand", *result, shape_value(arena, own->shape));
}
