// The JSON Schema that editors use must know the same keys and names as the reader.
#include "front/style_table.h"
#include "shardgen/layout.h"
#include "syntax/keys.h"

#include <criterion/criterion.h>
#include <jansson.h>

static json_t *schema;

static void load_schema(void) {
    json_error_t error;
    schema =
        json_load_file(SOURCE_DIR "/share/shardgen.schema.json", JSON_REJECT_DUPLICATES, &error);
    cr_assert(schema, "%s", error.text);
}

static void free_schema(void) {
    json_decref(schema);
}

TestSuite(schema, .init = load_schema, .fini = free_schema);

static const json_t *definition(const char *name) {
    return json_object_get(json_object_get(schema, "definitions"), name);
}

static void expect_keys(const json_t *object, const char *const *keys) {
    const json_t *properties = json_object_get(object, "properties");
    size_t count = 0;
    for (; keys[count]; count++)
        cr_expect(json_object_get(properties, keys[count]), "the schema lacks `%s`", keys[count]);
    cr_expect_eq(json_object_size(properties), count, "extra keys beside `%s`", keys[0]);
    // A plan's own optimizer takes any key.
    cr_expect_eq(json_is_false(json_object_get(object, "additionalProperties")),
                 keys != optimizer_keys);
}

Test(schema, has_exactly_the_keys_that_the_reader_takes) {
    expect_keys(schema, plan_keys);
    expect_keys(definition("tensor"), tensor_keys);
    expect_keys(definition("module"), module_keys);
    expect_keys(definition("dim"), run_size_keys);
    expect_keys(definition("backward"), backward_keys);
    expect_keys(definition("optimizer"), optimizer_keys);
    expect_keys(definition("pipeline"), pipeline_keys);
    expect_keys(definition("hardware"), hardware_keys);
    expect_keys(definition("link"), link_keys);
}

Test(schema, lists_every_style) {
    const json_t *names = json_object_get(definition("style"), "enum");
    cr_assert_eq(json_array_size(names), style_count);
    for (size_t i = 0; i < style_count; i++)
        cr_expect_str_eq(json_string_value(json_array_get(names, i)), styles[i].name);
}

Test(schema, suggests_every_dtype) {
    const json_t *names = json_object_get(definition("dtype"), "examples");
    cr_assert_eq(json_array_size(names), SG_DTYPE_COUNT);
    for (sg_dtype dtype = 0; dtype < SG_DTYPE_COUNT; dtype++)
        cr_expect_str_eq(json_string_value(json_array_get(names, dtype)), sg_dtype_name(dtype));
}
