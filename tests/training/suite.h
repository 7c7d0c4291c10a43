// Whole training steps and checkpoints, on four ranks of any transport.
#pragma once

#include "suite/suite.h"

enum { RANKS = 4 };

// All ranks call each together, with the path of a checkpoint that they may write. It returns how
// many checks failed on this rank, after printing them.
typedef int Check(const sg_transport *transport, const char *path);

// Tensors in random layouts are saved whole, and come back in others.
int check_shards(const sg_transport *transport, const char *path);

// The same in memory that the host cannot touch. The transport's own must be the host's.
int check_shards_on_a_device(const sg_transport *transport, const char *path);

// Both ways of running a step follow the unsharded run, and each other exactly.
int check_steps(const sg_transport *transport, const char *path);

// A rank that fails within a micro-batch fails all, which then resume as if it had not.
int check_failed_steps(const sg_transport *transport, const char *path);

// So does a rank that fails in any pass of a pipeline.
int check_failed_passes(const sg_transport *transport, const char *path);

// Rows go to their experts and back under any load. An overflow or a fault is an error on all
// ranks.
int check_experts(const sg_transport *transport, const char *path);

// Each call to the file system fails in turn, on each rank.
int check_file_errors(const sg_transport *transport, const char *path);

// Ranks that disagree about a save, or have left, get an error.
int check_disagreement(const sg_transport *transport, const char *path);

// One rank's transport fails at its call number `call` of a save, if there are so many.
int check_broken_save(const sg_transport *transport, const char *path, int call, bool *has_broken);

// Saves twice, and kills the process at the second save's call number `call` to the file system.
int save_until_killed(const sg_transport *transport, const char *path, int culprit, int call);

// 1 or 2 if the file holds the first or the second of those saves, whole; otherwise 0.
int saved_version(const char *path);

// Each main file has this. It runs a check on a new transport, and is not 0 if that failed.
int on_ranks(Check *check, const char *path);

// For the arguments `PATH`, all checks; for `PATH RANK CALL`, save_until_killed(); and for
// `PATH version`, saved_version(). A transport that tells its peers of its errors gets more checks.
int run_suite(int argc, char **argv, bool tells_peers);
