#include "config.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct ConfigReader {
    char path[FILENAME_MAX];
    bool failed;
} ConfigReader;

static void demand(ConfigReader *reader, bool holds, const char *key, const char *what) {
    if (!holds)
        fprintf(stderr, "%s: `%s` must be %s\n", reader->path, key, what);
    reader->failed |= !holds;
}

// To transformers, null is as good as absent.
static const json_t *member(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

// A key is required if its default is 0.
static double real(ConfigReader *reader, const json_t *object, const char *key, double otherwise) {
    double value = member(object, key) ? json_number_value(member(object, key)) : otherwise;
    demand(reader, value > 0, key, "a positive number");
    return value;
}

static int whole(ConfigReader *reader, const json_t *object, const char *key, int otherwise) {
    json_int_t value = member(object, key) ? json_integer_value(member(object, key)) : otherwise;
    bool fits = value > 0 && value <= 1 << 24;
    demand(reader, fits, key, "a whole number from 1 to 2^24");
    return fits ? (int)value : 1;
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

// transformers 5 keeps all of this under `rope_parameters`.
static void read_rope(ConfigReader *reader, const json_t *root, Config *config) {
    const json_t *rope = member(root, "rope_scaling");
    rope = rope ? rope : member(root, "rope_parameters");
    const json_t *type = member(rope, member(rope, "rope_type") ? "rope_type" : "type");
    bool is_scaled = is_text(type, "linear") || is_text(type, "llama3");
    demand(reader, !type || is_text(type, "default") || is_scaled, "rope_type",
           "default, linear or llama3");
    config->rope.theta = real(reader, rope, "rope_theta", real(reader, root, "rope_theta", 1e4));
    config->rope.factor = is_scaled ? real(reader, rope, "factor", 0) : 1;
    if (is_text(type, "llama3")) {
        config->rope.low = real(reader, rope, "low_freq_factor", 0);
        config->rope.high = real(reader, rope, "high_freq_factor", 0);
        config->rope.context = real(reader, rope, "original_max_position_embeddings", 0);
    }
}

static void read_sizes(ConfigReader *reader, const json_t *root, Config *config) {
    config->vocabulary = whole(reader, root, "vocab_size", 0);
    config->layers = whole(reader, root, "num_hidden_layers", 0);
    config->width = whole(reader, root, "hidden_size", 0);
    config->hidden = whole(reader, root, "intermediate_size", 0);
    config->heads = whole(reader, root, "num_attention_heads", 0);
    config->kv_heads = whole(reader, root, "num_key_value_heads", config->heads);
    config->head = whole(reader, root, "head_dim", config->width / config->heads);
    config->context = whole(reader, root, "max_position_embeddings", 2048);
    config->eps = real(reader, root, "rms_norm_eps", 1e-6);
}

// The loader passes over tensors that the plan lacks, so what the plan lacks is refused here.
static void read_kin(ConfigReader *reader, const json_t *root, Config *config) {
    const json_t *type = member(root, "model_type"), *activation = member(root, "hidden_act");
    demand(reader, is_text(type, "llama") || is_text(type, "mistral") || is_text(type, "qwen2"),
           "model_type", "llama, mistral or qwen2");
    demand(reader, !activation || is_text(activation, "silu"), "hidden_act", "silu");
    static const char *const flags[] = {"attention_bias", "mlp_bias", "use_sliding_window"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        demand(reader, !json_is_true(member(root, flags[i])), flags[i], "false");
    config->is_tied = json_is_true(member(root, "tie_word_embeddings"));
    config->has_qkv_bias = is_text(type, "qwen2");
    if (is_text(type, "mistral") && !json_is_null(json_object_get(root, "sliding_window")))
        config->window = whole(reader, root, "sliding_window", 4096);
}

static void read_stop_tokens(const json_t *ids, Config *config) {
    size_t count = json_is_array(ids) ? json_array_size(ids) : ids != NULL;
    for (size_t i = 0; i < count && i < MOST_STOP_TOKENS; i++)
        config->stop_tokens[config->stop_count++] =
            (int)json_integer_value(json_is_array(ids) ? json_array_get(ids, i) : ids);
}

bool config_read(Config *config, const char *folder) {
    ConfigReader reader = {.failed = false};
    snprintf(reader.path, sizeof reader.path, "%s/config.json", folder);
    json_error_t error;
    json_t *root = json_load_file(reader.path, 0, &error);
    if (!root) {
        fprintf(stderr, "%s: %s\n", reader.path, error.text);
        return false;
    }
    *config = (Config){0};
    read_kin(&reader, root, config);
    if (!reader.failed) {
        read_sizes(&reader, root, config);
        read_rope(&reader, root, config);
        read_stop_tokens(member(root, "eos_token_id"), config);
    }
    json_decref(root);
    return !reader.failed;
}

// Llama 3 slows the pairs that turn fewer than `low` times over its first context, leaves those
// that turn more than `high` times, and blends in between.
float config_frequency(const Config *config, int i) {
    const double two_pi = 6.283185307179586;
    double frequency = pow(config->rope.theta, -2.0 * i / config->head), kept = 0;
    if (config->rope.context > 0) {
        double turns = config->rope.context * frequency / two_pi;
        kept =
            fmin(fmax((turns - config->rope.low) / (config->rope.high - config->rope.low), 0), 1);
    }
    return (float)(frequency * (kept + (1 - kept) / config->rope.factor));
}

bool config_stops_at(const Config *config, int token) {
    for (int i = 0; i < config->stop_count; i++)
        if (config->stop_tokens[i] == token)
            return true;
    return false;
}
