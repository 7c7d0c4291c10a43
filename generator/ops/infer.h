// What an op's `infer` uses to check its arguments and to build its rule. Ports and factors go by
// their numbers in the rule. The results' shapes follow from their factors, and an input's
// dimension that gets no factor stays whole. This builds `a b -> a; sum b; linear input`:
//
//     Frame frame = frame_input(in, 0);                               // factors a and b
//     frame_mark(in, &frame, 1 << 1, FACTOR_REDUCED, SG_SUM, 0);      // sum b
//     add_result(in, dtype_of(in, 0), &(Frame){1, {frame.factors[0]}});
//     pass(in, LINEAR, 0, 1);
#pragma once

#include "base/numbers.h"
#include "ops/values.h"

enum { NO_FACTOR = -1, MOST_RESULTS = 1 << 16 };

// The reductions that pass through an op which is linear, never decreasing, or only moves elements.
enum {
    LINEAR = 1 << SG_SUM | 1 << SG_AVG,
    MONOTONE = 1 << SG_MAX | 1 << SG_MIN | 1 << SG_ALL | 1 << SG_ANY,
    MOVES = LINEAR | MONOTONE | 1 << SG_PROD,
};

struct Inference {
    Builder *builder;
    Arena *arena;
    Call *call;
    BoundCall *bound;
    Rule *rule;
    Source source;
    int variant;
    bool too_many_dims;
    bool sums_lacking; // a free factor is summed in the results that lack it, as in a gradient
    Value answer;      // in place of a rule: a number, or the result of other ops that it applied
};

// Gives the call its rule, or else `*answer` a value.
bool infer_call(Builder *builder, Call *call, BoundCall *bound, Tensors inputs, Source source,
                Value *answer);

// These record an error whose text follows the op's name, and return false.
bool refuse(Inference *in, const char *format, ...) PRINTF_LIKE(2, 3);
bool refuse_as(Inference *in, Tag tag, const char *format, ...) PRINTF_LIKE(3, 4);

// A value for the op's kernel and statements. It hides any argument of that name.
void define(Inference *in, const char *name, Value value);

// Hands such a value to users' kernels too, after the arguments.
void publish(Inference *in, const char *name);

// Checks an argument that names one of `dim_count` dimensions, and defines it anew from 0.
bool read_dim(Inference *in, const char *name, int dim_count, int *dim);
bool wrap_dim(Inference *in, const char *name, int64_t given, int dim_count, int *dim);

// A list of distinct dimensions, in its order.
bool read_dim_list(Inference *in, const char *name, int dim_count, int64_t *dims, int *count);

// The same as one bit each, where None or an empty list stands for all. Defines `dims`.
bool read_dims(Inference *in, const char *name, int dim_count, unsigned *dims);
void define_dims(Inference *in, unsigned dims);

// Defines `channel_shape`, in which one number per channel broadcasts along dimension 1.
void define_channel_shape(Inference *in, int dim_count);

// A list of sizes, of which none may be below `least`.
bool read_shape(Inference *in, const char *name, int64_t least, Shape *shape);

// The `dtype` argument, if it is given.
sg_dtype read_dtype(const Inference *in, sg_dtype otherwise);

static inline const Shape *shape_of(const Inference *in, int port) {
    return in->rule->ports.at[port].shape;
}

static inline int rank_of(const Inference *in, int port) {
    return shape_of(in, port)->dim_count;
}

static inline sg_dtype dtype_of(const Inference *in, int port) {
    return in->rule->ports.at[port].dtype;
}

static inline Size size_of(const Inference *in, int port, int dim) {
    return size_in(shape_of(in, port), dim);
}

// As Python reads the end of a slice.
static inline int64_t clamped_index(int64_t index, int64_t size) {
    return index < 0 ? max_of(index + size, 0) : min_of(index, size);
}

// Refuses the call unless a <= b at all run-time sizes.
bool need_at_most(Inference *in, Size a, Size b);

