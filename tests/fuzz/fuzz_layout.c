// The arguments of `layout` and `reshard`. The input is a mesh, a shape and two layouts.
#include "front/load.h"
#include "fuzz/stages.h"
#include "report/drawing.h"
#include "report/plan_json.h"
#include "report/route_text.h"

static const char *next_argument(const Attempt *attempt) {
    return attempt_next_part(attempt, "argument")->text;
}

bool fuzz(const Attempt *attempt) {
    Diag *diag = attempt->diag;
    Job *job = job_new(attempt->arena);
    if (!load_mesh(job, diag, next_argument(attempt)))
        return false;
    const Shape *shape = load_shape(job, diag, next_argument(attempt));
    const Layout *from = shape ? load_layout(job, diag, shape, next_argument(attempt)) : NULL;
    const Layout *to = from ? load_layout(job, diag, shape, next_argument(attempt)) : NULL;
    if (!to)
        return false;
    Route route;
    route_find(&job->target->layouts, NULL, SG_U8, from, to, &route);
    Text text = {.arena = attempt->arena};
    route_json(&text, &route);
    require_json(&text);
    route_describe(&(Page){.out = &text}, &route, SG_U8, from, to);
    layout_draw(&(Page){.out = &text}, from);
    return true;
}
