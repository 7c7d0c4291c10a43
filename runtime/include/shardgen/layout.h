// Meshes, placements, and the arithmetic of who holds what. Nothing here allocates.
#ifndef SHARDGEN_LAYOUT_H
#define SHARDGEN_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SG_MAX_DIMS = 8, SG_MAX_AXES = 8 };

typedef enum sg_dtype {
    SG_F64,
    SG_F32,
    SG_F16,
    SG_BF16,
    SG_F8E4M3,
    SG_F8E5M2,
    SG_I64,
    SG_I32,
    SG_I16,
    SG_I8,
    SG_U8,
    SG_BOOL,
    SG_C64, // two f32: the real part, then the imaginary one
    SG_C128,
    SG_DTYPE_COUNT
} sg_dtype;

typedef enum sg_reduction {
    SG_COMPLETE, // not partial
    SG_SUM,
    SG_AVG,
    SG_MAX,
    SG_MIN,
    SG_PROD,
    SG_ALL,
    SG_ANY,
    SG_REDUCTION_COUNT
} sg_reduction;

size_t sg_dtype_size(sg_dtype dtype);
bool sg_dtype_is_float(sg_dtype dtype); // false for the complex types
bool sg_dtype_is_complex(sg_dtype dtype);
sg_dtype sg_dtype_real(sg_dtype dtype); // that of a complex type's two parts; any other is its own
const char *sg_dtype_name(sg_dtype dtype);
const char *sg_reduction_name(sg_reduction reduction);

// A position numbers the mesh row-major. `ranks` gives the global rank at each; NULL: the same.
typedef struct sg_mesh {
    int axis_count;
    int sizes[SG_MAX_AXES];
    const char *names[SG_MAX_AXES];
    const int *ranks;
} sg_mesh;

int sg_mesh_size(const sg_mesh *mesh);
int sg_mesh_find(const sg_mesh *mesh, int rank); // its position, or -1
void sg_mesh_coords(const sg_mesh *mesh, int position, int coords[SG_MAX_AXES]);
int sg_mesh_position(const sg_mesh *mesh, const int coords[SG_MAX_AXES]);

typedef struct sg_part {
    int64_t size, copies;
} sg_part;

// What becomes of the indices of a halo that fall outside the dimension.
typedef enum sg_edges {
    SG_EDGES_DROP,
    SG_EDGES_WRAP,
    SG_EDGES_REFLECT,
    SG_EDGES_CLAMP,
    SG_EDGES_FLIP, // they are dropped, and the others count from the end
} sg_edges;

// With a halo, the cuts of a dimension share out the places of a window, of which there are
// (size * divisor + extra) / stride, and a rank holds what its places cover. Place i covers the
// indices from (i * stride + first) / divisor to (i * stride + last) / divisor, rounded down.
typedef struct sg_halo {
    int64_t first, last, stride, divisor, extra;
    sg_edges edges;
    int adds; // 1: the tensor is the sum of the shards, where they overlap, and else zero
} sg_halo;

// How the rows of a mixture of experts are shared out, where the data decide which rank has which.
typedef enum sg_routing {
    SG_UNROUTED,
    SG_BY_TOKEN,  // a rank has the rows of its own tokens, sorted by expert among themselves
    SG_BY_EXPERT, // it has those of its own experts, from all ranks along the axis
    SG_BY_GROUP,  // the same, taken out of rows that all those ranks had

    // Of the `ends` that go with the last two: its own experts', counted among its own rows.
    SG_BY_EXPERT_ENDS,
    SG_BY_GROUP_ENDS,
} sg_routing;

// What one mesh axis does to what the axes before it left. All zeros is `R`.
typedef struct sg_placement {
    int64_t pieces;         // 0: no split; 1: `S`; f: `SS(dim, f)`; with `parts`, their number
    int64_t block;          // a split keeps runs of this many indices together; at least 1
    int64_t copies;         // neighbours that hold the same shard; at least 1; `parts` override it
    const sg_part *parts;   // NULL: the pieces are cut as torch.chunk cuts them
    int dim;                // the dimension split
    sg_reduction reduction; // pending along the axis or, with a split, among the copies

    // `On`: only the ranks at these coordinates hold anything. They increase, and end with -1. The
    // other members are then 0.
    const int *holders;

    // Either of these takes the place of equal chunks in each piece, and goes with neither `parts`
    // nor `copies`. `sizes=(8,4,4)` is {8, 12, 16, -1}: where each coordinate's shard ends.
    const int64_t *ends;
    int zigzag; // 1: of twice as many chunks as ranks, the i-th and the i-th from the end

    // Only the planner gives these, to the operands of an op that communicates inside.
    int turn;            // each rank has the shard of the one so many before it, in a ring
    const sg_halo *halo; // every cut of its dimension has the same

    // And these, to dimension 0. The cut then says what a rank has at an even load.
    sg_routing routing;
    int capacity; // by expert or group: the room for rows, in percent of that; 0: for all of them
} sg_placement;

// False on a rank that an `On` leaves out. It has no elements, even of a scalar, and no indices in
// any dimension. `layout` has one placement per mesh axis.
bool sg_is_held(const sg_mesh *mesh, const sg_placement *layout, const int coords[SG_MAX_AXES]);

// The ranks that differ only in (coords[axis] / stride[axis]) % ways[axis], for every axis.
// An axis that takes no part has ways 0 or 1.
typedef struct sg_group {
    int ways[SG_MAX_AXES], stride[SG_MAX_AXES];
} sg_group;

int sg_group_size(const sg_group *group);

typedef struct sg_range {
    int64_t start, end; // half-open
} sg_range;

struct sg_cut {
    const sg_placement *placement;
    int64_t size; // of what it cuts
    int axis_size, coord;
};

enum { SG_MAX_RANGES = 12 };

// The indices of one dimension that one rank holds. They are stored in increasing order.
typedef struct sg_indices {
    int64_t count;
    int cut_count, range_count; // one of them is 0
    union {
        struct sg_cut cuts[SG_MAX_AXES];
        sg_range ranges[SG_MAX_RANGES]; // with a halo
    };
} sg_indices;

// `layout` has one placement per mesh axis, and must outlive `held`.
void sg_indices_init(sg_indices *held, const sg_mesh *mesh, const sg_placement *layout,
                     const int coords[SG_MAX_AXES], int dim, int64_t size);

// The longest run of consecutive global indices that starts at `local`, which is below `count`.
sg_range sg_indices_run(const sg_indices *held, int64_t local);

// The global index at `local`.
int64_t sg_indices_global(const sg_indices *held, int64_t local);

// How many of the indices held are below `global`.
int64_t sg_indices_below(const sg_indices *held, int64_t global);

// Where `global` is stored; -1 if it is not held.
int64_t sg_indices_local(const sg_indices *held, int64_t global);

// The most indices of a dimension that any rank holds.
int64_t sg_largest_count(const sg_mesh *mesh, const sg_placement *layout, int dim, int64_t size);

#ifdef __cplusplus
}
#endif
#endif
