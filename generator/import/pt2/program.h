// An exported program on its way to being a plan file. `passes.h` lists the passes.
#pragma once

#include "import/pt2/sizes.h"
#include "ir/graph.h"

typedef struct FxNode FxNode;
typedef struct Var Var;
typedef VEC(Var *) Vars;

// Interned, so that equal types are the same pointer.
typedef struct Type {
    const SymbolicSize *sizes[SG_MAX_DIMS];
    int dim_count;
    sg_dtype dtype;
    const char *problem; // why no plan can hold such a tensor: "has more than 8 dimensions"
} Type;

// One call of a PyTorch module.
typedef struct ModuleFrame {
    struct ModuleFrame *parent; // NULL for the model itself
    int depth;
    const char *path; // "model.layers.0.mlp"
    const char *name; // the path, with a suffix from the second call on
    Var *result;
} ModuleFrame;

// A tensor.
struct Var {
    const char *name; // in the plan
    Strings aliases;
    const Type *type;
    sg_role role;
    bool frozen, live;
    bool differentiable;    // a gradient could flow through it
    bool is_variance;       // so `verify` must make up positive values
    bool read;              // by some node, dead or not
    const FxNode *producer; // NULL unless computed
    Var *tied_to;           // of a parameter that is only another name
    Var *update;            // of a state

    // What `effects.c` tracks. A view shares the storage of the tensor that it comes from.
    Var *same;          // the result of a write in place is its target; any other is itself
    Var *value;         // holds what this one does, as of the node being lowered
    Var *storage;       // the first of the tensors that share memory with it
    const FxNode *view; // made it from that node's first argument; NULL: it owns its memory
    uint64_t strides;   // a hash of them
    size_t writes;      // to its storage, counted there
    size_t seen;        // how many of those `value` reflects
};

typedef enum TermKind { TERM_TEXT, TERM_VAR, TERM_SIZE, TERM_LIST } TermKind;

// An argument, or a piece of the text of a call.
typedef struct Term {
    TermKind kind;
    union {
        const char *text; // as the plan language spells it
        Var *var;
        const SymbolicSize *size;
        struct {
            struct Term *at;
            size_t count;
        } list; // of the other kinds
    };
} Term;

typedef struct Arg {
    const char *name; // in ATen's schema
    bool is_keyword;
    Term term;
} Arg;

// A node of PyTorch's graph, or a step made from one.
struct FxNode {
    const char *space, *op, *overload; // "aten", "add", "Tensor"
    VEC(Arg) args;
    Vars results;
    bool gives_list; // even if of one tensor
    bool autocast;   // it is in an autocast region
    ModuleFrame *frame;
    size_t index;     // in Program.steps
    const char *name; // of a step; no other name starts with it but those of its results

    VEC(Term) call;       // the right side of its statement, without lists; empty for a foreign op
    const char *unplaced; // an argument that the library's op has no place for, so it is foreign
    size_t computed;      // how many of its results that call gives
    bool reads_stale;     // it reads a tensor that was changed through another view
};

typedef struct ProgramOutput {
    const char *name;
    Var *var;
} ProgramOutput;

typedef struct Program {
    Arena *arena;
    Diag *diag;
    Source source; // the archive
    Sizes sizes;
    Map types;
    Vars inputs;         // parameters and buffers too
    VEC(Arg) arguments;  // what the caller passes, flattened: tensors, sizes and constants
    Strings guards_code; // Python conditions on those, under which it was traced
    struct Guards *guards;
    VEC(FxNode *) nodes; // as exported, with nested graphs inlined
    VEC(FxNode *) steps; // pure and needed
    VEC(ProgramOutput) outputs;
    VEC(ModuleFrame *) frames;
} Program;

static inline Term text_term(const char *text) {
    return (Term){.kind = TERM_TEXT, .text = text};
}

static inline Term var_term(Var *var) {
    return (Term){.kind = TERM_VAR, .var = var};
}

// A list's items, or else the term itself.
typedef struct Terms {
    Term *at;
    size_t count;
} Terms;
Terms term_items(Term *term);

// Whether it is the literal that is spelled so.
bool term_is(const Term *term, const char *text);

const Type *type_intern(Program *program, const Type *type);
const Type *type_with_dtype(Program *program, const Type *type, sg_dtype dtype);
Var *var_new(Program *program, const Type *type, sg_role role);

// An ATen op of one tensor, which the export does not have, on behalf of `cause`.
FxNode *fx_node_new(Program *program, const FxNode *cause, const char *op, Var *self,
                    const Type *type);

// NULL when the export leaves it out.
const Arg *fx_node_arg(const FxNode *node, const char *name, size_t length);

// Its first argument, if that is a tensor.
Var *fx_node_self(const FxNode *node);

// "`aten.add.Tensor` in module `model.layers.0`"
const char *fx_node_text(Arena *arena, const FxNode *node);

// Reports what is wrong with the archive. Returns false.
bool fail_damaged(const Program *program, const char *format, ...) PRINTF_LIKE(2, 3);

// Reports that `subject`, which ends in a verb, uses a stale tensor. Returns false.
bool fail_aliased(const Program *program, const char *subject);

#define HOW_TO_DECOMPOSE                                                                           \
    "save torch.export.export(...).run_decompositions({}), which writes nothing in place"
