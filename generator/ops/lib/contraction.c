#include "ops/lib/contraction.h"

#include "ops/kernel.h"
#include "ops/library.h"
#include "ops/words.h"

#include <string.h>

// A label is a letter, or a dimension of `...` counted from its end.
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof letters - 1, LABEL_COUNT = LETTER_COUNT + SG_MAX_DIMS };
enum { BROADCAST = -1, MOST_OPERANDS = 16 };

typedef struct Labels {
    int port, count;
    int at[SG_MAX_DIMS];
} Labels;

typedef struct Contraction {
    VEC(Labels) operands;
    Labels result;
    int addend;
} Contraction;

static uint64_t label_set(const Labels *labels) {
    uint64_t set = 0;
    for (int d = 0; d < labels->count; d++)
        set |= labels->at[d] == BROADCAST ? 0 : (uint64_t)1 << labels->at[d];
    return set;
}

static int letter_count(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += *text != '.' && *text != ' ';
    return count;
}

// `spare` dimensions go to its `...`.
static bool read_labels(Inference *in, const char *text, int spare, Labels *labels) {
    bool had_ellipsis = false;
    for (const char *c = text; *c; c++) {
        bool ellipsis = !had_ellipsis && after_prefix(c, "...");
        if (*c == ' ')
            continue;
        if (!ellipsis && !strchr(letters, *c))
            return refuse(in, "needs letters and at most one `...` for each operand, not `%s`", text);
        if (labels->count + (ellipsis ? spare : 1) > SG_MAX_DIMS)
            return refuse_rank(in);
        for (int back = spare; ellipsis && back--;)
            labels->at[labels->count++] = LETTER_COUNT + back;
        if (!ellipsis)
            labels->at[labels->count++] = (int)(strchr(letters, *c) - letters);
        had_ellipsis |= ellipsis;
        c += ellipsis ? 2 : 0;
    }
    return true;
}

static bool read_operands(Inference *in, const char *text, Contraction *contraction, int *spare) {
    Strings terms = split_text(in->arena, text, ',');
    size_t count = (size_t)in->rule->input_count - (contraction->addend >= 0);
    if (terms.count != count)
        return refuse(in, "has an equation for %zu operands, but is given %zu", terms.count, count);
    if (count > MOST_OPERANDS)
        return refuse_as(in, TAG_LIMIT, "takes at most %d operands", MOST_OPERANDS);
    for (size_t i = 0; i < count; i++) {
        Labels labels = {.port = (int)i + (contraction->addend == 0)};
        int own_spare = rank_of(in, labels.port) - letter_count(terms.at[i]);
        if (own_spare < 0 || (own_spare && !strstr(terms.at[i], "...")))
            return refuse(in, "cannot read operand %zu, which has %d dimensions, as `%s`", i,
                          rank_of(in, labels.port), terms.at[i]);
        if (!read_labels(in, terms.at[i], own_spare, &labels))
            return false;
        *spare = (int)max_of(*spare, own_spare);
        PUSH(in->arena, contraction->operands, labels);
    }
    return true;
}

// Without `->`, the result has `...` and then the letters that come once, in order.
static const char *implied_result(Arena *arena, const char *operands) {
    Text text = {.arena = arena};
    text_add(&text, "...");
    for (const char *letter = letters; *letter; letter++)
        if (strchr(operands, *letter) && strchr(operands, *letter) == strrchr(operands, *letter))
            text_char(&text, *letter);
    return text_string(&text);
}

static bool read_equation(Inference *in, const char *equation, Contraction *contraction) {
    const char *arrow = strstr(equation, "->");
    const char *left = arrow ? arena_string(in->arena, equation, (size_t)(arrow - equation)) : equation;
    int spare = 0;
    if (!read_operands(in, left, contraction, &spare) ||
        !read_labels(in, arrow ? arrow + 2 : implied_result(in->arena, left), spare,
                     &contraction->result))
        return false;
    uint64_t known = 0, kept = label_set(&contraction->result);
    EACH (operand, contraction->operands)
        known |= label_set(operand);
    if (kept & ~known || __builtin_popcountll(kept) != contraction->result.count)
        return refuse(in, "needs a result whose letters are distinct and come from its operands");
    return true;
}

