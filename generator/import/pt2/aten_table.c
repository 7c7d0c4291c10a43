// The ops whose name, arguments or use of memory need saying. Any other ATen op is the library's op
// of the same name, less any `fft_` or `special_` in front.
#include "import/pt2/aten.h"

#include "base/words.h"

#include <string.h>

#define RESHAPE "reshape({self}, {$shape})"
#define CAST "to({self}, {$dtype})"
#define FILLED(value) "full({$shape}, " value ", dtype={$dtype})"
#define ZEROS "zeros({$shape}, dtype={$dtype})"
#define ONES "ones({$shape}, dtype={$dtype})"
#define LAYER_NORM                                                                                 \
    "layer_norm({input}, {normalized_shape}, {weight=None}, {bias=None}, {eps=1e-05})"
#define BATCH_NORM(statistics, training)                                                           \
    "batch_norm({input}, " statistics ", {weight}, {bias}, " training ", {momentum}, {eps})"
#define WEIGHT_NORM "mul({v}, div({g}, sqrt(sum_to_size(square({v}), size({g})))))"
#define RUNNING "{running_mean}, {running_var}"
#define INTERPOLATE(mode, rest)                                                                    \
    "interpolate({input}, {output_size}, {scale_factors}, \"" mode "\"" rest ")"
#define RESIZE(mode, rest) "interpolate({self}, {output_size}, None, \"" mode "\"" rest ")"
#define MAX_POOL(n)                                                                                \
    "max_pool" n                                                                                   \
    "d({self}, {kernel_size}, {stride=None}, {padding=0}, {dilation=1}, {ceil_mode=false}, true)"
#define ADAPTIVE_MAX_POOL(n) "adaptive_max_pool" n "d({self}, {output_size}, true)"
#define BAG                                                                                        \
    "embedding_bag({indices}, {weight}, {offsets}, "                                               \
    "scale_grad_by_freq={scale_grad_by_freq=false}, "                                              \
    "mode={mode=\"sum\"}, per_sample_weights={per_sample_weights=None}, "                          \
    "include_last_offset={include_last_offset=false}, padding_idx={padding_idx=None})"
#define UNPOOL(n) "max_unpool" n "d({self}, {indices}, output_size={output_size})"
#define REDUCTION "reduction={reduction=\"mean\"}"
#define IGNORING REDUCTION ", ignore_index={ignore_index=-100}"
#define CORNERS ", {align_corners}"

enum { IDLE_VIEW = ATEN_VIEW | ATEN_IDLE };

