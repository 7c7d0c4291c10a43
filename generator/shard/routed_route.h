// Routes from and to the layouts of routing.c.
#pragma once

#include "shard/move.h"

typedef void RouteFinder(Mover mover, const Layout *from, const Layout *to, Route *route);

// `find_plain` serves for layouts that are not ragged. False if there is no route.
bool find_routed(Mover mover, const Layout *from, const Layout *to, RouteFinder *find_plain,
                 Route *route);
