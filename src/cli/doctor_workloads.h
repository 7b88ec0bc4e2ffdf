/* The test workloads that `doctor` records. They run in a second copy of this program. */
#pragma once

/* The hidden command that runs a workload, and the workloads' names. */
#define DOCTOR_WORKLOAD "--doctor-workload"
#define DOCTOR_SPIN "spin"
#define DOCTOR_OPENCL "opencl"

#define STATUS_NO_LOADER 3
#define STATUS_NO_DRIVER 4

/* Returns the exit status. */
int doctor_workload(const char *name);
