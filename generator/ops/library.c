#include "ops/library.h"

#include "base/words.h"

#include <stdlib.h>
#include <string.h>

Library *library_new(Arena *arena) {
    Library *library = NEW(arena, Library);
    library->arena = arena;
    library->key.arena = arena;
    return library;
}

static int compare_names(const void *name, const void *entry) {
    return strcmp(name, ((const OpName *)entry)->name);
}

static const OpName *find_name(const char *name) {
    return bsearch(name, op_names, op_name_count, sizeof *op_names, compare_names);
}

const OpDef *op_find(Library *library, const char *name) {
    static const char *const prefixes[] = {"torch.", "nn.",  "functional.", "linalg.",
                                           "F.",     "fft.", "special."};
    void **known = map_name_slot(library->arena, &library->by_name, name);
    if (*known)
        return *known;
    // Some names mean another op with their prefix, as `linalg.diagonal` does.
    const OpName *found = find_name(name);
    for (size_t i = 0; !found && i < COUNT_OF(prefixes); i++)
        if (after_prefix(name, prefixes[i]))
            found = find_name(name = after_prefix(name, prefixes[i]));
    *known = found ? (void *)found->def : NULL;
    return *known;
}

void op_offer_names(Nearest *nearest) {
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family)
            nearest_offer(nearest, def->name);
}

// A definition that calls itself is noted once.
bool note_definition(Diag *diag, const OpDef *def, int line) {
    const Strings *remarks = &diag->list.at[diag->list.count - 1].remarks;
    const char *place = arena_format(diag->arena, "%s:%d", def->file, line);
    EACH (remark, *remarks)
        if (strstr(*remark, arena_format(diag->arena, "%s,", place)))
            return false;
    return diag_note(diag, "at %s, in the definition of %s", place, def->name);
}

const Signature *library_signature(Builder *builder, const OpDef *def) {
    Library *library = builder->library;
    Signature *signature = map_find(&library->signatures, &def, sizeof def);
    if (signature)
        return signature;
    signature = NEW(library->arena, Signature);
    signature->fallback = next_overload(def);
    if (!signature_parse(builder, def->signature, signature)) {
        note_definition(builder->diag, def, def->line);
        return NULL;
    }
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
        [SG_C64] = "complex64 cfloat",
        [SG_C128] = "complex128 cdouble",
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