static const AtenRow table[] = {
    // Nothing but a new name, or a copy.
    {.op = "alias", "{self}", ATEN_VIEW},
    {.op = "contiguous", "{self}", ATEN_VIEW},
    {.op = "lift_fresh", "{self}", ATEN_VIEW},
    {.op = "requires_grad", "{self}", ATEN_VIEW},
    {.op = "resolve_conj", "{self}", ATEN_VIEW},
    {.op = "resolve_neg", "{self}", ATEN_VIEW},
    {.op = "positive", "{self}", ATEN_VIEW},
    {.op = "clone", "{self}"},
    {.op = "dropout", "{self}", ATEN_VIEW, "train"},
    {.op = "alpha_dropout", "{self}", ATEN_VIEW, "train"},
    {.op = "feature_dropout", "{self}", ATEN_VIEW, "train"},
    {.op = "feature_alpha_dropout", "{self}", ATEN_VIEW, "train"},
    {.op = "native_dropout", "dropout({input}, {p}, {train})", ATEN_FIRST_ONLY},

    // Views and casts.
    {.op = "detach", NULL, ATEN_VIEW},
    {.op = "to", CAST, IDLE_VIEW},
    {.op = "type_as", CAST, IDLE_VIEW},
    {.op = "_to_copy", CAST, ATEN_IDLE},
    {.op = "view", RESHAPE, IDLE_VIEW},
    {.op = "view.dtype", "view_dtype", IDLE_VIEW},
    {.op = "view_as", RESHAPE, IDLE_VIEW},
    {.op = "reshape", RESHAPE, IDLE_VIEW},
    {.op = "reshape_as", RESHAPE, IDLE_VIEW},
    {.op = "_unsafe_view", RESHAPE, IDLE_VIEW},
    {.op = "ravel", RESHAPE, IDLE_VIEW},
    {.op = "expand", "expand({self}, {$shape})", IDLE_VIEW},
    {.op = "expand_as", "expand({self}, {$shape})", IDLE_VIEW},
    {.op = "broadcast_to", "expand({self}, {$shape})", IDLE_VIEW},
    {.op = "slice", "slice({self}, {dim=0}, {start=None}, {end=None}, {step=1})", IDLE_VIEW},
    {.op = "flatten", NULL, IDLE_VIEW},
    {.op = "squeeze", NULL, IDLE_VIEW},
    {.op = "narrow", NULL, IDLE_VIEW},
    {.op = "repeat", NULL, ATEN_IDLE},
    {.op = "unflatten", NULL, ATEN_VIEW},
    {.op = "unsqueeze", NULL, ATEN_VIEW},
    {.op = "select", NULL, ATEN_VIEW},
    {.op = "transpose", NULL, ATEN_VIEW},
    {.op = "swapaxes", "transpose", ATEN_VIEW},
    {.op = "swapdims", "transpose", ATEN_VIEW},
    {.op = "mT", "transpose({self}, -2, -1)", ATEN_VIEW},
    {.op = "mH", "conj(transpose({self}, -2, -1))", ATEN_VIEW},
    {.op = "adjoint", "conj(transpose({self}, -2, -1))", ATEN_VIEW},
    {.op = "matrix_H", "conj(t({self}))", ATEN_VIEW},
    {.op = "conj", NULL, ATEN_VIEW},
    {.op = "_conj", "conj", ATEN_VIEW},
    {.op = "real", NULL, IDLE_VIEW},
    {.op = "imag", NULL, ATEN_VIEW},
    {.op = "view_as_real", NULL, ATEN_VIEW},
    {.op = "view_as_complex", NULL, ATEN_VIEW},
    {.op = "t", NULL, ATEN_VIEW},
    {.op = "numpy_T", "t", ATEN_VIEW},
    {.op = "permute", NULL, ATEN_VIEW},
    {.op = "movedim", NULL, ATEN_VIEW},
    {.op = "moveaxis", "movedim", ATEN_VIEW},
    {.op = "split", NULL, ATEN_VIEW},
    {.op = "split_with_sizes", "split", ATEN_VIEW},
    {.op = "tensor_split", NULL, ATEN_VIEW},
    {.op = "hsplit", NULL, ATEN_VIEW},
    {.op = "vsplit", NULL, ATEN_VIEW},
    {.op = "dsplit", NULL, ATEN_VIEW},
    {.op = "chunk", NULL, ATEN_VIEW},
    {.op = "unsafe_chunk", "chunk", ATEN_VIEW},
    {.op = "unsafe_split", "split", ATEN_VIEW},
    {.op = "unbind", NULL, ATEN_VIEW},
    {.op = "unfold", "unfold_copy", ATEN_VIEW},
    {.op = "diagonal", NULL, ATEN_VIEW},
    {.op = "linalg_diagonal", "diagonal({self}, {offset=0}, {dim1=-2}, {dim2=-1})", ATEN_VIEW},
    {.op = "as_strided", NULL, ATEN_VIEW},
    {.op = "atleast_1d", NULL, IDLE_VIEW},
    {.op = "atleast_2d", NULL, IDLE_VIEW},
    {.op = "atleast_3d", NULL, IDLE_VIEW},
    {.op = "slice_scatter",
     "slice_scatter({self}, {src}, {dim=0}, {start=None}, {end=None}, {step=1})"},

    // New tensors. None of them waits for the tensor that it is shaped like.
    {.op = "arange", NULL, ATEN_TYPED},
    {.op = "linspace", NULL, ATEN_TYPED},
    {.op = "logspace", NULL, ATEN_TYPED},
    {.op = "eye", NULL, ATEN_TYPED},
    {.op = "fft_fftfreq", NULL, ATEN_TYPED},
    {.op = "fft_rfftfreq", NULL, ATEN_TYPED},
    {.op = "hann_window", NULL, ATEN_TYPED},
    {.op = "hamming_window", NULL, ATEN_TYPED},
    {.op = "complex.Scalar", NULL, ATEN_TYPED},
    {.op = "rand", NULL, ATEN_TYPED},
    {.op = "randn", NULL, ATEN_TYPED},
    {.op = "rand_like", "rand({$shape}, dtype={$dtype})"},
    {.op = "randn_like", "randn({$shape}, dtype={$dtype})"},
    {.op = "randint_like", "randint({low=0}, {high}, {$shape}, dtype={$dtype})"},
    {.op = "bernoulli.p", "bernoulli(" FILLED("{p}") ")"},
    {.op = "bernoulli.float", "bernoulli(" FILLED("{p=0.5}") ")"},
    {.op = "empty", ZEROS},
    {.op = "empty_like", ZEROS},
    {.op = "empty_permuted", ZEROS},
    {.op = "empty_strided", ZEROS},
    {.op = "new_empty", ZEROS},
    {.op = "zero", ZEROS},
    {.op = "zeros", ZEROS},
    {.op = "zeros_like", ZEROS},
    {.op = "new_zeros", ZEROS},
    {.op = "ones", ONES},
    {.op = "ones_like", ONES},
    {.op = "new_ones", ONES},
    {.op = "full", FILLED("{fill_value}")},
    {.op = "full_like", FILLED("{fill_value}")},
    {.op = "new_full", FILLED("{fill_value}")},
    {.op = "scalar_tensor", FILLED("{s}")},
    {.op = "fill.Scalar", FILLED("{value}")},

    // Other names.
    {.op = "__and__", "bitwise_and"},
    {.op = "__or__", "bitwise_or"},
    {.op = "__xor__", "bitwise_xor"},
    {.op = "__lshift__", "bitwise_left_shift"},
    {.op = "__rshift__", "bitwise_right_shift"},
    {.op = "min.other", "minimum"},
    {.op = "max.other", "maximum"},
    {.op = "linalg_vector_norm",
     "norm({self}, {ord=2}, {dim=None}, {keepdim=false}, dtype={dtype=None})"},
    {.op = "linalg_cross", "cross({self}, {other}, {dim=-1})"},
    {.op = "linalg_matmul", "matmul"},
    {.op = "linalg_matrix_norm", "matrix_norm"},
    {.op = "linalg_multi_dot", "multi_dot"},
    {.op = "linalg_vecdot", "vecdot"},
    {.op = "constant_pad_nd", "pad({self}, {pad}, \"constant\", {value=0})"},
    {.op = "_softmax", "softmax({self}, {dim})", 0, "half_to_float"},
    {.op = "_log_softmax", "log_softmax({self}, {dim})", 0, "half_to_float"},
    {.op = "log_sigmoid", "logsigmoid"},
    {.op = "transformers.grouped_mm_fallback", "grouped_mm"},
    {.op = "_unsafe_index", "index"},
    {.op = "max_pool1d_with_indices", "max_pool1d", ATEN_FIRST_ONLY, .all = MAX_POOL("1")},
    {.op = "max_pool2d_with_indices", "max_pool2d", ATEN_FIRST_ONLY, .all = MAX_POOL("2")},
    {.op = "max_pool3d_with_indices", "max_pool3d", ATEN_FIRST_ONLY, .all = MAX_POOL("3")},
    {.op = "adaptive_max_pool1d", NULL, ATEN_FIRST_ONLY, .all = ADAPTIVE_MAX_POOL("1")},
    {.op = "adaptive_max_pool2d", NULL, ATEN_FIRST_ONLY, .all = ADAPTIVE_MAX_POOL("2")},
    {.op = "adaptive_max_pool3d", NULL, ATEN_FIRST_ONLY, .all = ADAPTIVE_MAX_POOL("3")},
    {.op = "_adaptive_avg_pool3d", "adaptive_avg_pool3d"},
    {.op = "grid_sampler", "grid_sample"},
    {.op = "grid_sampler_2d", "grid_sample"},
    {.op = "grid_sampler_3d", "grid_sample"},
    {.op = "_adaptive_avg_pool2d", "adaptive_avg_pool2d"},

    // Other arguments.
    {.op = "add.Scalar", NULL, ATEN_BY_NAME},
    {.op = "sub.Scalar", NULL, ATEN_BY_NAME},
    {.op = "subtract.Scalar", NULL, ATEN_BY_NAME},
    {.op = "rsub.Scalar", NULL, ATEN_BY_NAME},
    {.op = "embedding",
     "embedding({indices}, {weight}, {padding_idx=None}, "
     "scale_grad_by_freq={scale_grad_by_freq=false})"},
    {.op = "embedding_bag", BAG, ATEN_FIRST_ONLY},
    {.op = "_embedding_bag", BAG, ATEN_FIRST_ONLY},
    {.op = "_embedding_bag_forward_only", BAG, ATEN_FIRST_ONLY},
    {.op = "max_unpool2d", UNPOOL("2")},
    {.op = "max_unpool3d", UNPOOL("3")},
    {.op = "repeat_interleave.Tensor",
     "repeat_interleave(arange(size({repeats}, 0), dtype={$dtype}), {repeats}, "
     "output_size={output_size=None})"},
    {.op = "elu", "elu({self}, {alpha=1})"},
    {.op = "softmax", "softmax({self}, {dim}, dtype={dtype=None})"},
    {.op = "log_softmax", "log_softmax({self}, {dim}, dtype={dtype=None})"},
    {.op = "cross_entropy_loss",
     "cross_entropy({self}, {target}, {weight=None}, " IGNORING
     ", label_smoothing={label_smoothing=0.0})"},
    {.op = "nll_loss_nd", "nll_loss({self}, {target}, {weight=None}, " IGNORING ")"},
    {.op = "nll_loss", "nll_loss({self}, {target}, {weight=None}, " IGNORING ")"},
    {.op = "mse_loss", "mse_loss({self}, {target}, " REDUCTION ")"},
    {.op = "l1_loss", "l1_loss({self}, {target}, " REDUCTION ")"},
    {.op = "smooth_l1_loss", "smooth_l1_loss({self}, {target}, " REDUCTION ", beta={beta=1.0})"},
    {.op = "huber_loss", "huber_loss({self}, {target}, " REDUCTION ", delta={delta=1.0})"},
    {.op = "kl_div", "kl_div({self}, {target}, " REDUCTION ", log_target={log_target=false})"},
    {.op = "binary_cross_entropy",
     "binary_cross_entropy({self}, {target}, {weight=None}, " REDUCTION ")"},
    {.op = "binary_cross_entropy_with_logits",
     "binary_cross_entropy_with_logits({self}, {target}, {weight=None}, " REDUCTION
     ", pos_weight={pos_weight=None})"},
    {.op = "soft_margin_loss", NULL, ATEN_BY_NAME},
    {.op = "hinge_embedding_loss", NULL, ATEN_BY_NAME},
    {.op = "margin_ranking_loss", NULL, ATEN_BY_NAME},
    {.op = "cosine_embedding_loss", NULL, ATEN_BY_NAME},
    {.op = "triplet_margin_loss", NULL, ATEN_BY_NAME},
    {.op = "multi_margin_loss", NULL, ATEN_BY_NAME},
    {.op = "multilabel_margin_loss", NULL, ATEN_BY_NAME},
    {.op = "poisson_nll_loss", NULL, ATEN_BY_NAME},
    {.op = "cdist", "cdist({x1}, {x2}, {p=2})"},
    {.op = "_cdist_forward", "cdist({x1}, {x2}, {p})"},
    {.op = "_softmax_backward_data",
     "to(softmax_backward({self}, {output}, {dim}), {input_dtype})"},
    {.op = "native_dropout_backward", "mul(mul({self}, {mask}), {scale})"},
    {.op = "stft.",
     "stft({self}, {n_fft}, {hop_length=None}, {win_length=None}, {window=None}, false, "
     "normalized={normalized=false}, onesided={onesided=None}, "
     "return_complex={return_complex=None})"},
    {.op = "var.", "var({self}, unbiased={unbiased=true})"},
    {.op = "std.", "std({self}, unbiased={unbiased=true})"},
    {.op = "var_mean.", "var_mean({self}, unbiased={unbiased=true})"},
    {.op = "std_mean.", "std_mean({self}, unbiased={unbiased=true})"},
    {.op = "_weight_norm", WEIGHT_NORM},
    {.op = "_weight_norm_interface", WEIGHT_NORM, ATEN_FIRST_ONLY},
    {.op = "layer_norm", LAYER_NORM},
    {.op = "native_layer_norm", LAYER_NORM, ATEN_FIRST_ONLY},
    {.op = "group_norm",
     "group_norm({input}, {num_groups}, {weight=None}, {bias=None}, {eps=1e-05})"},
    {.op = "native_group_norm",
     "group_norm({input}, {group}, {weight}, {bias}, {eps})",
     ATEN_FIRST_ONLY},
    {.op = "instance_norm",
     "instance_norm({input}, " RUNNING ", {weight}, {bias}, {use_input_stats}, {momentum}, {eps})"},
    {.op = "batch_norm", BATCH_NORM(RUNNING, "{training}")},
    {.op = "_native_batch_norm_legit_no_training", BATCH_NORM(RUNNING, "false"), ATEN_FIRST_ONLY},
    {.op = "_batch_norm_no_update", BATCH_NORM(RUNNING, "false"), ATEN_FIRST_ONLY},
    {.op = "_batch_norm_with_update", BATCH_NORM(RUNNING, "true"), ATEN_FIRST_ONLY},
    {.op = "_batch_norm_with_update_functional", BATCH_NORM(RUNNING, "true"), ATEN_FIRST_ONLY},
    {.op = "native_batch_norm",
     BATCH_NORM(RUNNING, "{training}"),
     ATEN_FIRST_ONLY,
     .all = "native_batch_norm"},
    {.op = "_native_batch_norm_legit",
     BATCH_NORM(RUNNING, "{training}"),
     ATEN_FIRST_ONLY,
     .all = "native_batch_norm"},
    {.op = "_native_batch_norm_legit_functional",
     BATCH_NORM(RUNNING, "{training}"),
     ATEN_FIRST_ONLY},
    {.op = "_native_batch_norm_legit.no_stats",
     BATCH_NORM("None, None", "{training}"),
     ATEN_FIRST_ONLY,
     .all =
         "native_batch_norm({input}, {weight}, {bias}, None, None, {training}, {momentum}, {eps})"},
    {.op = "upsample_nearest1d.vec", INTERPOLATE("nearest", "")},
    {.op = "upsample_nearest2d.vec", INTERPOLATE("nearest", "")},
    {.op = "upsample_nearest3d.vec", INTERPOLATE("nearest", "")},
    {.op = "upsample_linear1d.vec", INTERPOLATE("linear", CORNERS)},
    {.op = "upsample_bilinear2d.vec", INTERPOLATE("bilinear", CORNERS)},
    {.op = "upsample_bicubic2d.vec", INTERPOLATE("bicubic", CORNERS)},
    {.op = "upsample_trilinear3d.vec", INTERPOLATE("trilinear", CORNERS)},
    {.op = "_upsample_nearest_exact1d.vec", INTERPOLATE("nearest-exact", "")},
    {.op = "_upsample_nearest_exact2d.vec", INTERPOLATE("nearest-exact", "")},
    {.op = "_upsample_nearest_exact3d.vec", INTERPOLATE("nearest-exact", "")},
    {.op = "_upsample_bilinear2d_aa.vec", INTERPOLATE("bilinear", CORNERS ", antialias=true")},
    {.op = "_upsample_bicubic2d_aa.vec", INTERPOLATE("bicubic", CORNERS ", antialias=true")},
    {.op = "upsample_nearest2d", RESIZE("nearest", "")},
    {.op = "upsample_bilinear2d", RESIZE("bilinear", CORNERS)},
    {.op = "_upsample_bilinear2d_aa", RESIZE("bilinear", CORNERS ", antialias=true")},
};

