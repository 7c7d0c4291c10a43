#include "plan.h"

#include "config.h"

#include <stdarg.h>
#include <string.h>

static const char llama_yaml[] = {
#include "llama_yaml.inc"
    '\0'};

// Numbers are set by defines, and all else by editing the text.
typedef struct Draft {
    char text[sizeof llama_yaml + 8192]; // with room to list 1,024 stages
    char defines[16][64];
    const char *list[16];
    int count;
} Draft;

__attribute__((format(printf, 2, 3))) static void define(Draft *draft, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft->defines[draft->count], sizeof *draft->defines, format, arguments);
    va_end(arguments);
    draft->list[draft->count] = draft->defines[draft->count];
    draft->count++;
}

static void replace(Draft *draft, const char *old, const char *new) {
    char *at = strstr(draft->text, old), *rest = at + strlen(old);
    memmove(at + strlen(new), rest, strlen(rest) + 1);
    while (*new)
        *at++ = *new ++;
}

static void describe_model(Draft *draft, const Config *config) {
    define(draft, "VOCAB=%d", config->vocabulary);
    define(draft, "LAYERS=%d", config->layers);
    define(draft, "WIDTH=%d", config->width);
    define(draft, "HIDDEN=%d", config->hidden);
    define(draft, "HEADS=%d", config->heads);
    define(draft, "KV_HEADS=%d", config->kv_heads);
    define(draft, "HEAD=%d", config->head);
    define(draft, "EPS=%.17g", config->eps);
    if (config->window)
        define(draft, "WINDOW=%d", config->window);
    if (config->is_tied) {
        replace(draft, "  lm_head.weight: [VOCAB, WIDTH]\n", "");
        replace(draft, "  - logits", "  - lm_head.weight = model.embed_tokens.weight\n  - logits");
    }
    if (config->has_qkv_bias) {
        replace(draft, "q_proj = dense", "q_proj = biased");
        replace(draft, "k_proj = dense", "k_proj = biased");
        replace(draft, "v_proj = dense", "v_proj = biased");
    }
}

// The first stage needs the token, and all of them need to know when to stop.
static void deliver_to_all(Draft *draft, int stages) {
    replace(draft, "  logits: R\n", "  logits: R\n  next: {pp: On(0)}\n");
    for (int stage = 1; stage < stages; stage++) {
        char more[32];
        snprintf(more, sizeof more, "On(%d,", stage);
        replace(draft, "On(", more);
    }
}

const sg_plan *llama_plan(const Job *job, int ranks, Purpose purpose, sg_error *error) {
    int stages = job->stages ? job->stages : 1;
    if (ranks % stages) {
        sg_error_set(error, SG_ERROR_USAGE, "%d stages do not divide %d ranks", stages, ranks);
        return NULL;
    }
    Draft draft = {.count = 0};
    memcpy(draft.text, llama_yaml, sizeof llama_yaml);
    describe_model(&draft, job->config);
    define(&draft, "pp=%d", stages);
    define(&draft, "tp=%d", ranks / stages);
    define(&draft, "CONTEXT=%d", job->prompt_length + job->new_tokens);
    if (purpose == DECODE) {
        define(&draft, "T=1");
        define(&draft, "CHUNKS=1");
        deliver_to_all(&draft, stages);
    }
    return sg_plan_make_text("llama.yaml", draft.text, strlen(draft.text), draft.list, draft.count,
                             error);
}
