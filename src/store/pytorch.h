/* What the native stacks of PyTorch show: its operators, and its backward pass. */
#pragma once

#include "store/recording.h"

#define OPERATOR_PREFIX "aten::"

/* Whether this is the symbol through which the dispatcher enters an operator. */
bool pytorch_is_operator(const char *symbol);

/* The operator of that symbol, or of one that passes the call on, such as "aten::add" for
 * at::_ops::add_Tensor::call; or NULL. The caller frees it. */
char *pytorch_operator_name(const char *symbol);

/* Moves the work of a backward pass under the operator whose stack is `forward`, with a
 * FRAME_FORWARD between them. Returns `backward` as it is if that is outside the autograd engine.
 */
uint32_t pytorch_join_passes(struct recording *recording, uint32_t forward, uint32_t backward);
