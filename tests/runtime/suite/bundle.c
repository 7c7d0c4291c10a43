#include "bundle.h"

#include "model.h"

#include <stdlib.h>
#include <string.h>

typedef struct Chain {
    const Sample *sample;
    int index, buffer, memory; // where its tensor is so far, and in whose memory
    int level;                 // its moves so far
} Chain;

static void add_move(Bundle *bundle, Chain *chain, BundleOptions options) {
    sg_plan *plan = &bundle->plan;
    const Sample *sample = chain->sample;
    sg_step step = sample->steps[chain->level++];
    int target = bundle_output(chain->index),
        *operands = bundle->operands + 2 * (size_t)plan->step_count;
    if (chain->level < sample->move_count) {
        bundle->copies[plan->copy_count] = (sg_copy){target, sample->layouts[chain->level]};
        target = plan->tensor_count + plan->copy_count++;
    }
    if (options.is_in_place && step.move->kind == SG_ALL_REDUCE)
        bundle->overlays[plan->overlay_count++] = (sg_overlay){chain->memory, target};
    else
        chain->memory = target;
    operands[0] = chain->buffer;
    operands[1] = chain->buffer = target;
    bundle->steps[plan->step_count++] = step;
}

// Of the steps from `first` on. The moves of a bucket end together.
static void set_lags(Bundle *bundle, int first, Random *random) {
    for (int i = bundle->plan.step_count - 1, last = i; i >= first; i--) {
        sg_step *step = &bundle->steps[i];
        if (i < last && step[1].joins)
            step->lag = step[1].lag + 1;
        else if (random && random_between(random, 0, 9))
            step->lag =
                random_between(random, 0, 1) ? last - i : random_between(random, 0, last - i);
    }
}

static void add_level(Bundle *bundle, Chain *chains, int count, int level, BundleOptions options) {
    int first = bundle->plan.step_count;
    for (Chain *leader = chains; leader < chains + count; leader++) {
        if (leader->level != level || level == leader->sample->move_count)
            continue;
        add_move(bundle, leader, options);
        for (Chain *chain = leader; options.has_buckets && chain < chains + count; chain++) {
            if (chain->level != level || level == chain->sample->move_count ||
                memcmp(&chain->sample->moves[level], &leader->sample->moves[level],
                       sizeof(sg_collective)) != 0)
                continue;
            add_move(bundle, chain, options);
            bundle->steps[bundle->plan.step_count - 1].joins = true;
        }
    }
    set_lags(bundle, first, options.lag_seed ? &(Random){options.lag_seed} : NULL);
}

void bundle_init(Bundle *bundle, const Sample *samples, int count, BundleOptions options) {
    *bundle = (Bundle){.shapes = must_allocate(count, sizeof(sg_shape)),
                       .sizes = must_allocate(count, sizeof(sg_size)),
                       .terms = must_allocate(count, sizeof(sg_term)),
                       .formulas = must_allocate(count, sizeof(sg_formula)),
                       .tensors = must_allocate(count, 2 * sizeof(sg_tensor)),
                       .copies = must_allocate(count, MOST_MOVES * sizeof(sg_copy)),
                       .steps = must_allocate(count, MOST_MOVES * sizeof(sg_step)),
                       .overlays = must_allocate(count, MOST_MOVES * sizeof(sg_overlay)),
                       .operands = must_allocate(count, MOST_MOVES * sizeof(int[2])),
                       .outputs = must_allocate(count, sizeof(int))};
    bundle->plan = (sg_plan){.format = SG_FORMAT,
                             .name = "bundle",
                             .mesh = samples->plan.mesh,
                             .tensors = bundle->tensors,
                             .copies = bundle->copies,
                             .steps = bundle->steps,
                             .operands = bundle->operands,
                             .outputs = bundle->outputs,
                             .overlays = bundle->overlays,
                             .sizes = bundle->sizes,
                             .tensor_count = 2 * count,
                             .output_count = count,
                             .size_count = count};
    Chain *chains = must_allocate(count, sizeof *chains);
    for (int i = 0; i < count; i++) {
        bundle->shapes[i] = samples[i].shape;
        bundle->sizes[i] =
            samples[i].size.max ? samples[i].size : (sg_size){"unused", 1, 1, .min = 1};
        bundle->terms[i] = (sg_term){samples[i].term.factor, 1, {i}};
        bundle->formulas[i] = samples[i].formula;
        bundle->formulas[i].terms = &bundle->terms[i];
        bundle->shapes[i].varies[0] = samples[i].size.max ? &bundle->formulas[i] : NULL;
        for (int end = 0; end < 2; end++) {
            bundle->tensors[2 * i + end] = samples[i].tensors[end];
            bundle->tensors[2 * i + end].shape = &bundle->shapes[i];
        }
        bundle->outputs[i] = bundle_output(i);
        chains[i] = (Chain){&samples[i], i, bundle_input(i), bundle_input(i), 0};
    }
    for (int level = 0; level < MOST_MOVES; level++)
        add_level(bundle, chains, count, level, options);
    free(chains);
}

void bundle_free(Bundle *bundle) {
    free(bundle->shapes);
    free(bundle->sizes);
    free(bundle->terms);
    free(bundle->formulas);
    free(bundle->tensors);
    free(bundle->copies);
    free(bundle->steps);
    free(bundle->overlays);
    free(bundle->operands);
    free(bundle->outputs);
}
