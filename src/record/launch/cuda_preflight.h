/* If CUDA never starts, the probe is never loaded and cannot say why. So the launcher looks. */
#pragma once

/* If the program has CUDA code or links its libraries, returns the likely reason for its having no
 * CUDA events. Otherwise NULL. Call it after agent_environment_direct(). */
const char *cuda_preflight(const char *program);
