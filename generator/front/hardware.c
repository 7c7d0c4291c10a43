#include "front/hardware.h"

#include "front/mesh.h"
#include "syntax/keys.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

extern const char template_devices_yaml[];

typedef struct Quantity {
    const char *examples;
    bool is_time; // it may be zero, and takes no large prefix
    struct {
        const char *name;
        double scale;
    } units[8];
} Quantity;

static const Quantity size = {"MB, GB, GiB", .units = {{"", 1}, {"B", 1}, {"bytes", 1}}};
static const Quantity rate = {
    "GB/s, TB/s, GiB/s, Gb/s",
    .units = {{"B/s", 1}, {"Bps", 1}, {"b/s", 0.125}, {"bps", 0.125}, {"bit/s", 0.125}}};
static const Quantity work = {"TFLOP/s, TFLOPS", .units = {{"", 1},
                                                           {"FLOP/s", 1},
                                                           {"FLOPS", 1},
                                                           {"FLOPs", 1},
                                                           {"Flops", 1},
                                                           {"flops", 1},
                                                           {"flop/s", 1}}};
static const Quantity duration = {
    "s, ms, us, ns",
    true,
    {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}, {"ns", 1e-9}}};

// 0 if it is not a unit of this quantity.
static double unit_scale(const Quantity *quantity, const char *unit) {
    static const char prefixes[] = "KMGTPE";
    const char *prefix = quantity->is_time ? NULL : strchr(prefixes, *unit == 'k' ? 'K' : *unit);
    double scale = 1;
    if (prefix) {
        bool binary = unit[1] == 'i';
        for (const char *each = prefixes; each <= prefix; each++)
            scale *= binary ? 1024 : 1000;
        unit += 1 + binary;
    }
    for (size_t i = 0; quantity->units[i].name; i++)
        if (strcmp(unit, quantity->units[i].name) == 0)
            return scale * quantity->units[i].scale;
    return 0;
}

// The letters at the end, if they follow a number or stand apart: `80GB` and `M GB`, but not `2 *
// M`.
static const char *find_unit(const char *text) {
    const char *unit = text + strlen(text);
    while (unit > text && (isalpha((unsigned char)unit[-1]) || unit[-1] == '/' || unit[-1] & 0x80))
        unit--;
    const char *before = unit;
    while (before > text && before[-1] == ' ')
        before--;
    return *unit && *unit != '/' && before > text && !strchr("+-*/(_", before[-1]) ? unit : NULL;
}

// Leaves `*value` as it is when the key is absent.
static bool read_quantity(Constants constants, const Node *mapping, const char *key,
                          const Quantity *quantity, double *value) {
    Diag *diag = constants.diag;
    const Node *node = node_get(mapping, key);
    if (!node)
        return true;
    const char *what = arena_format(diag->arena, "`%s`", key);
    if (!node_expect(diag, node, NODE_SCALAR, what))
        return false;
    const char *unit = find_unit(node->text), *number = node->text;
    double scale = unit ? unit_scale(quantity, unit) : 1;
    if (scale == 0) {
        fail(diag, node->source, TAG_SYNTAX, "`%s` is not a unit of %s", unit, what);
        return diag_help(diag, "use a unit such as %s; letter case matters", quantity->examples);
    }
    if (unit)
        number = arena_string(diag->arena, number, (size_t)(unit - number));
    if (!constant_real(constants, parse_expression(diag->arena, diag, number, node->source), what,
                       value))
        return false;
    *value *= scale;
    if (isfinite(*value) && *value >= (quantity->is_time ? 0 : 1))
        return true;
    return fail(diag, node->source, TAG_SHAPE, "%s must be finite and at least %d, not %s", what,
                !quantity->is_time, node->text);
}

static bool read_link(Constants constants, const Node *mapping, Link *link) {
    return read_quantity(constants, mapping, "bandwidth", &rate, &link->bandwidth) &&
           read_quantity(constants, mapping, "latency", &duration, &link->latency);
}

static bool read_links(Constants constants, const Node *section) {
    Link *links = constants.job->target->hardware.links;
    if (!read_link(constants, section, &links[0]))
        return false;
    for (int axis = 1; axis < SG_MAX_AXES; axis++)
        links[axis] = links[0];
    const Node *by_axis = node_section(section, "links");
    if (!node_expect(constants.diag, by_axis, NODE_MAPPING, "`links`"))
        return false;
    EACH (entry, *by_axis) {
        int axis;
        if (!mesh_expect_axis(constants.job->target, constants.diag, entry->key->text,
                              entry->key->source, &axis) ||
            !node_expect_keys(constants.diag, entry->value, link_keys, "a link") ||
            (axis >= 0 && !read_link(constants, entry->value, &links[axis])))
            return false;
    }
    return true;
}

// NULL after an error.
static const Node *find_device(Constants constants, const Node *name) {
    Diag *diag = constants.diag;
    const Node *devices =
        yaml_read_argument(constants.job->arena, diag, "devices.yaml", template_devices_yaml);
    if (!devices || !node_expect(diag, name, NODE_SCALAR, "`device`"))
        return NULL;
    Nearest nearest = {.typed = name->text};
    Text known = {.arena = diag->arena};
    EACH (device, *devices) {
        if (!strcasecmp(device->key->text, name->text))
            return device->value;
        nearest_offer(&nearest, device->key->text);
        text_format(&known, " %s", device->key->text);
    }
    fail(diag, name->source, TAG_NAME, "unknown device `%s`", name->text);
    diag_note(diag, "the devices are%s; for another, give its figures", text_string(&known));
    diag_suggest(diag, &nearest);
    return NULL;
}

static bool read_figures(Constants constants, const Node *mapping, double *memory) {
    Hardware *hardware = &constants.job->target->hardware;
    return read_quantity(constants, mapping, "flops", &work, &hardware->flops) &&
           read_quantity(constants, mapping, "memory_bandwidth", &rate,
                         &hardware->memory_bandwidth) &&
           read_quantity(constants, mapping, "memory", &size, memory);
}

bool hardware_read(Constants constants, const Node *section) {
    const Node *name = node_get(section, "device"), *device = NULL,
               *limit = node_get(section, "memory");
    double memory = 0;
    if (!node_expect_keys(constants.diag, section, hardware_keys, "`hardware`") ||
        (name && !(device = find_device(constants, name))) ||
        !read_figures(constants, device, &memory) || !read_figures(constants, section, &memory))
        return false;
    constants.job->constraints.memory = memory < 0x1p63 ? llround(memory) : INT64_MAX;
    constants.job->constraints.memory_source = (limit ? limit : name ? name : section)->source;
    const char *unit = find_unit((limit ? limit : node_section(device, "memory"))->text);
    if (unit)
        constants.job->constraints.memory_unit = (MemoryUnit){unit, unit_scale(&size, unit)};
    return read_links(constants, section);
}
