#include "tower.h"

#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const sg_size rows = {"B", TOWER_ROWS, 1, .min = 1};
static const sg_term rows_term = {1, 1, {0}};
static const sg_formula rows_formula = {"B", &rows_term, 1, 1, 1};
static const sg_shape h_shape = {2, {TOWER_ROWS, TOWER_WIDTH}, {&rows_formula}};
static const sg_shape w_shape = {2, {TOWER_ROWS, TOWER_WIDTH}, {0}};
static const sg_placement whole[1], summed[1] = {{.reduction = SG_SUM}};
static const sg_placement by_column[1] = {{.pieces = 1, .block = 1, .copies = 1, .dim = 1}};
static const sg_op layer_op = {"layer", .input_count = 2, .output_count = 1, .stage_count = 1};

static const char *named(char name[32], const char *format, int layer) {
    snprintf(name, 32, format, layer);
    return name;
}

static void add_layer(Tower *tower, int layer, sg_dtype dtype) {
    char(*names)[32] = &tower->names[(size_t)layer * 4];
    int w = tower_w(layer), h = tower_h(layer + 1), copy = tower->plan.tensor_count + 2 * layer;
    tower->tensors[w] = (sg_tensor){
        named(names[0], "w.%d", layer), SG_PARAM, dtype, &w_shape, by_column, NULL, false};
    tower->tensors[h] = (sg_tensor){
        named(names[1], "h.%d", layer), SG_COMPUTED, dtype, &h_shape, whole, NULL, false};
    tower->copies[tower->plan.copy_count++] = (sg_copy){w, whole};
    tower->copies[tower->plan.copy_count++] = (sg_copy){h, summed};
    sg_step *steps = &tower->steps[(size_t)layer * 3];
    steps[0] = (sg_step){.name = named(names[2], "w.%d:all_gather", layer), .move = &tower->gather};
    steps[1] = (sg_step){.name = names[1], .op = &layer_op};
    steps[2] = (sg_step){.name = named(names[3], "h.%d:all_reduce", layer), .move = &tower->reduce};
    int operands[] = {w, copy, tower_h(layer), copy, copy + 1, copy + 1, h};
    for (int i = 0; i < 7; i++)
        tower->operands[7 * layer + i] = operands[i];
}

void tower_init(Tower *tower, int rank_count, int layer_count, sg_dtype dtype) {
    *tower = (Tower){.tensors = must_allocate(tower_h(layer_count) + 1, sizeof(sg_tensor)),
                     .copies = must_allocate(layer_count, 2 * sizeof(sg_copy)),
                     .steps = must_allocate(layer_count, 3 * sizeof(sg_step)),
                     .operands = must_allocate(layer_count, 7 * sizeof(int)),
                     .names = must_allocate(layer_count, 4 * sizeof *tower->names),
                     .output = tower_h(layer_count),
                     .gather = {SG_ALL_GATHER, {{rank_count}, {1}}},
                     .reduce = {SG_ALL_REDUCE, {{rank_count}, {1}}}};
    tower->plan = (sg_plan){.format = SG_FORMAT,
                            .name = "tower",
                            .mesh = {1, {rank_count}, {"tp"}, NULL},
                            .tensors = tower->tensors,
                            .copies = tower->copies,
                            .steps = tower->steps,
                            .operands = tower->operands,
                            .outputs = &tower->output,
                            .sizes = &rows,
                            .tensor_count = tower->output + 1,
                            .step_count = 3 * layer_count,
                            .output_count = 1,
                            .size_count = 1};
    tower->tensors[0] = (sg_tensor){"x", SG_INPUT, dtype, &h_shape, whole, NULL, false};
    for (int layer = 0; layer < layer_count; layer++)
        add_layer(tower, layer, dtype);
}

void tower_prefetch(Tower *tower, int ahead) {
    int layers = tower->plan.step_count / 3;
    sg_step *steps = must_allocate(layers, 3 * sizeof(sg_step)), *step = steps;
    int *operands = must_allocate(layers, 7 * sizeof(int)), *operand = operands;
    for (int layer = 0, gathered = 0; layer < layers; layer++) {
        for (; gathered < layers && gathered <= layer + ahead; gathered++, operand += 2) {
            *step++ = tower->steps[(size_t)gathered * 3];
            memcpy(operand, &tower->operands[(size_t)gathered * 7], 2 * sizeof(int));
        }
        for (sg_step *gather = steps; gather < step; gather++)
            if (gather->name == tower->steps[(size_t)layer * 3].name)
                gather->lag = (int)(step - gather) - 1;
        *step++ = tower->steps[(size_t)layer * 3 + 1];
        *step = tower->steps[(size_t)layer * 3 + 2];
        step++->lag = ahead && gathered < layers;
        memcpy(operand, &tower->operands[(size_t)layer * 7 + 2], 5 * sizeof(int));
        operand += 5;
    }
    free(tower->steps);
    free(tower->operands);
    tower->plan.steps = tower->steps = steps;
    tower->plan.operands = tower->operands = operands;
}

void tower_free(Tower *tower) {
    free(tower->tensors);
    free(tower->copies);
    free(tower->steps);
    free(tower->operands);
    free(tower->names);
}
