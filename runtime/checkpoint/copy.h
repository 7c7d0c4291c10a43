// Copies a rank's shard out of the mapped files.
#pragma once

#include "match.h"

// The match has been checked, so nothing here fails. The shard may be of a wider type than the
// plan's.
void sg_copy_match(sg_matcher *matcher, const sg_match *match, const sg_operand *shard);

// The pages that were touched would otherwise count toward the process until the file is closed.
void sg_release_pages(const sg_checkpoint *checkpoint, const sg_stored *stored);