// `what` finishes "its operands differ in ...".
bool need_same_size(Inference *in, Size a, Size b, const char *what);
bool need_fixed(Inference *in, Size size);
bool need_rank(Inference *in, const char *name, int least, int most);
bool need_same_dtypes(Inference *in, int first_port, int count);

int free_factor(Inference *in, Size size);
int whole_factor(Inference *in, Size size);
int reduced_factor(Inference *in, Size size, sg_reduction reduction);

static inline Factor *factor_at(const Inference *in, int factor) {
    return &in->rule->factors.at[factor];
}

static inline Size factor_size(const Inference *in, int factor) {
    return (Size){factor_at(in, factor)->size, factor_at(in, factor)->varies};
}

// Gives the port's dimension one more factor, inside those that it has.
void attach(Inference *in, int port, int dim, int factor);

// One factor for each of a run of dimensions.
typedef struct Frame {
    int count;
    int factors[SG_MAX_DIMS];
} Frame;

// New free factors.
Frame frame_of(Inference *in, const Shape *shape);

// New free factors for an input's dimensions, attached to it.
Frame frame_input(Inference *in, int port);

void frame_mark(Inference *in, const Frame *frame, unsigned dims, FactorKind kind,
                sg_reduction reduction, unsigned adjustments);

// Widens `shape` to take in `other`.
bool broadcast_shapes(Inference *in, Shape *shape, const Shape *other);

// Attaches the end of a frame to the first `dim_count` dimensions of a port, but for those that
// are broadcast.
bool attach_frame(Inference *in, int port, int dim_count, const Frame *frame);

// Attaches a frame to a port that has just its sizes. A port of -1 is an operand left out.
bool attach_exactly(Inference *in, int port, const Frame *frame);

// A frame for all the inputs, broadcast together and attached.
bool broadcast_inputs(Inference *in, Frame *frame);

// A result with the dimensions of `frame`, which may be NULL. Returns its port.
int add_result(Inference *in, sg_dtype dtype, const Frame *frame);
int add_result_like(Inference *in, sg_dtype dtype, int port);

// Appends a dimension, of size 1 for NO_FACTOR, and returns its number.
int add_dim(Inference *in, int port, int factor);

// A statistic shaped like `frame` with size 1 for its staged factors, and `width` numbers for each
// if that is above 1. Statistics come after the results.
int add_statistic(Inference *in, const char *name, sg_reduction reduction, const Frame *frame,
                  int width);

// Those of the op's `techniques` whose `splits` name any dimension. The rule is finished.
void add_listed_techniques(Inference *in);

// Lets the op's own kernel run on a split of a factor, under SG_ADJUST_HALO. A result that lacks
// the factor is then a partial sum. NULL if the rule has too many factors.
Technique *split_in_kernel(Inference *in, int factor);

// The same, where a dimension of the port holds what the rank's part of the factor covers. Those of
// a result are added up where they overlap. This works out the halo's `extra`, and does nothing if
// no one number would serve at all run-time sizes.
void add_halo(Inference *in, int factor, int port, int dim, sg_halo halo);

// The places of a window that cover each index. The halo's `divisor` is 1.
static inline sg_halo halo_inverse(sg_halo halo) {
    return (sg_halo){halo.stride - 1 - halo.last, -halo.first, 1, .divisor = halo.stride};
}

// Lets partial values through the `count` inputs from `first` on, together.
void pass(Inference *in, unsigned reductions, int first, int count);
void add_linearity(Inference *in, Linearity linearity);

// The op has one input, and rearranges it.
void mark_view(Inference *in);

// Refuses a result with more dimensions than the limit.
bool refuse_rank(Inference *in);

// Refuses an op whose result's size depends on its data.
bool refuse_data_dependent(Inference *in);

// The input holds indices into a dimension of this size.
bool bound_index(Inference *in, int port, Size size);