// The only arguments that a call may leave out, each with the reason why that is harmless. Any
// other that its row has no place for makes the op unknown.
static const struct {
    const char *ops; // NULL: any
    const char *args;
} harmless[] = {
    // Where a result is stored, and whose kernel computes it, is not a plan's business.
    {NULL, "device layout pin_memory memory_format non_blocking cudnn_enable cudnn_enabled"},
    // The call has the result's shape and type, which is all that these decide.
    {"to _to_copy type_as", "dtype other"},
    {"view view_as reshape reshape_as _unsafe_view expand expand_as broadcast_to",
     "size shape other"},
    {"arange linspace logspace eye rand randn scalar_tensor fft_fftfreq fft_rfftfreq hann_window "
     "hamming_window",
     "dtype"},
    {"empty empty_like empty_permuted empty_strided new_empty zero zeros zeros_like new_zeros ones "
     "ones_like new_ones full full_like new_full fill rand_like randn_like randint_like bernoulli",
     "self size dtype"},
    // The operands' shapes say the same.
    {"native_group_norm", "N C HxW"},
    {"_weight_norm _weight_norm_interface", "dim"},
    {"max_unpool3d", "stride padding"},
    // No element of an empty tensor is defined, wherever it lies.
    {"empty_permuted empty_strided", "physical_layout stride"},
    // The rows hold only where `train` and `half_to_float` are false.
    {"dropout alpha_dropout feature_dropout feature_alpha_dropout", "p train"},
    {"_softmax _log_softmax", "half_to_float"},
    // Random numbers come from the plan's seed.
    {"rand_like randn_like randint_like bernoulli", "generator"},
    // It only picks the algorithm.
    {"cdist _cdist_forward", "compute_mode"},
    // A sparse gradient has the values of the dense one.
    {"embedding embedding_bag _embedding_bag _embedding_bag_forward_only", "sparse"},
    // `backward` says what gets a gradient.
    {"requires_grad", "requires_grad"},
    // It only marks a broadcast that the model did not ask for by name.
    {"expand", "implicit"},
    // It matters only to writes in place, which `functionalize.c` follows.
    {"to", "copy"},
};

bool aten_can_drop(const char *op, const char *arg) {
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if ((op || !harmless[i].ops) && has_word(harmless[i].args, ' ', arg) &&
            (!harmless[i].ops || has_word(harmless[i].ops, ' ', op)))
            return true;
    return false;
}

const AtenRow *aten_row(Decoder *decoder, const ImportStatement *node) {
    static const AtenRow plain = {0};
    Map *rows = &decoder->rows;
    for (size_t i = rows->count; i < COUNT_OF(table); i++)
        *map_name_slot(decoder->arena, rows, table[i].op) = (void *)&table[i];
    bool is_aten = strcmp(node->domain, "aten") == 0;
    Text *key = &decoder->key;
    key->count = 0;
    text_add(key, is_aten ? node->op : node->domain);
    text_char(key, '.');
    text_add(key, is_aten ? node->overload : node->op);
    const AtenRow *row = map_find(rows, key->at, key->count);
    if (!is_aten)
        return row;
    row = row ? row : map_find_name(rows, node->op);
    return row && !(row->unless && arg_is(node_arg(node, row->unless), true)) ? row : &plain;
}
