// Reductions on a GPU, with the arithmetic of the host's.
#include "cuda_kernels.h"
#include "element.h"

#include <type_traits>

namespace {

template <sg_dtype> struct Element;

#define DEFINE_ELEMENT(dtype, StoredType, WideType, widened, narrowed)                             \
    template <> struct Element<dtype> {                                                            \
        using Stored = StoredType;                                                                 \
        using Wide = WideType;                                                                     \
        __device__ static Wide widen(Stored x) {                                                   \
            return widened;                                                                        \
        }                                                                                          \
        __device__ static Stored narrow(Wide x) {                                                  \
            return narrowed;                                                                       \
        }                                                                                          \
    };
EACH_DTYPE(DEFINE_ELEMENT)

template <class T, int width> struct alignas(sizeof(T) * width) Lanes { T at[width]; };

template <class Wide> using RingOf = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;

template <class E, int width>
__device__ void combine(typename E::Wide (&totals)[width], Lanes<typename E::Stored, width> terms,
                        sg_reduction reduction) {
    using Ring = RingOf<typename E::Wide>;
#define COMBINE_LANES(name, expression)                                                            \
    if (reduction == (name))                                                                       \
        for (int lane = 0; lane < width; lane++) {                                                 \
            typename E::Wide a = totals[lane], b = E::widen(terms.at[lane]);                       \
            totals[lane] = (expression);                                                           \
        }
    EACH_REDUCTION(COMBINE_LANES)
}

template <class E, int width> __global__ void reduce_elements(const sg_fold fold) {
    using Wide = typename E::Wide;
    using Vector = Lanes<typename E::Stored, width>;
    int64_t count = fold.count / width;
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
        const Vector *other = (const Vector *)fold.others + i;
        Vector own = ((const Vector *)fold.own)[i], first = fold.own_index ? *other : own;
        Wide totals[width];
        for (int lane = 0; lane < width; lane++)
            totals[lane] = E::widen(first.at[lane]);
#pragma unroll 1
        for (int term = 1; term < fold.term_count; term++)
            combine<E, width>(
                totals,
                term == fold.own_index ? own : other[(term - (term > fold.own_index)) * count],
                fold.reduction);
        for (int lane = 0; fold.multiplier != fold.divisor && lane < width; lane++)
            totals[lane] = (Wide)((RingOf<Wide>)totals[lane] * fold.multiplier) / fold.divisor;
        for (int lane = 0; lane < width; lane++)
            own.at[lane] = E::narrow(totals[lane]);
        ((Vector *)fold.target)[i] = own;
    }
}

// The types that models reduce in bulk go 16 bytes at a time.
template <sg_dtype dtype> cudaError_t reduce_as(const sg_fold &fold, cudaStream_t stream) {
    using E = Element<dtype>;
    constexpr size_t size = sizeof(typename E::Stored);
    constexpr int width = dtype == SG_F32 || dtype == SG_F16 || dtype == SG_BF16 ? 16 / size : 1;
    uint64_t bits = (uintptr_t)fold.target | (uintptr_t)fold.own | (uintptr_t)fold.others;
    if ((bits | fold.count * size) % 16)
        return launch(reduce_elements<E, 1>, blocks_for(fold.count), fold, stream);
    return launch(reduce_elements<E, width>, blocks_for(fold.count / width), fold, stream);
}

} // namespace

cudaError_t sg_cuda_reduce(const sg_fold *fold, cudaStream_t stream) {
#define REDUCE_AS(name, ...)                                                                       \
    if (fold->dtype == (name))                                                                     \
        return reduce_as<name>(*fold, stream);
    EACH_DTYPE(REDUCE_AS)
    return cudaErrorInvalidValue;
}
