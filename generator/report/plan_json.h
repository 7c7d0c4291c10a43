// Plans and routes as JSON, for scripts.
#pragma once

#include "report/spelling.h"
#include "schedule/plan.h"

// `diag` holds the plan's warnings.
void plan_json(Text *out, const Plan *plan, const Diag *diag);

void route_json(Text *out, const Route *route);

// These write one value, for other documents to share.
void mesh_json(Text *out, const sg_mesh *mesh);
void totals_json(Text *out, const Totals *totals);
void warnings_json(Text *out, const Diag *diag);

// A member whose value is a layout.
void layout_member(Text *out, Speller *speller, const char *key, const Layout *layout);

// The members that say what a move does.
void move_members(Text *out, Speller *speller, const Move *move, int64_t group_size);

// The members for a graph's name, mesh and run-time sizes.
void job_members(Text *out, const Job *job);
