/* The probes, and the parts of probes, that are linked into the agent itself. */
#include "agent/agent.h"
#include "agent/runtimes.h"
#include "probes/cpp_tests/cpp_tests.h"
#include "probes/cpu/sampler.h"
#include "probes/cuda/watch.h"
#include "probes/heap/heap.h"
#include "probes/java/watch.h"
#include "probes/opencl/watch.h"
#include "probes/python/pytest.h"
#include "probes/python/python.h"

const struct test_framework *const test_frameworks[TEST_FRAMEWORKS] = {
    &gtest_framework, &catch2_framework, &unittest_framework};

void agent_start_builtin_probes(char **environment)
{
    sampler_start(environment);
    opencl_watch_start(environment);
    java_watch_start(environment);
    test_polling_start();
    python_start(environment);
    pytest_start();
    heap_start(environment);
}

void runtimes_watch_module(struct module *module)
{
    python_watch_module(module);
}

void *runtimes_watch_lookup(void *library, const char *name, const void *caller)
{
    opencl_watch_lookup(library, name, caller);
    void *substitute = cuda_watch_lookup(library, name, caller);
    return substitute ? substitute : java_watch_lookup(library, name);
}
