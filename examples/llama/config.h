// What a model's config.json says.
#pragma once

#include <stdbool.h>

enum { MOST_STOP_TOKENS = 16 };

typedef struct Config {
    int vocabulary, layers, width, hidden, heads, kv_heads, head, context;
    int window; // of attention; 0 if it has none
    double eps;
    bool is_tied, has_qkv_bias;
    struct {
        double theta, factor;
        double low, high, context; // of Llama 3's scaling; otherwise 0
    } rope;
    int stop_tokens[MOST_STOP_TOKENS], stop_count;
} Config;

// Prints what is wrong, or what this program cannot run, and returns false.
bool config_read(Config *config, const char *folder);

// By how much the i-th pair of a head turns from one position to the next.
float config_frequency(const Config *config, int i);

bool config_stops_at(const Config *config, int token);
