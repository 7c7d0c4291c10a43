// The keys that each mapping of a plan file may have. Each list ends with NULL.
#pragma once

extern const char *const plan_keys[],
    *const tensor_keys[], *const module_keys[], *const run_size_keys[], *const backward_keys[],
                                                                            *const hardware_keys[],
                                                                                *const link_keys[];
