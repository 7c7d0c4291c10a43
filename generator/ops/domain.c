#include "ops/def.h"

#include <math.h>

static void intersect(Domain *domain, const Domain *by) {
    if (by->bounded) {
        domain->low = domain->bounded ? fmax(domain->low, by->low) : by->low;
        domain->high = domain->bounded ? fmin(domain->high, by->high) : by->high;
        domain->bounded = true;
    }
    if (by->distinct) {
        domain->dim = domain->distinct && domain->dim != by->dim ? -1 : by->dim;
        domain->distinct = true;
    }
    domain->ascending |= by->ascending;
}

void domains_narrow(Domain *domains, size_t first_tensor, const Op *op) {
    const BoundCall *bound = op->call->bound;
    for (size_t i = 0; i < op->inputs.count; i++) {
        const Tensor *input = op->inputs.at[i];
        Domain *domain = &domains[input->index - first_tensor];
        intersect(domain, &bound->domains[i]);
        for (size_t r = 0; i < bound->carried && r < op->results.count; r++) {
            Domain inherited = domains[op->results.at[r]->index - first_tensor];
            inherited.dim = op->results.at[r]->shape == input->shape ? inherited.dim : -1;
            intersect(domain, &inherited);
        }
    }
}
