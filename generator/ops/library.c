#include "ops/library.h"

#include "base/words.h"

#include <string.h>

extern const OpFamily arithmetic_ops, logic_ops, function_ops, activation_ops, reduction_ops,
    reshape_ops, view_ops, join_ops, slice_ops, product_ops, attention_ops, norm_ops, loss_ops,
    indexing_ops, ordering_ops, creation_ops, random_ops, convolution_ops, pooling_ops, fused_ops;

const OpFamily *const op_families[] = {
    &arithmetic_ops, &logic_ops,     &function_ops,
    &activation_ops, &reduction_ops, &reshape_ops,
    &view_ops,       &join_ops,      &slice_ops,
    &product_ops,    &attention_ops, &norm_ops,
    &loss_ops,       &indexing_ops,  &ordering_ops,
    &creation_ops,   &random_ops,    &convolution_ops,
    &pooling_ops,    &fused_ops,     NULL,
};

Library *library_new(Arena *arena) {
    Library *library = NEW(arena, Library);
    library->arena = arena;
    library->key.arena = arena;
    return library;
}

static const OpDef *search_tables(const char *name) {
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family)
            if ((def->name[0] == name[0] && !strcmp(def->name, name)) ||
                has_word(def->aliases, ' ', name))
                return def;
    return NULL;
}

const OpDef *op_find(Library *library, const char *name) {
    static const char *const prefixes[] = {"torch.", "nn.", "functional.", "linalg.", "F."};
    void **known = map_name_slot(library->arena, &library->by_name, name);
    if (*known)
        return *known;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (after_prefix(name, prefixes[i]))
            name = after_prefix(name, prefixes[i]);
    *known = (void *)search_tables(name);
    return *known;
}

void op_offer_names(Nearest *nearest) {
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family)
            nearest_offer(nearest, def->name);
}

const OpDef *next_overload(const OpDef *def) {
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (other, **family)
            if (other != (*family)->at && other - 1 == def)
                return strcmp(other->name, def->name) ? NULL : other;
    return NULL;
}

const Signature *library_signature(Builder *builder, const OpDef *def) {
    Library *library = builder->library;
    Signature *signature = map_find(&library->signatures, &def, sizeof def);
    if (signature)
        return signature;
    signature = NEW(library->arena, Signature);
    signature->fallback = next_overload(def);
    if (!signature_parse(builder, def->signature, signature))
        return NULL;
    *map_slot(library->arena, &library->signatures, &def, sizeof def) = signature;
    return signature;
}

bool dtype_from_name(const char *name, sg_dtype *dtype) {
    static const char *const torch_names[SG_DTYPE_COUNT] = {
        [SG_F64] = "float64 double",
        [SG_F32] = "float32 float",
        [SG_F16] = "float16 half",
        [SG_BF16] = "bfloat16",
        [SG_F8E4M3] = "float8_e4m3fn",
        [SG_F8E5M2] = "float8_e5m2",
        [SG_I64] = "int64 long",
        [SG_I32] = "int32 int",
        [SG_I16] = "int16 short",
        [SG_I8] = "int8",
        [SG_U8] = "uint8",
        [SG_BOOL] = "bool",
    };
    if (after_prefix(name, "torch."))
        name = after_prefix(name, "torch.");
    for (sg_dtype each = 0; each < SG_DTYPE_COUNT; each++)
        if (!strcmp(name, sg_dtype_name(each)) || has_word(torch_names[each], ' ', name)) {
            *dtype = each;
            return true;
        }
    return false;
}
