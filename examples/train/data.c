#include "data.h"

#include <math.h>
#include <string.h>

// SplitMix64.
static uint64_t draw(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

typedef struct Weight {
    float *shard, bound;
    uint64_t seed;
} Weight;

static bool fill_run(void *user, int64_t whole_offset, int64_t shard_offset, int64_t count) {
    const Weight *weight = user;
    for (int64_t i = 0; i < count; i++) {
        uint64_t state = weight->seed + (uint64_t)(whole_offset + i);
        weight->shard[shard_offset + i] =
            weight->bound * ((float)(draw(&state) >> 40) / 0x1p23F - 1);
    }
    return true;
}

// Uniform, within the bounds that torch.nn.Linear has.
void data_initialize(sg_context *context) {
    const sg_view *view = sg_view_of(context);
    for (int tensor = 0; tensor < view->plan->tensor_count; tensor++) {
        if (view->plan->tensors[tensor].role != SG_PARAM)
            continue;
        sg_operand shard = sg_shard(view, tensor);
        shard.data = sg_data(context, tensor);
        Weight weight = {shard.data, 1 / sqrtf((float)shard.global_shape[1]), 0};
        for (const char *c = view->plan->tensors[tensor].name; *c; c++)
            weight.seed = draw(&(uint64_t){weight.seed + (uint64_t)*c});
        sg_each_run(&shard, fill_run, &weight);
        sg_make_partial(&shard);
    }
}

// The text is endless sentences such as "the quiet otter follows a green lantern. ".
int32_t data_example(uint64_t index, int32_t *tokens, int length) {
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz .";
    static const char *const words[][4] = {
        {"the ", "the ", "every ", "one "},
        {"quiet ", "hungry ", "little ", "clever "},
        {"otter ", "sparrow ", "badger ", "donkey "},
        {"follows ", "paints ", "watches ", "juggles "},
        {"a ", "a ", "my ", "your "},
        {"green ", "broken ", "wooden ", "shiny "},
        {"lantern. ", "kettle. ", "violin. ", "mirror. "},
    };
    uint64_t state = draw(&index);
    int position = -(int)(draw(&state) % 256);
    for (size_t slot = 0;; slot = (slot + 1) % (sizeof words / sizeof *words)) {
        for (const char *c = words[slot][draw(&state) % 4]; *c; c++, position++) {
            int32_t token = (int32_t)(strchr(alphabet, *c) - alphabet);
            if (position == length)
                return token;
            if (position >= 0)
                tokens[position] = token;
        }
    }
}
