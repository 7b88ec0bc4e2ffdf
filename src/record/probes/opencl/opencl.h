/* The OpenCL headers, as every part of the probe wants them, and the agent. */
#pragma once

#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include "base/macros.h"
#include "record/agent/probe.h"

#include <CL/cl_icd.h>

extern const struct agent_api *agent;
