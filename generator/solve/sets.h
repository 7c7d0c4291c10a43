// Disjoint sets of numbers (union-find). Start with `parents[i] = i`. A set's root is its least
// member.
#pragma once

static inline int set_root(int *parents, int member) {
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

// Returns the root. With -1 for `a`, it joins nothing.
static inline int sets_join(int *parents, int a, int b) {
    b = set_root(parents, b);
    a = a < 0 ? b : set_root(parents, a);
    return parents[a] = parents[b] = a < b ? a : b;
}
