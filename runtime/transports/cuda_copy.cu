// Strided copies, in the widest words that the addresses allow, and fills.
#include "cuda_kernels.h"

namespace {

// Divides numbers below 2^31 by multiplying, which is many times quicker on a GPU.
struct Divider {
    uint32_t divisor, multiplier, shift;

    static Divider of(int64_t divisor) {
        uint32_t shift = 0;
        while ((int64_t)1 << shift < divisor)
            shift++;
        uint64_t multiplier = ((((uint64_t)1 << shift) - divisor) << 32) / divisor + 1;
        return {(uint32_t)divisor, (uint32_t)multiplier, shift};
    }

    // Leaves the quotient in `number`.
    __device__ uint32_t take_remainder(uint32_t &number) const {
        uint32_t whole = number;
        number = (__umulhi(whole, multiplier) + whole) >> shift;
        return whole - number * divisor;
    }
};

struct BoxCopy {
    sg_box box;
    uint32_t word_count;
    Divider inner[SG_BOX_LOOPS]; // the words of a run, then the count of each loop but the last
};

// Enough loads in flight to keep the memory busy.
template <class Word> constexpr int words_per_thread = sizeof(Word) >= 8 ? 4 : 8;

template <class Word, int loop_count> __global__ void copy_words(const BoxCopy copy) {
    constexpr int each = words_per_thread<Word>;
    Word words[each];
    int64_t targets[each];
    uint32_t first = blockIdx.x * THREADS * each + threadIdx.x;
#pragma unroll
    for (int i = 0; i < each; i++) {
        uint32_t rest = min(first + i * THREADS, copy.word_count - 1);
        int64_t source = targets[i] = copy.inner[0].take_remainder(rest) * sizeof(Word);
#pragma unroll
        for (int loop = 0; loop < loop_count; loop++) {
            uint32_t index =
                loop + 1 < loop_count ? copy.inner[loop + 1].take_remainder(rest) : rest;
            source += index * copy.box.loops[loop].source_stride;
            targets[i] += index * copy.box.loops[loop].target_stride;
        }
        words[i] = *(const Word *)((const char *)copy.box.source + source);
    }
#pragma unroll
    for (int i = 0; i < each; i++)
        if (first + i * THREADS < copy.word_count)
            *(Word *)((char *)copy.box.target + targets[i]) = words[i];
}

cudaError_t copy_in_halves(const sg_box &box, cudaStream_t stream) {
    sg_box half = box;
    auto outer = box.loops[box.loop_count - 1];
    if (outer.count == 1) {
        half.loop_count--;
        return sg_cuda_copy(&half, stream);
    }
    half.loops[box.loop_count - 1].count = outer.count / 2;
    cudaError_t error = sg_cuda_copy(&half, stream);
    half.loops[box.loop_count - 1].count = outer.count - outer.count / 2;
    half.source = (const char *)box.source + outer.count / 2 * outer.source_stride;
    half.target = (char *)box.target + outer.count / 2 * outer.target_stride;
    return error ? error : sg_cuda_copy(&half, stream);
}

template <class Word> cudaError_t copy_as(const sg_box &box, cudaStream_t stream) {
    int64_t run = box.run / sizeof(Word), words = run;
    for (int loop = 0; loop < box.loop_count; loop++)
        words *= box.loops[loop].count;
    if (words > INT32_MAX)
        return copy_in_halves(box, stream);
    BoxCopy copy = {box, (uint32_t)words, {Divider::of(run)}};
    for (int loop = 1; loop < SG_BOX_LOOPS; loop++)
        copy.inner[loop] = Divider::of(loop <= box.loop_count ? box.loops[loop - 1].count : 1);
    auto kernel = box.loop_count == 1   ? copy_words<Word, 1>
                  : box.loop_count == 2 ? copy_words<Word, 2>
                                        : copy_words<Word, SG_BOX_LOOPS>;
    constexpr int per_block = THREADS * words_per_thread<Word>;
    return launch(kernel, (words + per_block - 1) / per_block, copy, stream);
}

struct Fill {
    void *target;
    int64_t count;
    uint64_t bits;
};

template <class Word> __global__ void fill_words(const Fill fill) {
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < fill.count; i += gridDim.x * THREADS)
        ((Word *)fill.target)[i] = (Word)fill.bits;
}

} // namespace

cudaError_t sg_cuda_copy(const sg_box *box, cudaStream_t stream) {
    if (!box->loop_count)
        return cudaMemcpyAsync(box->target, box->source, box->run, cudaMemcpyDeviceToDevice,
                               stream);
    uint64_t bits = (uintptr_t)box->target | (uintptr_t)box->source | box->run;
    for (int loop = 0; loop < box->loop_count; loop++)
        bits |= box->loops[loop].source_stride | box->loops[loop].target_stride;
    auto copy = bits % 16 == 0  ? copy_as<uint4>
                : bits % 8 == 0 ? copy_as<uint64_t>
                : bits % 4 == 0 ? copy_as<uint32_t>
                : bits % 2 == 0 ? copy_as<uint16_t>
                                : copy_as<uint8_t>;
    return copy(*box, stream);
}

cudaError_t sg_cuda_fill(void *target, int64_t count, size_t size, uint64_t bits,
                         cudaStream_t stream) {
    if (!bits || size == 1)
        return cudaMemsetAsync(target, bits & 0xff, count * size, stream);
    auto kernel = size == 2   ? fill_words<uint16_t>
                  : size == 4 ? fill_words<uint32_t>
                              : fill_words<uint64_t>;
    return launch(kernel, blocks_for(count), Fill{target, count, bits}, stream);
}
