// What training adds to each parameter: its gradient, the optimizer's state, and their steps.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

// By Tensor.index: the parameter whose gradient a tensor is, or to whose update it belongs; or
// NULL.
const Tensor **trained_parameters(Arena *arena, const Plan *plan);

// Whether it is the gradient of `param`, which may be NULL, or state that is laid out like that.
bool follows_parameter(const Plan *plan, const Tensor *tensor, const Tensor *param);

// These give one row to what all parameters have alike, as `w.exp_avg`. `params` is from
// trained_parameters.
void describe_followers(Page *page, const Plan *plan, const Tensor *const *params);
void describe_update(Page *page, const Plan *plan, const Tensor *const *params);
