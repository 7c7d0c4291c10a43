// Interval arithmetic, with bisection where that cannot tell. A truth value is 0 or 1. On 4..64,
// `n >= 4` is [1, 1] at once; `n != 5` is [0, 1], so the range is halved until 5 stands alone.
#include "import/condition.h"

#include <math.h>
#include <stdbool.h>

typedef struct ValueBounds {
    double low, high;
} ValueBounds;

static double apply(Operation operation, double a, double b) {
    switch (operation) {
    case DO_ADD:
        return a + b;
    case DO_SUBTRACT:
        return a - b;
    case DO_MULTIPLY:
        return a * b;
    case DO_DIVIDE:
        return a / b;
    case DO_FLOOR_DIVIDE:
        return floor(a / b);
    case DO_MODULO:
        return a - b * floor(a / b);
    case DO_POWER:
        return pow(a, b);
    case DO_MIN:
        return fmin(a, b);
    case DO_MAX:
        return fmax(a, b);
    case DO_LESS:
        return a < b;
    case DO_AT_MOST:
        return a <= b;
    case DO_GREATER:
        return a > b;
    case DO_AT_LEAST:
        return a >= b;
    case DO_EQUAL:
        return a == b;
    case DO_UNEQUAL:
        return a != b;
    case DO_NEGATE:
        return -a;
    case DO_NOT:
        return 1 - a;
    case DO_ABS:
        return fabs(a);
    case DO_FLOOR:
        return floor(a);
    case DO_CEIL:
        return ceil(a);
    case DO_TRUNC:
        return trunc(a);
    case DO_SQRT:
        return sqrt(a);
    default:
        return a;
    }
}

// Most operations are monotone in each operand, and so have their extremes at the corners.
static ValueBounds apply_to_bounds(Operation operation, ValueBounds a, ValueBounds b) {
    const ValueBounds any = {-INFINITY, INFINITY};
    bool divides = operation == DO_DIVIDE || operation == DO_FLOOR_DIVIDE;
    if (a.low != a.high || b.low != b.high) {
        if (operation == DO_MODULO || operation == DO_POWER || operation == DO_ABS ||
            (divides && b.low <= 0 && b.high >= 0))
            return any;
        if ((operation == DO_EQUAL || operation == DO_UNEQUAL) && a.low <= b.high &&
            b.low <= a.high)
            return (ValueBounds){0, 1};
    }
    ValueBounds result = {INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double x = apply(operation, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low);
        if (isnan(x))
            return any;
        result = (ValueBounds){fmin(result.low, x), fmax(result.high, x)};
    }
    return result;
}

static Truth decide(const Condition *condition, SizeChoices *symbols, ValueBounds *stack,
                    int64_t *budget) {
    if ((*budget -= (int64_t)condition->code.count) < 0)
        return UNDECIDED;
    SizeChoices *widest = NULL;
    size_t depth = 0;
    EACH (instruction, condition->code) {
        Operation operation = instruction->operation;
        if (operation == PUSH_NUMBER) {
            stack[depth++] = (ValueBounds){instruction->number, instruction->number};
        } else if (operation == PUSH_SYMBOL) {
            SizeChoices *own = &symbols[instruction->symbol], *leader = &symbols[own->leader];
            double unit = instruction->number * (double)own->step;
            stack[depth++] =
                (ValueBounds){unit * (double)leader->first, unit * (double)leader->last};
            if (leader->last - leader->first > (widest ? widest->last - widest->first : 0))
                widest = leader;
        } else {
            ValueBounds b = stack[depth - 1];
            depth -= operation < DO_NOTHING;
            stack[depth - 1] = apply_to_bounds(operation, stack[depth - 1], b);
        }
    }
    if (stack->low > 0)
        return ALWAYS;
    if (stack->high <= 0 || !widest)
        return NOT_ALWAYS;
    SizeChoices whole = *widest;
    widest->last = whole.first + (whole.last - whole.first) / 2;
    Truth truth = decide(condition, symbols, stack, budget);
    if (truth != ALWAYS)
        return truth;
    widest->first = widest->last + 1;
    widest->last = whole.last;
    truth = decide(condition, symbols, stack, budget);
    if (truth == ALWAYS)
        *widest = whole;
    return truth;
}

Truth condition_holds(const Condition *condition, SizeChoices *symbols, int64_t *budget) {
    ValueBounds stack[DEEPEST_CONDITION + 2] = {0};
    return decide(condition, symbols, stack, budget);
}
