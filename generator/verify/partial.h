// Takes values apart into partial ones, and puts them together again.
#pragma once

#include "shardgen/kernel.h"

// Fills a shard from the whole. Partial values differ from rank to rank, and those of a sum have
// mixed signs and about the size `typical`, so that an op that is not linear cannot pass as one.
void shard_deal(const sg_operand *shard, const sg_operand *whole, double typical, uint64_t seed);

// Reduces a partial shard into `total`, which has the whole's shape and is f64 or i64. Give it
// every shard in mesh order.
void shard_reduce_into(const sg_operand *total, const sg_operand *shard);
