#include "ops/values.h"

#include <string.h>

Value bool_value(bool truth) {
    return (Value){.kind = VALUE_BOOL, .integer = truth};
}

Value string_value(const char *string) {
    return (Value){.kind = VALUE_STRING, .string = string};
}

Value tensor_value(Tensor *tensor) {
    return (Value){.kind = VALUE_TENSOR, .tensor = tensor};
}

Value list_value(const Value *elements, size_t count) {
    return (Value){.kind = VALUE_LIST, .list = {(Value *)elements, count}};
}

static Value *new_list(Arena *arena, size_t count, Value *list) {
    Value *elements = NEW_ARRAY(arena, Value, count);
    *list = (Value){.kind = VALUE_LIST, .list = {elements, count}};
    return elements;
}

Value ints_value(Arena *arena, const int64_t *integers, int count) {
    Value list, *elements = new_list(arena, (size_t)count, &list);
    for (int i = 0; i < count; i++)
        elements[i] = int_value(integers[i]);
    return list;
}

Value sizes_value(Arena *arena, const Size *sizes, int count) {
    Value list, *elements = new_list(arena, (size_t)count, &list);
    for (int i = 0; i < count; i++)
        elements[i] = size_value(sizes[i]);
    return list;
}

Value tensors_value(Arena *arena, Tensor *const *tensors, int count) {
    Value list, *elements = new_list(arena, (size_t)count, &list);
    for (int i = 0; i < count; i++)
        elements[i] = tensor_value(tensors[i]);
    return list;
}

Value shape_value(Arena *arena, const Shape *shape) {
    Value list, *elements = new_list(arena, (size_t)shape->dim_count, &list);
    for (int d = 0; d < shape->dim_count; d++) {
        elements[d] = int_value(shape->dims[d]);
        elements[d].varies = shape->varies[d];
    }
    return list;
}

double number_of(const Value *value) {
    return value_is_number(*value) ? value_real(*value) : 0;
}

static bool value_follows_sizes(const Value *value) {
    size_t count;
    const Value *elements = elements_of(value, &count);
    for (size_t i = 0; i < count; i++)
        if (value_varies(elements[i]))
            return true;
    return false;
}

const BoundCall *bound_at_sizes(Arena *arena, const BoundCall *bound, const int64_t *sizes) {
    BoundCall *copy = NULL;
    for (size_t i = 0; i < bound->values.count; i++) {
        if (!value_follows_sizes(&bound->values.at[i].value))
            continue;
        if (!copy) {
            copy = arena_copy(arena, bound, sizeof *bound);
            copy->values.at =
                arena_copy(arena, bound->values.at, bound->values.count * sizeof(NamedValue));
        }
        Value *elements = &copy->values.at[i].value;
        size_t count;
        const Value *given = elements_of(&bound->values.at[i].value, &count);
        if (elements->kind == VALUE_LIST)
            elements = new_list(arena, count, elements);
        for (size_t k = 0; k < count; k++)
            elements[k] =
                value_varies(given[k]) ? int_value(size_at(value_size(given[k]), sizes)) : given[k];
    }
    return copy ? copy : bound;
}

const Value *elements_of(const Value *value, size_t *count) {
    *count = value->kind == VALUE_LIST ? value->list.count : 1;
    return value->kind == VALUE_LIST ? value->list.at : value;
}

// From the end, so that a derived value hides the argument of its name.
const NamedValue *find_named(const BoundCall *bound, const char *name) {
    for (size_t i = bound->values.count; i--;)
        if (!strcmp(bound->values.at[i].name, name))
            return &bound->values.at[i];
    return NULL;
}

const Value *argument(const BoundCall *bound, const char *name) {
    static const Value none = {0};
    const NamedValue *named = find_named(bound, name);
    return named ? &named->value : &none;
}

bool is_given(const BoundCall *bound, const char *name) {
    return argument(bound, name)->kind != VALUE_NONE;
}

Size size_argument(const BoundCall *bound, const char *name) {
    return is_given(bound, name) ? value_size(*argument(bound, name)) : fixed_size(0);
}

int64_t int_argument(const BoundCall *bound, const char *name) {
    return is_given(bound, name) ? argument(bound, name)->integer : 0;
}

double number_argument(const BoundCall *bound, const char *name) {
    return number_of(argument(bound, name));
}

double scale_argument(const BoundCall *bound, const char *name) {
    return is_given(bound, name) ? number_argument(bound, name) : 1;
}

bool flag_argument(const BoundCall *bound, const char *name) {
    return number_argument(bound, name) != 0;
}

bool argument_is(const BoundCall *bound, const char *name, const char *word) {
    const Value *value = argument(bound, name);
    return value->kind == VALUE_STRING && !strcmp(value->string, word);
}

int64_t int_at(const BoundCall *bound, const char *name, int index) {
    const Value *list = argument(bound, name);
    return list->list.at[list->list.count == 1 ? 0 : index].integer;
}

unsigned dims_argument(const BoundCall *bound, const char *name) {
    unsigned dims = 0;
    EACH (dim, argument(bound, name)->list)
        dims |= 1u << dim->integer;
    return dims;
}

int port_of(const BoundCall *bound, const char *name) {
    const NamedValue *named = find_named(bound, name);
    return named ? named->first_input : -1;
}

const char *name_of_input(const BoundCall *bound, int port) {
    const char *name = NULL;
    EACH (named, bound->values)
        if (named->first_input >= 0 && named->first_input <= port)
            name = named->name;
    return name;
}

Value with_inputs(Arena *arena, const NamedValue *named, Tensor *const *inputs) {
    if (named->first_input < 0)
        return named->value;
    inputs += named->first_input;
    if (named->value.kind == VALUE_TENSOR)
        return tensor_value(*inputs);
    Value list, *elements = new_list(arena, named->value.list.count, &list);
    for (size_t i = 0; i < list.list.count; i++)
        if (named->value.list.at[i].kind == VALUE_TENSOR)
            elements[i] = tensor_value(*inputs++);
    return list;
}

const BoundCall *without_scalars(Arena *arena, const BoundCall *bound) {
    BoundCall *copy = arena_copy(arena, bound, sizeof *bound);
    copy->values.at = arena_copy(arena, bound->values.at, bound->values.count * sizeof(NamedValue));
    EACH (named, copy->values)
        if (named->is_operand)
            named->value = named->value.kind == VALUE_REAL ? real_value(0) : int_value(0);
    return copy;
}
