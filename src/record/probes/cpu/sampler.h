/* Samples each thread's stack as it uses CPU time. */
#pragma once

void sampler_start(char **environment);
