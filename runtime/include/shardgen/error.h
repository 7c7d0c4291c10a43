// How the runtime reports errors. It never prints, exits or aborts.
#ifndef SHARDGEN_ERROR_H
#define SHARDGEN_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sg_status {
    SG_OK,
    SG_ERROR_USAGE,     // an argument out of range, or a call at the wrong time
    SG_ERROR_BUFFER,    // a buffer is missing, misaligned or too short
    SG_ERROR_MISMATCH,  // ranks differ in their plans, options or sizes, or are too few or many
    SG_ERROR_SKIPPED,   // model code left out a move or an op
    SG_ERROR_KERNEL,    // a kernel is missing, lacks an adjustment, or failed
    SG_ERROR_PEER,      // another rank had an error
    SG_ERROR_TRANSPORT, // communication or the device failed
    SG_ERROR_MEMORY,
    SG_ERROR_FILE,     // a file cannot be read or written, or a checkpoint does not match the plan
    SG_ERROR_PLAN,     // the planner refused a plan, or a define
    SG_ERROR_CAPACITY, // a rank's experts got more rows than `expert_capacity` leaves room for
} sg_status;

typedef struct sg_error {
    sg_status status;
    char message[508];
} sg_error;

// Fills `error`, unless it is NULL, and returns `status`.
#ifdef __GNUC__
__attribute__((format(printf, 3, 4)))
#endif
sg_status
sg_error_set(sg_error *error, sg_status status, const char *format, ...);

#ifdef __cplusplus
}
#endif
#endif