static bool size_labels(Inference *in, Contraction *contraction, bool broadcasts, Size *sizes) {
    uint64_t seen = 0, kept = label_set(&contraction->result);
    EACH (operand, contraction->operands)
        for (int d = 0; d < operand->count; d++) {
            int label = operand->at[d];
            Size size = size_of(in, operand->port, d);
            bool stretches = broadcasts || label >= LETTER_COUNT;
            for (int e = 0; e < d; e++)
                if (operand->at[e] == label &&
                    !need_same_size(in, size_of(in, operand->port, e), size, "the sides of a diagonal"))
                    return false;
            if (!has_bit(seen, label) || (stretches && is_one(sizes[label])))
                sizes[label] = size;
            else if (!(stretches && is_one(size)) &&
                     !need_same_size(in, sizes[label], size,
                                     has_bit(kept, label) ? "a batch size" : "the size to sum over"))
                return false;
            seen |= (uint64_t)1 << label;
        }
    EACH (operand, contraction->operands)
        for (int d = 0; d < operand->count; d++)
            if (!same_size(sizes[operand->at[d]], size_of(in, operand->port, d)))
                operand->at[d] = BROADCAST;
    return true;
}

// As products of two, from left to right.
static double count_flops(const Contraction *contraction, const Size *sizes) {
    double flops = 0;
    uint64_t live = label_set(contraction->operands.at);
    for (size_t i = 1; i < contraction->operands.count; i++) {
        uint64_t needed = label_set(&contraction->result);
        double products = 1;
        live |= label_set(&contraction->operands.at[i]);
        for (int label = 0; label < LABEL_COUNT; label++)
            products *= has_bit(live, label) ? (double)sizes[label].value : 1;
        flops += 2 * products;
        for (size_t later = i + 1; later < contraction->operands.count; later++)
            needed |= label_set(&contraction->operands.at[later]);
        live &= needed;
    }
    return flops;
}

static void add_passages(Inference *in, const Contraction *contraction, bool sums) {
    if (contraction->operands.count == 1 && !sums) {
        mark_view(in);
        return;
    }
    EACH (operand, contraction->operands) {
        Passage passage = {.reductions = LINEAR};
        if (contraction->addend == 0)
            PUSH(in->arena, passage.inputs, 0);
        PUSH(in->arena, passage.inputs, operand->port);
        if (contraction->addend > 0)
            PUSH(in->arena, passage.inputs, contraction->addend);
        add_passage(in, passage);
    }
}

bool infer_contraction(Inference *in, const char *equation, int addend, bool broadcasts) {
    Contraction *contraction = NEW(in->arena, Contraction);
    Size sizes[LABEL_COUNT] = {0};
    contraction->addend = addend;
    if (!read_equation(in, equation, contraction) ||
        !size_labels(in, contraction, broadcasts, sizes) ||
        !need_same_dtypes(in, 0, in->rule->input_count))
        return false;
    uint64_t made = 0, kept = label_set(&contraction->result);
    sg_reduction sum = dtype_of(in, 0) == SG_BOOL ? SG_ANY : SG_SUM;
    int factors[LABEL_COUNT];
    EACH (operand, contraction->operands)
        for (int d = 0; d < operand->count; d++) {
            int label = operand->at[d];
            if (label == BROADCAST)
                continue;
            if (!has_bit(made, label))
                factors[label] = has_bit(kept, label) ? free_factor(in, sizes[label])
                                                      : reduced_factor(in, sizes[label], sum);
            made |= (uint64_t)1 << label;
            attach(in, operand->port, d, factors[label]);
        }
    Frame frame = {.count = contraction->result.count};
    for (int d = 0; d < frame.count; d++)
        frame.factors[d] = factors[contraction->result.at[d]];
    add_result(in, dtype_of(in, 0), &frame);
    add_passages(in, contraction, made != kept);
    in->rule->matmul_flops = count_flops(contraction, sizes);
    in->bound->detail = contraction;
    if (addend < 0)
        return true;
    in->rule->ports.at[addend].addend = true;
    return attach_frame(in, addend, rank_of(in, addend), &frame);
}

// A loop over one label, and how far it moves in each operand and then in the result.
typedef struct Loop {
    int64_t size, strides[MOST_OPERANDS + 1];
} Loop;

static void add_strides(Loop *loops, const Labels *labels, const Array *array, size_t column) {
    int64_t stride = 1;
    for (int d = labels->count; d--; stride *= array->dims[d])
        if (labels->at[d] != BROADCAST) {
            loops[labels->at[d]].size = array->dims[d];
            loops[labels->at[d]].strides[column] += stride;
        }
}

// `at` has `count` operands and then the result.
static void run_loops(const Work *work, const Loop *loop, const Loop *end, double *const *at,
                      size_t count) {
    double *next[MOST_OPERANDS + 1];
    if (loop + 1 == end && count == 2 && !work->has_gaps) {
        for (int64_t i = 0; i < loop->size; i++)
            at[2][i * loop->strides[2]] += at[0][i * loop->strides[0]] * at[1][i * loop->strides[1]];
    } else if (loop == end) {
        double product = 1;
        for (size_t o = 0; o < count; o++)
            product *= *at[o];
        accumulate(work, at[count], product);
    } else {
        for (int64_t i = 0; i < loop->size; i++) {
            for (size_t o = 0; o <= count; o++)
                next[o] = at[o] + i * loop->strides[o];
            run_loops(work, loop + 1, end, next, count);
        }
    }
}

