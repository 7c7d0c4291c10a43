// Building a job's mesh, and finding its axes by name.
#pragma once

#include "front/constant.h"

bool mesh_add_axis(Job *job, Diag *diag, const Node *name, int64_t size);

// Reads `ranks`: a flat list, or nested ones as PyTorch prints a mesh.
bool mesh_read_ranks(Constants constants, const Node *ranks);

// -1 if there is none.
int mesh_axis(const sg_mesh *mesh, const char *name);

// The same, with an error.
int mesh_expect_axis(const sg_mesh *mesh, Diag *diag, const char *name, Source source);

// Adds the axis that the node names, or those that it lists.
bool mesh_read_axes(const sg_mesh *mesh, Diag *diag, const Node *node, const char *what,
                    AxisSet *axes);
