// From an equation to its rule. Each label becomes a factor: free if the result has it, else
// summed. A dimension of size 1 that is broadcast loses its label, and so is never split.
// `bij,bjk->bik` on [3, 5, 4] and [1, 4, 2] gives `b i j, 1 j k -> b i k; sum j`, linear in each
// operand.
#include "ops/lib/contraction.h"

#include "base/words.h"

#include <string.h>

const char label_letters[LETTER_COUNT + 1] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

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
        if (!ellipsis && !strchr(label_letters, *c))
            return refuse(in, "needs letters and at most one `...` for each operand, not `%s`",
                          text);
        if (labels->count + (ellipsis ? spare : 1) > SG_MAX_DIMS)
            return refuse_rank(in);
        for (int back = spare; ellipsis && back--;)
            labels->at[labels->count++] = LETTER_COUNT + back;
        if (!ellipsis)
            labels->at[labels->count++] = (int)(strchr(label_letters, *c) - label_letters);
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
    for (const char *letter = label_letters; *letter; letter++)
        if (strchr(operands, *letter) && strchr(operands, *letter) == strrchr(operands, *letter))
            text_char(&text, *letter);
    return text_string(&text);
}

static bool read_equation(Inference *in, const char *equation, Contraction *contraction) {
    const char *arrow = strstr(equation, "->");
    const char *left =
        arrow ? arena_string(in->arena, equation, (size_t)(arrow - equation)) : equation;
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
                if (operand->at[e] == label && !need_same_size(in, size_of(in, operand->port, e),
                                                               size, "the sides of a diagonal"))
                    return false;
            if (!has_bit(seen, label) || (stretches && is_one(sizes[label])))
                sizes[label] = size;
            else if (!(stretches && is_one(size)) &&
                     !need_same_size(in, sizes[label], size,
                                     has_bit(kept, label) ? "a batch size"
                                                          : "the size to sum over"))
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

static void add_linearities(Inference *in, const Contraction *contraction, bool sums) {
    if (contraction->operands.count == 1 && !sums) {
        mark_view(in);
        return;
    }
    EACH (operand, contraction->operands) {
        Linearity linearity = {.reductions = LINEAR};
        if (contraction->addend == 0)
            PUSH(in->arena, linearity.inputs, 0);
        PUSH(in->arena, linearity.inputs, operand->port);
        if (contraction->addend > 0)
            PUSH(in->arena, linearity.inputs, contraction->addend);
        add_linearity(in, linearity);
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
    add_linearities(in, contraction, made != kept);
    in->rule->matmul_flops = count_flops(contraction, sizes);
    in->rule->is_contraction = true;
    in->bound->detail = contraction;
    if (addend < 0)
        return true;
    in->rule->ports.at[addend].addend = true;
    return attach_frame(in, addend, rank_of(in, addend), &frame);
}
