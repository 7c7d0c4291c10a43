// Making values, and reading the arguments of a call by name.
#pragma once

#include "ops/def.h"
#include "syntax/number.h"

Value bool_value(bool truth);
Value string_value(const char *string);
Value tensor_value(Tensor *tensor);
Value list_value(const Value *elements, size_t count); // which it does not copy
Value ints_value(Arena *arena, const int64_t *integers, int count);
Value sizes_value(Arena *arena, const Size *sizes, int count);
Value tensors_value(Arena *arena, Tensor *const *tensors, int count);
Value shape_value(Arena *arena, const Shape *shape);

// 0 for anything but a number.
double number_of(const Value *value);

// A list's elements, or else the value itself.
const Value *elements_of(const Value *value, size_t *count);

// NULL when the op has no such argument. The readers below then act as for None.
const NamedValue *find_named(const BoundCall *bound, const char *name);

const Value *argument(const BoundCall *bound, const char *name);
bool is_given(const BoundCall *bound, const char *name);
Size size_argument(const BoundCall *bound, const char *name); // 0 for None
int64_t int_argument(const BoundCall *bound, const char *name);
double number_argument(const BoundCall *bound, const char *name);
double scale_argument(const BoundCall *bound, const char *name); // 1 for None
bool flag_argument(const BoundCall *bound, const char *name);
bool argument_is(const BoundCall *bound, const char *name, const char *word);

// Element `index` of a list of integers. A list of one stands for any number of them.
int64_t int_at(const BoundCall *bound, const char *name, int index);

// A list of dimensions, one bit each.
unsigned dims_argument(const BoundCall *bound, const char *name);

// -1 unless the argument is an input.
int port_of(const BoundCall *bound, const char *name);

const char *name_of_input(const BoundCall *bound, int port);

// The argument with the tensors of one op in place of its own.
Value with_inputs(Arena *arena, const NamedValue *named, Tensor *const *inputs);

// A copy in which the numbers that stand for tensors are zero.
const BoundCall *without_scalars(Arena *arena, const BoundCall *bound);
// The call, with what follows run-time sizes put at these values of them.
const BoundCall *bound_at_sizes(Arena *arena, const BoundCall *bound, const int64_t *sizes);
