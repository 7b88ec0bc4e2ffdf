/* A program in which CUDA never starts cannot say why. The launcher notes what it can see. */
#pragma once

/* If the program has CUDA code or links its libraries, returns the likely reason for its having no
 * CUDA events. Otherwise NULL. Call it after agent_environment_direct(). */
const char *cuda_preflight(const char *program);