static double scale_of(const Bound *bound, const char *name) {
    return is_given(bound, name) ? number_argument(bound, name) : 1;
}

void contract(Work *work) {
    const Contraction *contraction = work->bound->detail;
    size_t count = contraction->operands.count;
    Loop *by_label = NEW_ARRAY(work->arena, Loop, LABEL_COUNT);
    VEC(Loop) loops = {0};
    double *at[MOST_OPERANDS + 1] = {0};
    uint64_t used = 0;
    add_strides(by_label, &contraction->result, work->out, count);
    at[count] = work->out->at;
    for (size_t o = 0; o < count; o++) {
        const Labels *operand = &contraction->operands.at[o];
        add_strides(by_label, operand, &work->in[operand->port], o);
        at[o] = work->in[operand->port].at;
        used |= label_set(operand);
    }
    // The last operand's labels go innermost, so that it is read in order.
    const Labels *last = &contraction->operands.at[count - 1];
    for (int label = 0; label < LABEL_COUNT; label++)
        if (has_bit(used & ~label_set(last), label))
            PUSH(work->arena, loops, by_label[label]);
    for (int d = 0; d < last->count; d++)
        if (last->at[d] != BROADCAST && has_bit(used, last->at[d])) {
            PUSH(work->arena, loops, by_label[last->at[d]]);
            used &= ~((uint64_t)1 << last->at[d]);
        }
    PUSH(work->arena, loops, (Loop){0}); // so that there is an array, even with no loops
    start_sums(work, work->out);
    run_loops(work, loops.at, loops.at + loops.count - 1, at, count);
    if (contraction->addend < 0)
        return;
    double alpha = scale_of(work->bound, "alpha"), beta = scale_of(work->bound, "beta");
    EACH_ELEMENT (each, work->out) {
        double added = *broadcast_at(&work->in[contraction->addend], each.index, work->out->dim_count);
        work->out->at[each.flat] *= alpha;
        work->out->at[each.flat] += beta == 0 ? 0 : beta * added;
    }
}

// Spells the labels of a new equation, giving them letters in order of use.
typedef struct Speller {
    Text text;
    char letters[LABEL_COUNT];
    int used;
} Speller;

static char fresh_letter(Speller *speller) {
    return letters[(LETTER_COUNT / 2 + speller->used++) % LETTER_COUNT];
}

static char letter_for(Speller *speller, int label) {
    if (label == BROADCAST)
        return fresh_letter(speller);
    if (!speller->letters[label])
        speller->letters[label] = fresh_letter(speller);
    return speller->letters[label];
}

static void spell(Speller *speller, const Labels *labels) {
    for (int d = 0; d < labels->count; d++)
        text_char(&speller->text, letter_for(speller, labels->at[d]));
}

typedef VEC(Value) Values;

// Spells the input's own labels as the result of its gradient. A label that comes again is a
// diagonal, which an identity matrix puts in place. One that no other operand has is left out, and
// `*kept` is the shape with 1 for it.
static bool spell_gradient(Builder *builder, Speller *speller, const Labels *own,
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
        char letter = earlier ? fresh_letter(speller) : letter_for(speller, label);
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

static bool scale_gradient(Builder *builder, const Bound *bound, const char *name, Value *grad) {
    return scale_of(bound, name) == 1 || APPLY(builder, grad, "mul", *grad, *argument(bound, name));
}

// One more einsum: of the gradient and the other operands.
bool differentiate_contraction(Builder *builder, const Op *op, Tensor *grad, int input,
                               Value *result) {
    Arena *arena = builder->graph->arena;
    const Bound *bound = bound_of(op->call);
    const Contraction *contraction = bound->detail;
    *result = tensor_value(grad);
    if (input == contraction->addend)
        return scale_gradient(builder, bound, "beta", result);
    Speller speller = {.text = {.arena = arena}};
    Values args = {0};
    PUSH(arena, args, (Value){0});
    PUSH(arena, args, *result);
    spell(&speller, &contraction->result);
    EACH (operand, contraction->operands)
        if (operand->port != input) {
            text_char(&speller.text, ',');
            spell(&speller, operand);
            PUSH(arena, args, tensor_value(op->operands[operand->port]));
        }
    const Tensor *own = op->operands[input];
    Shape kept;
    if (!spell_gradient(builder, &speller, &contraction->operands.at[input - (contraction->addend == 0)],
                        own, &args, &kept))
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
