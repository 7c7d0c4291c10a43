// Times moves of f32 matrices between two MPI ranks, for compare.py. Each line is one of
//   collective NAME BYTES SECONDS BARE_MPI_SECONDS
//   redistribution FROM TO ROWS COLUMNS SECONDS
#include "shardgen/mpi.h"
#include "suite/model.h"
#include "suite/sample.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST = 4 << 10, LARGEST = 256 << 20, MOST_CALLS = 256 };

typedef struct Case {
    const char *from, *to; // R, P, S0 or S1
    sg_move_kind kind;
} Case;

typedef struct Bench {
    const sg_transport *transport;
    float *source, *target;
    Sample sample;
    sg_step steps[MOST_CALLS];
    int operands[MOST_CALLS][2];
    sg_context *context;
} Bench;

static sg_placement placement_of(const char *name) {
    return *name == 'S' ? SPLIT(name[1] - '0') : PARTIAL(*name == 'P' ? SG_SUM : SG_COMPLETE);
}

// A plan that makes the one move `calls` times.
static void prepare(Bench *bench, Case move, int64_t rows, int64_t columns, int calls) {
    Sample *sample = &bench->sample;
    *sample = (Sample){.plan.mesh = {1, {2}, {"a"}, NULL},
                       .dtype = SG_F32,
                       .shape = {2, {rows, columns}, {0}},
                       .layouts = {{placement_of(move.from)}}};
    sample_add(sample, move.kind, (sg_group){{2}, {1}},
               (sg_placement[SG_MAX_AXES]){placement_of(move.to)});
    sample_finish(sample);
    for (int i = 0; i < calls; i++) {
        bench->steps[i] = sample->steps[0];
        bench->operands[i][0] = SAMPLE_INPUT;
        bench->operands[i][1] = SAMPLE_OUTPUT;
    }
    sample->plan.steps = bench->steps;
    sample->plan.operands = (const int *)bench->operands;
    sample->plan.step_count = calls;
    sg_options options = {.transport = bench->transport};
    sg_context *context = bench->context = sg_create(&sample->plan, &options, NULL);
    if (!context || sg_attach(context, SAMPLE_INPUT, bench->source, LARGEST) ||
        sg_attach(context, SAMPLE_OUTPUT, bench->target, LARGEST) || sg_allocate(context))
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void run_plan(void *bench) {
    if (sg_run(((Bench *)bench)->context))
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void run_bare(void *user) {
    const Bench *bench = user;
    const float *from = bench->source;
    float *to = bench->target;
    int half = (int)bench->sample.shape.dims[1];
    sg_move_kind kind = bench->sample.moves[0].kind;
    if (kind == SG_ALL_GATHER)
        MPI_Allgather(from, half, MPI_FLOAT, to, half, MPI_FLOAT, MPI_COMM_WORLD);
    else if (kind == SG_REDUCE_SCATTER)
        MPI_Reduce_scatter_block(from, to, half, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (kind == SG_ALL_REDUCE)
        MPI_Allreduce(from, to, 2 * half, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else
        MPI_Alltoall(from, half / 2, MPI_FLOAT, to, half / 2, MPI_FLOAT, MPI_COMM_WORLD);
}

// Keeps the least time so far, of the slower rank.
static void time_round(Work *work, Bench *bench, int calls, double *best) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = time_calls(work, bench, calls);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    *best = *best > 0 && *best < seconds ? *best : seconds;
}

static int calls_for(int64_t bytes) {
    return bytes < (int64_t)SMALLEST * MOST_CALLS ? (int)((int64_t)SMALLEST * MOST_CALLS / bytes)
                                                  : 1;
}

static int rounds_for(int64_t bytes) {
    return bytes > 16 << 20 ? 5 : bytes > 1 << 20 ? 20 : 100;
}

// As in a model, one run has many small moves, which share its handshakes.
static void time_collective(Bench *bench, Case move, int64_t bytes) {
    double ours = 0, bare = 0;
    int calls = calls_for(bytes);
    prepare(bench, move, 2, bytes / 8, calls);
    for (int i = 0; i < rounds_for(bytes); i++) {
        time_round(run_plan, bench, 1, &ours);
        time_round(run_bare, bench, calls, &bare);
    }
    if (!bench->transport->rank)
        printf("collective %s %lld %g %g\n", sg_move_kind_name(move.kind), (long long)bytes,
               ours / calls, bare);
    sg_destroy(bench->context);
}

// Here each move is a whole run.
static void time_redistribution(Bench *bench, Case move, int64_t side) {
    double seconds = 0;
    prepare(bench, move, side, side, 1);
    for (int i = 0; i < 5; i++)
        time_round(run_plan, bench, calls_for(side * side * 4), &seconds);
    if (!bench->transport->rank)
        printf("redistribution %s %s %lld %lld %g\n", move.from, move.to, (long long)side,
               (long long)side, seconds);
    sg_destroy(bench->context);
}

int main(int argc, char **argv) {
    // The first four are what one MPI call does.
    static const Case cases[] = {{"S0", "R", SG_ALL_GATHER},  {"P", "S0", SG_REDUCE_SCATTER},
                                 {"P", "R", SG_ALL_REDUCE},   {"S0", "S1", SG_ALL_TO_ALL},
                                 {"S1", "R", SG_ALL_GATHER},  {"P", "S1", SG_REDUCE_SCATTER},
                                 {"S1", "S0", SG_ALL_TO_ALL}, {"R", "S1", SG_SLICE}};
    static const int64_t sides[] = {32, 128, 512, 1023, 2048, 8192};
    MPI_Init(&argc, &argv);
    sg_transport *transport = sg_mpi_create(MPI_COMM_WORLD, NULL);
    Bench bench = {.transport = transport,
                   .source = must_allocate(LARGEST, 1),
                   .target = must_allocate(LARGEST, 1)};
    for (size_t i = 0; i < LARGEST / sizeof(float); i++)
        bench.source[i] = bench.target[i] = (float)(i % 1009);
    for (size_t i = 0; i < 4; i++)
        for (int64_t bytes = SMALLEST; bytes <= LARGEST; bytes *= 4)
            time_collective(&bench, cases[i], bytes);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t k = 0; k < sizeof sides / sizeof *sides; k++)
            time_redistribution(&bench, cases[i], sides[k]);
    free(bench.source);
    free(bench.target);
    sg_mpi_destroy(transport);
    return MPI_Finalize();
}
