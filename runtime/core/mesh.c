#include "shardgen/layout.h"

int sg_mesh_size(const sg_mesh *mesh) {
    int size = 1;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        size *= mesh->sizes[axis];
    return size;
}

int sg_mesh_find(const sg_mesh *mesh, int rank) {
    int size = sg_mesh_size(mesh), position = mesh->ranks ? 0 : rank;
    while (mesh->ranks && position < size && mesh->ranks[position] != rank)
        position++;
    return position >= 0 && position < size ? position : -1;
}

void sg_mesh_coords(const sg_mesh *mesh, int position, int coords[SG_MAX_AXES]) {
    for (int axis = SG_MAX_AXES - 1; axis >= 0; axis--) {
        int size = axis < mesh->axis_count ? mesh->sizes[axis] : 1;
        coords[axis] = position % size;
        position /= size;
    }
}

int sg_mesh_position(const sg_mesh *mesh, const int coords[SG_MAX_AXES]) {
    int position = 0;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        position = position * mesh->sizes[axis] + coords[axis];
    return position;
}

int sg_group_size(const sg_group *group) {
    int size = 1;
    for (int axis = 0; axis < SG_MAX_AXES; axis++)
        size *= group->ways[axis] ? group->ways[axis] : 1;
    return size;
}
