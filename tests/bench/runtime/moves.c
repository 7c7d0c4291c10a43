// Times moves of f32 matrices between two MPI ranks, for compare.py. Each line is one of
//   collective NAME BYTES SECONDS BARE_MPI_SECONDS
//   redistribution FROM TO ROWS COLUMNS SECONDS
#include "shardgen/mpi.h"
#include "suite/model.h"
#include "suite/sample.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST = 4 << 10, LARGEST = 256 << 20, ROUNDS = 15 };

typedef struct Case {
    const char *from, *to; // R, P, S0 or S1
    sg_move_kind kind;
} Case;

typedef struct Bench {
    const sg_transport *transport;
    float *source, *target;
    Sample sample;
    sg_context *context;
} Bench;

static sg_placement placement_of(const char *name) {
    return *name == 'S' ? SPLIT(name[1] - '0') : PARTIAL(*name == 'P' ? SG_SUM : SG_COMPLETE);
}

static void prepare(Bench *bench, Case move, int64_t rows, int64_t columns, bool no_handshake) {
    Sample *sample = &bench->sample;
    *sample = (Sample){.plan.mesh = {1, {2}, {"a"}, NULL},
                       .dtype = SG_F32,
                       .shape = {2, {rows, columns}, {0}},
                       .layouts = {{placement_of(move.from)}}};
    sample_add(sample, move.kind, (sg_group){{2}, {1}},
               (sg_placement[SG_MAX_AXES]){placement_of(move.to)});
    sample_finish(sample);
    sg_options options = {.transport = bench->transport, .no_handshake = no_handshake};
    sg_context *context = bench->context = sg_create(&sample->plan, &options, NULL);
    if (!context || sg_attach(context, SAMPLE_INPUT, bench->source, LARGEST) ||
        sg_attach(context, SAMPLE_OUTPUT, bench->target, LARGEST) || sg_allocate(context))
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void run_move(void *bench) {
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

// Of the slower rank.
static double time_round(Work *work, Bench *bench, int64_t bytes) {
    int calls = 1 + (int)((16 << 20) / (bytes + SMALLEST));
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = time_calls(work, bench, calls);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

// The handshake belongs to a run, not to each of its moves, so it is left out here.
static void time_collective(Bench *bench, Case move, int64_t bytes) {
    double ours[ROUNDS], bare[ROUNDS];
    prepare(bench, move, 2, bytes / 8, true);
    for (int i = 0; i < ROUNDS; i++) {
        ours[i] = time_round(run_move, bench, bytes);
        bare[i] = time_round(run_bare, bench, bytes);
    }
    if (!bench->transport->rank)
        printf("collective %s %lld %g %g\n", sg_move_kind_name(move.kind), (long long)bytes,
               median(ours, ROUNDS), median(bare, ROUNDS));
    sg_destroy(bench->context);
}

static void time_redistribution(Bench *bench, Case move, int64_t side) {
    double seconds[ROUNDS / 3];
    prepare(bench, move, side, side, false);
    for (int i = 0; i < ROUNDS / 3; i++)
        seconds[i] = time_round(run_move, bench, side * side * 4);
    if (!bench->transport->rank)
        printf("redistribution %s %s %lld %lld %g\n", move.from, move.to, (long long)side,
               (long long)side, median(seconds, ROUNDS / 3));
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
