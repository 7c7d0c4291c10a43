// The keys that each mapping of a plan file may have. Each list ends with NULL.
#pragma once

extern const char *const plan_keys[];
extern const char *const tensor_keys[];
extern const char *const module_keys[];
extern const char *const run_size_keys[];
extern const char *const backward_keys[];
extern const char *const optimizer_keys[];
extern const char *const pipeline_keys[];
extern const char *const hardware_keys[];
extern const char *const link_keys[];
