// Every contender is loaded and bounded, which is cheap. Then they are planned in order of their
// bounds, until the next bound is above the best time so far.
#include "tune/meshes.h"

#include "base/parallel.h"
#include "base/units.h"
#include "base/words.h"
#include "driver/plan.h"
#include "tune/bound.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct Race {
    Arena *arena;
    const MeshSearch *search;
    VEC(Varied) free; // the axes, and then the other dims
    size_t axis_count;
    Contenders contenders;
    pthread_mutex_t mutex; // for `arena` and `best`, while threads run
    double best;
} Race;

bool varied_read(Arena *arena, Diag *diag, const char *option, const char *text, char separator,
                 Varied *varied) {
    const char *equals = strchr(text, '=');
    *varied = (Varied){.name = arena_string(arena, text, strcspn(text, " ="))};
    if (equals && separator)
        varied->values = split_text(arena, equals + 1, separator);
    else if (equals)
        PUSH(arena, varied->values, equals + 1 + strspn(equals + 1, " "));
    bool is_whole = equals && *varied->name;
    EACH (value, varied->values)
        is_whole &= **value != '\0';
    return is_whole || fail(diag, NOWHERE, TAG_USAGE, "%s takes NAME=%s, not `%s`", option,
                            separator ? "a,b,c" : "VALUE", text);
}

static Varied *find_free(const Race *race, const char *name) {
    EACH (varied, race->free)
        if (strcmp(varied->name, name) == 0)
            return varied;
    return NULL;
}

static void set_values(Race *race, Varied varied) {
    Varied *known = find_free(race, varied.name);
    if (known)
        *known = varied;
    else
        PUSH(race->arena, race->free, varied);
}

// An axis takes each divisor, unless it is given values. A define is a dim with one value.
static bool list_free(Race *race, Diag *diag) {
    const MeshSearch *search = race->search;
    Arena *arena = race->arena;
    Strings axes = {0}, divisors = {0};
    if (!load_axes(arena, diag, search->path, &axes))
        return false;
    for (size_t size = 1; size <= search->devices; size++)
        if (search->devices % size == 0)
            PUSH(arena, divisors, arena_format(arena, "%zu", size));
    EACH (axis, axes)
        set_values(race, (Varied){*axis, divisors});
    race->axis_count = race->free.count;
    EACH (varied, search->varied)
        set_values(race, *varied);
    EACH (define, search->load.defines) {
        Varied fixed;
        if (!varied_read(arena, diag, "-D", *define, '\0', &fixed))
            return false;
        EACH (varied, search->varied)
            if (strcmp(varied->name, fixed.name) == 0)
                return fail(diag, NOWHERE, TAG_USAGE, "`%s` is both fixed by -D and varied",
                            fixed.name);
        set_values(race, fixed);
    }
    for (const Varied *axis = race->free.at; axis < race->free.at + race->axis_count; axis++)
        EACH (value, axis->values)
            if ((*value)[strspn(*value, "0123456789")] || strtod(*value, NULL) < 1)
                return fail(diag, NOWHERE, TAG_USAGE,
                            "the axis `%s` takes positive whole numbers here, not `%s`", axis->name,
                            *value);
    return true;
}

// `devices` are those left for the axes from this one on. False if there are too many contenders.
static bool list_contenders(Race *race, Strings defines, double devices) {
    size_t depth = defines.count;
    if (depth >= race->axis_count && devices != 1)
        return true;
    if (depth == race->free.count) {
        defines.at = arena_copy(race->arena, defines.at, depth * sizeof *defines.at);
        Contender contender = {defines, .number = race->contenders.count};
        PUSH(race->arena, race->contenders, contender);
        return race->contenders.count <= MOST_CANDIDATES;
    }
    const Varied *varied = &race->free.at[defines.count++];
    EACH (value, varied->values) {
        double size = depth < race->axis_count ? strtod(*value, NULL) : 1;
        if (fmod(devices, size) != 0 || (depth + 1 == race->axis_count && size != devices))
            continue;
        defines.at[depth] = arena_format(race->arena, "%s=%s", varied->name, *value);
        if (!list_contenders(race, defines, devices / size))
            return false;
    }
    return true;
}

static Job *load_contender(const Race *race, const Contender *contender, Diag *diag) {
    LoadOptions options = race->search->load;
    options.defines = contender->defines;
    Job *job = job_load(diag->arena, diag, race->search->path, &options);
    if (job)
        job->exact = race->search->exact;
    return job;
}

