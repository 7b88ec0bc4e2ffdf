#include "store/pytorch.h"

#include "base/text.h"

#include <ctype.h>

/* The starts of mangled names: of namespace at::_ops, and of Engine::evaluate_function(). */
#define OPERATORS "_ZN2at4_ops"
#define EVALUATE "_ZN5torch8autograd6Engine17evaluate_function"

/* Returns the length of the class in at::_ops that has this symbol, and where it starts; or 0. */
static size_t find_class(const char *symbol, const char **start)
{
    char *end;
    size_t size =
        text_starts_with(symbol, OPERATORS) ? strtoul(symbol + strlen(OPERATORS), &end, 10) : 0;
    if (!size || size > strlen(end))
        return 0;
    *start = end;
    return size;
}

bool pytorch_is_operator(const char *symbol)
{
    const char *start;
    size_t size = find_class(symbol, &start);
    return size && text_starts_with(start + size, "4callE");
}

/* Whether `words`, which are separated by spaces and have one at each end, include `word`. */
static bool is_among(const char *word, const char *words)
{
    AUTO_FREE char *spaced = alloc_printf(" %s ", word);
    return strstr(words, spaced);
}

/* A class is named after its operator and its overload, with an underscore between them. Most
 * overloads start with a capital. These are the usual others. */
static void drop_overload(char *name)
{
    static const char overloads[] =
        " out grad_input input output output_mask int float intlist dim dims dim_max dim_min "
        "dimname "
        "names with_names using_names using_ints vec source src value values dtype dtype_layout "
        "device generator correction self other scalar n_scalar x_scalar memory_format stable "
        "periodic low start step from to tensor_lr array tensors out_mode decimals no_stats "
        "sections "
        "ord_str padding_idx unary ";
    static const char whole_names[] =
        " _add_batch_dim _remove_batch_dim _assert_scalar _copy_from _nested_get_values "
        "_resize_output affine_grid_generator cudnn_affine_grid_generator broadcast_tensors "
        "broadcast_to dense_dim sparse_dim flatten_dense_tensors unflatten_dense_tensors "
        "get_device "
        "is_set_to norm_except_dim take_along_dim unique_dim mkldnn_linear_backward_input ";
    static const char *const one_word_longer[] = {
        "bernoulli_p", "conv1d_padding",    "conv2d_padding",       "conv3d_padding",
        "gru_data",    "lstm_data",         "rnn_relu_data",        "rnn_tanh_data",
        "split_sizes", "meshgrid_indexing", "tensor_split_indices", "stft_center"};
    char *end = name + 1;
    while (*end && !(*end == '_' && isupper((unsigned char)end[1]) && end[2]))
        end++;
    *end = '\0';
    for (char *at = name + 1; *at && !is_among(name, whole_names); at++) {
        if (*at == '_' && is_among(at + 1, overloads)) {
            *at = '\0';
            at = name;
        }
    }
    for (size_t i = 0; i < COUNT_OF(one_word_longer); i++)
        if (text_equals(name, one_word_longer[i]))
            *strrchr(name, '_') = '\0';
}

char *pytorch_operator_name(const char *symbol)
{
    const char *start;
    size_t size = find_class(symbol, &start);
    if (!size)
        return NULL;
    char *name = alloc_printf(OPERATOR_PREFIX "%.*s", (int)size, start);
    drop_overload(name + strlen(OPERATOR_PREFIX));
    return name;
}

/* Drops the frames in which the operator makes its node. A custom function has no operator, so its
 * stack ends at its line of Python. */
static uint32_t up_to_operator(struct recording *recording, uint32_t whole)
{
    for (uint32_t stack = whole; stack; stack = recording->stacks.items[stack].callers)
        if (recording_leaf(recording, stack)->kind == FRAME_PYTHON ||
            pytorch_is_operator(recording_leaf_symbol(recording, stack)))
            return stack;
    return whole;
}

uint32_t pytorch_join_passes(struct recording *recording, uint32_t forward, uint32_t backward)
{
    VECTOR(uint32_t) places = {0};
    uint32_t stack = backward;
    for (; stack && !text_starts_with(recording_leaf_symbol(recording, stack), EVALUATE);
         stack = recording->stacks.items[stack].callers)
        *VECTOR_ADD(&places) = recording->stacks.items[stack].place;
    if (stack) {
        backward = recording_add_stack(recording, up_to_operator(recording, forward),
                                       recording_add_place(recording, FRAME_FORWARD, 0, 0));
        while (places.count)
            backward = recording_add_stack(recording, backward, places.items[--places.count]);
    }
    VECTOR_FREE(&places);
    return backward;
}
