// A buffer is in use from the first step that touches it to the last, and arena.c packs those
// lives.
//
// In a pipeline, programs take turns, so that order says nothing of a buffer that one program
// leaves for another. Those are laid end to end in *frames*, one for each pair of programs, and a
// second packing, in turns, finds room above the rest for each micro-batch's copy of each frame:
//
//     turn                 F0  F1  B0  F2  B1  B2
//     frame (F, B), copy 0 ----------  ----------     micro-batches 0 and 2
//     frame (F, B), copy 1     --------------         micro-batch 1
#include "memory_map.h"

#include "numbers.h"

// Lifetimes are listed as the steps first touch them, so that the packing does not depend on how
// the buffers are numbered.
typedef struct Tracer {
    MemoryMap *map;
    const sg_plan *plan;
    const int *coords;
    const size_t *sizes;
    Pool *pool;
    Lifetime *lives;
    int count;

    int *program_of;     // by step, and one more for the end
    int *first_operands; // likewise
    bool *is_made_first; // by buffer
    bool takes_part;     // in the latest move, or its bucket
} Tracer;

static bool holds(const Tracer *tracer, int buffer) {
    return sg_is_held(&tracer->plan->mesh, sg_buffer_layout(tracer->plan, buffer), tracer->coords);
}

static void touch(Tracer *tracer, int entry, int first, int last) {
    int owner = tracer->map->owners[entry];
    Lifetime **life = &tracer->map->lives[owner];
    if (!*life) {
        if (!tracer->sizes[owner] || is_stored(tracer->plan, owner) ||
            (owner < buffer_count(tracer->plan) && !holds(tracer, owner)))
            return;
        *life = &tracer->lives[tracer->count++];
        **life = (Lifetime){.bytes = tracer->sizes[owner], .first = first};
    }
    (*life)->first = first < (*life)->first ? first : (*life)->first;
    (*life)->last = last > (*life)->last ? last : (*life)->last;
}

// What one micro-batch leaves for the next is in use throughout: a running sum, and what the first
// makes for all of them.
static void trace_step(Tracer *tracer, int index) {
    const sg_plan *plan = tracer->plan;
    const sg_step *step = &plan->steps[index];
    const int *operands = plan->operands + tracer->first_operands[index];
    for (int k = 0; k < sg_step_operand_count(step); k++) {
        bool is_result = k >= sg_step_input_count(step);
        bool is_carried = is_result
                              ? step->op && step->op->kind == SG_ACCUMULATE
                              : tracer->is_made_first[operands[k]] && step->cadence != SG_FIRST;
        touch(tracer, operands[k], is_carried ? -1 : index,
              is_carried ? plan->step_count : index + step->lag);
        tracer->is_made_first[operands[k]] |= is_result && step->cadence == SG_FIRST;
    }
    tracer->takes_part = (step->joins && tracer->takes_part) ||
                         (step->move && (holds(tracer, operands[0]) || holds(tracer, operands[1])));
    if (tracer->takes_part)
        touch(tracer, buffer_count(plan) + index, index, index + step->lag);
}

// Takes the lives that cross programs out of the first packing. Returns how many frames they make.
static int form_frames(Tracer *tracer, SavedFrame *frames, SavedFrame **frame_of) {
    const sg_plan *plan = tracer->plan;
    int count = 0;
    for (Lifetime *life = tracer->lives; life < tracer->lives + tracer->count; life++) {
        if (life->first < 0 || life->first == plan->step_count)
            continue;
        SavedFrame wanted = {tracer->program_of[life->first], tracer->program_of[life->last],
                             .is_last_only = plan->steps[life->first].cadence == SG_LAST};
        sg_phase phase = plan->programs[wanted.first_program].phase;
        if (phase == SG_UPDATE ||
            (wanted.first_program == wanted.last_program && phase != SG_TRANSFER))
            continue;
        SavedFrame *frame = frames + count;
        while (frame-- > frames && frame->first_program == wanted.first_program)
            if (frame->last_program == wanted.last_program &&
                frame->is_last_only == wanted.is_last_only)
                break;
        if (frame < frames || frame->first_program != wanted.first_program)
            *(frame = &frames[count++]) = wanted;
        life->offset = frame->bytes;
        frame->bytes = size_sum(frame->bytes, aligned(life->bytes));
        frame_of[life - tracer->lives] = frame;
    }
    return count;
}

// A frame that a program touches.
typedef struct FrameUse {
    SavedFrame *frame;
    struct FrameUse *next;
} FrameUse;

static bool note_frame_use(const Tracer *tracer, FrameUse **uses, int entry) {
    SavedFrame *frame = tracer->map->frames[entry];
    for (const FrameUse *use = *uses; frame && use; use = use->next)
        frame = use->frame == frame ? NULL : frame;
    FrameUse *added = frame ? TAKE(tracer->pool, FrameUse, 1) : NULL;
    if (added) {
        *added = (FrameUse){frame, *uses};
        *uses = added;
    }
    return added || !frame;
}

