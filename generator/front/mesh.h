// Building a job's mesh, and finding its axes by name. A mesh that is written with more axes than
// the runtime takes, as MaxText's is, goes without those of size 1. A plan may still name them.
#pragma once

#include "front/constant.h"

enum { MOST_RANKS = 1 << 20 };

bool mesh_add_axis(Job *job, Diag *diag, const Node *name, int64_t size);

// `ranks` is a flat list, or nested ones as PyTorch prints a mesh.
size_t mesh_count_ranks(const Node *list);
bool mesh_read_ranks(Constants constants, const Node *ranks);

// Its place in the mesh, or among the axes as written. -1 if it has none.
int mesh_axis(const sg_mesh *mesh, const char *name);
int mesh_written_axis(const Target *target, const char *name);

// Fails unless it is a written axis. `*axis` is -1 if the mesh goes without it.
bool mesh_expect_axis(const Target *target, Diag *diag, const char *name, Source source, int *axis);

// Adds the axis that the node names, or those that it lists.
bool mesh_read_axes(const Target *target, Diag *diag, const Node *node, const char *what,
                    AxisSet *axes);