// For the first error or, where that is one, the first warning.
static void note_failure(Race *race, Contender *contender, const Diag *diag) {
    EACH (each, diag->list)
        if (each->is_error || (race->search->werror && !each->is_note)) {
            contender->standing = each->tag == TAG_MEMORY ? STANDING_TOO_LARGE : STANDING_INVALID;
            pthread_mutex_lock(&race->mutex);
            contender->reason = arena_format(race->arena, "%s", each->message);
            pthread_mutex_unlock(&race->mutex);
            return;
        }
}

static void bound_contender(void *context, size_t index) {
    Race *race = context;
    Contender *contender = &race->contenders.at[index];
    Diag diag = {.arena = arena_new()};
    const Job *job = load_contender(race, contender, &diag);
    int64_t stored = job && job->constraints.memory ? least_stored_bytes(job) : 0;
    if (job && stored > job->constraints.memory)
        fail(&diag, NOWHERE, TAG_MEMORY, "its parameters, gradients and state take %s, of %s",
             bytes_text(diag.arena, stored), bytes_text(diag.arena, job->constraints.memory));
    else if (job)
        contender->bound = least_seconds(job);
    note_failure(race, contender, &diag);
    arena_free(diag.arena);
}

// Returns the best time so far.
static double offer_time(Race *race, double seconds) {
    pthread_mutex_lock(&race->mutex);
    double best = race->best = race->search->exhaustive ? INFINITY : fmin(race->best, seconds);
    pthread_mutex_unlock(&race->mutex);
    return best;
}

static void plan_contender(void *context, size_t index) {
    Race *race = context;
    Contender *contender = &race->contenders.at[index];
    if (contender->standing != STANDING_PLANNED || contender->bound > offer_time(race, INFINITY))
        return;
    Diag diag = {.arena = arena_new()};
    const Job *job = load_contender(race, contender, &diag);
    const Plan *plan = job ? plan_job(job, &diag) : NULL;
    note_failure(race, contender, &diag);
    if (plan && contender->standing == STANDING_PLANNED) {
        contender->totals = plan->totals;
        offer_time(race, plan->totals.seconds);
    }
    arena_free(diag.arena);
}

static int quickest_first(const void *left, const void *right) {
    const Contender *a = left, *b = right;
    if (a->standing != b->standing)
        return a->standing < b->standing ? -1 : 1;
    double lead = a->totals.seconds - b->totals.seconds;
    lead = lead != 0 ? lead : a->bound - b->bound;
    return lead != 0 ? (lead > 0) - (lead < 0) : (a->number > b->number) - (a->number < b->number);
}

bool search_meshes(Arena *arena, Diag *diag, const MeshSearch *search, Contenders *contenders) {
    Race race = {arena, search, .mutex = PTHREAD_MUTEX_INITIALIZER, .best = INFINITY};
    if (!list_free(&race, diag))
        return false;
    Strings defines = {.at = NEW_ARRAY(arena, const char *, race.free.count)};
    if (!list_contenders(&race, defines, (double)search->devices))
        return fail(diag, NOWHERE, TAG_LIMIT,
                    "over the limit of %d candidates; fix an axis with -D", MOST_CANDIDATES);
    *contenders = race.contenders;
    if (!contenders->count)
        return fail(diag, NOWHERE, TAG_USAGE, "no sizes of the plan's mesh axes make %zu devices",
                    search->devices);
    parallel_for(contenders->count, bound_contender, &race, "bounding");
    qsort(contenders->at, contenders->count, sizeof *contenders->at, quickest_first);
    parallel_for(contenders->count, plan_contender, &race, "planning");
    // Whether these were planned depends on the threads' timing, so none of them counts as that.
    EACH (contender, *contenders)
        if (contender->bound > race.best)
            *contender = (Contender){contender->defines, contender->number, STANDING_SLOWER,
                                     contender->bound,
                                     .reason = arena_format(arena, "it takes at least %s",
                                                            seconds_text(arena, contender->bound))};
    qsort(contenders->at, contenders->count, sizeof *contenders->at, quickest_first);
    // Then the fault is likely the plan's own, and deserves its whole message.
    if (contenders->at->standing == STANDING_INVALID &&
        !load_contender(&race, contenders->at, diag))
        return diag_note(diag, "with %s; no other candidate can be planned either",
                         contender_flags(arena, contenders->at));
    return true;
}

const char *contender_flags(Arena *arena, const Contender *contender) {
    Text text = {.arena = arena};
    EACH (define, contender->defines)
        text_format(&text, strpbrk(*define, " *()[]{}") ? "%s-D '%s'" : "%s-D %s",
                    text.count ? " " : "", *define);
    return text_string(&text);
}