static bool pack_frames(const Tracer *tracer, SavedFrame *frames, int frame_count, size_t *bytes) {
    const sg_plan *plan = tracer->plan;
    int microbatches = microbatch_count(plan);
    Lifetime *copies = TAKE(tracer->pool, Lifetime, (size_t)frame_count * (size_t)microbatches);
    FrameUse **uses = TAKE(tracer->pool, FrameUse *, plan->program_count);
    bool ok = copies && uses;
    for (int i = 0; ok && i < frame_count; i++)
        frames[i].copies = copies + (size_t)i * (size_t)microbatches;
    for (int step = 0; ok && step < plan->step_count; step++) {
        int program = tracer->program_of[step];
        if (!runs_program(plan, tracer->coords, program))
            continue;
        ok = note_frame_use(tracer, &uses[program], buffer_count(plan) + step);
        for (int k = tracer->first_operands[step]; ok && k < tracer->first_operands[step + 1]; k++)
            ok = note_frame_use(tracer, &uses[program], plan->operands[k]);
    }
    for (int turn = 0; ok && turn < plan->turn_count; turn++) {
        int microbatch = plan->turns[turn].microbatch;
        for (const FrameUse *use = uses[plan->turns[turn].program]; use; use = use->next) {
            Lifetime *copy = &use->frame->copies[microbatch];
            bool is_last = microbatch + 1 == microbatches;
            int last = is_last && use->frame->last_program == plan->program_count
                           ? plan->turn_count
                           : turn_deadline(plan, tracer->coords, turn);
            if (!copy->bytes && (is_last || !use->frame->is_last_only))
                *copy = (Lifetime){use->frame->bytes, .first = turn};
            copy->last = last > copy->last ? last : copy->last;
        }
    }
    return ok && sg_arena_pack(copies, frame_count * microbatches, plan->turn_count + 1,
                               tracer->pool, bytes);
}

static bool pack(Tracer *tracer) {
    MemoryMap *map = tracer->map;
    const sg_plan *plan = tracer->plan;
    int room = plan->turn_count ? tracer->count : 0;
    SavedFrame *frames = TAKE(tracer->pool, SavedFrame, room),
               **frame_of = TAKE(tracer->pool, SavedFrame *, room);
    if (!frames || !frame_of)
        return false;
    int frame_count = map->frame_count = room ? form_frames(tracer, frames, frame_of) : 0;
    map->all_frames = frames;
    for (int i = 0; frame_count && i < buffer_count(plan) + plan->step_count; i++) {
        const Lifetime *life = map->lives[map->owners[i]];
        map->frames[i] = life ? frame_of[life - tracer->lives] : NULL;
    }
    for (int i = 0; i < tracer->count; i++) {
        tracer->lives[i].first = tracer->lives[i].first < 0 ? 0 : tracer->lives[i].first;
        tracer->lives[i].bytes = frame_count && frame_of[i] ? 0 : tracer->lives[i].bytes;
    }
    size_t frame_bytes = 0;
    bool ok = sg_arena_pack(tracer->lives, tracer->count, plan->step_count + 1, tracer->pool,
                            &map->frames_start) &&
              (!frame_count || pack_frames(tracer, frames, frame_count, &frame_bytes));
    map->arena_bytes = size_sum(map->frames_start, frame_bytes);
    return ok;
}

bool sg_map_memory(MemoryMap *map, const sg_plan *plan, const int *coords, const size_t *sizes,
                   Pool *pool) {
    int count = buffer_count(plan) + plan->step_count;
    *map = (MemoryMap){TAKE(pool, int, count), TAKE(pool, Lifetime *, count),
                       .frames = TAKE(pool, SavedFrame *, count)};
    Tracer tracer = {map,
                     plan,
                     coords,
                     sizes,
                     pool,
                     TAKE(pool, Lifetime, count),
                     0,
                     TAKE(pool, int, plan->step_count + 1),
                     TAKE(pool, int, plan->step_count + 1),
                     .is_made_first = TAKE(pool, bool, buffer_count(plan))};
    if (!map->owners || !map->lives || !map->frames || !tracer.lives || !tracer.program_of ||
        !tracer.first_operands || !tracer.is_made_first)
        return false;
    for (int i = 0; i < count; i++)
        map->owners[i] = i;
    for (int i = 0; i < plan->overlay_count; i++)
        map->owners[plan->overlays[i].buffer] = plan->overlays[i].owner;
    for (int i = 0; i < plan->update_count; i++)
        map->owners[plan->updates[i].buffer] = plan->updates[i].state;
    for (int program = 0, step = 0; program < plan->program_count; program++)
        for (int i = 0; i < plan->programs[program].step_count; i++)
            tracer.program_of[step++] = program;
    tracer.program_of[plan->step_count] = plan->program_count;

    for (int i = 0; i < plan->step_count; i++) {
        tracer.first_operands[i + 1] =
            tracer.first_operands[i] + sg_step_operand_count(&plan->steps[i]);
        if (runs_program(plan, coords, tracer.program_of[i]))
            trace_step(&tracer, i);
    }
    for (int i = 0; i < plan->output_count; i++)
        touch(&tracer, plan->outputs[i],
              tracer.is_made_first[plan->outputs[i]] ? -1 : plan->step_count, plan->step_count);
    for (int i = 0; i < plan->stacked_count; i++)
        touch(&tracer, plan->stacked[i], -1, plan->step_count);
    return pack(&tracer);
}
