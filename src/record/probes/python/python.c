/* Recognises CPython by the symbols that it exports for extensions, which survive stripping. */
#include "record/probes/python/python.h"

#include "base/builder.h"
#include "base/text.h"
#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"
#include "record/agent/stacks/interpreter.h"
#include "record/agent/stacks/module_symbols.h"
#include "record/agent/stacks/providers.h"
#include "record/probes/python/frames.h"
#include "record/probes/python/pytest.h"

#define RELEASE_CANDIDATE 0xc

/* From 3.13 on, the runtime starts with this. */
struct published_offsets {
    char cookie[8];
    uint64_t version;
    uint64_t is_free_threaded;
    uint64_t runtime_size;
    uint64_t finalizing;
};

struct version {
    unsigned major;
    unsigned minor; /* 0 for any before 3.9 */
    bool is_final;  /* a release candidate or later, so its layouts are final */
};

static struct interpreter interpreter;
static const struct frame_provider provider = {&interpreter};
static char problem[128];
static bool is_unwanted;

static bool exports(const struct module *module, const char *name)
{
    return module_symbol(module, name).address;
}

static struct version version_of(const struct module *module)
{
    const unsigned long *number = (const void *)module_symbol(module, "Py_Version").address;
    if (number)
        return (struct version){*number >> 24 & 0xff, *number >> 16 & 0xff,
                                (*number >> 4 & 0xf) >= RELEASE_CANDIDATE};
    unsigned minor = exports(module, "PyGC_Enable")       ? 10
                     : exports(module, "PyFrame_GetCode") ? 9
                                                          : 0;
    return (struct version){3, minor, true};
}

static size_t tell_problem(struct agent_thread *thread, bool interrupted)
{
    static bool told;
    (void)interrupted;
    if (!__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
        journal_note(&thread->writer, NOTE_PYTHON_UNAVAILABLE, 0, problem);
    return 0;
}

static uint64_t summarise_nothing(struct agent_thread *thread)
{
    (void)thread;
    return 0;
}

/* Returns NULL on success. Otherwise returns a prefix for "Python X.Y" that says what kind of build
 * is unsupported, or "" if the version itself is. */
static const char *begin_reading(const struct module *module, struct version version)
{
    const char *runtime = (const char *)module_symbol(module, "_PyRuntime").address;
    const struct python_layout *layout = version.major == 3 ? python_layout(version.minor) : NULL;
    if (!runtime || !layout)
        return "";
    if (!version.is_final)
        return "a preview of ";
    if (exports(module, "PyModule_Create2TraceRefs"))
        return "a reference-tracing build of ";
    const struct published_offsets *published = (const void *)runtime;
    if (!layout->finalizing && !text_starts_with(published->cookie, "xdebugpy"))
        return "an unusual build of ";
    if (!layout->finalizing && published->is_free_threaded)
        return "a free-threaded build of ";
    python_frames_start(layout,
                        (const void *)(runtime + (layout->finalizing ? layout->finalizing
                                                                     : published->finalizing)));
    return NULL;
}

void python_watch_module(struct module *module)
{
    struct module_symbol loop = module_symbol(module, "_PyEval_EvalFrameDefault");
    if (loop.address)
        pytest_meet_interpreter(module);
    if (!loop.address || is_unwanted)
        return;
    struct version version = version_of(module);
    const char *obstacle = begin_reading(module, version);
    if (obstacle) {
        struct builder text = builder_over(problem, sizeof problem);
        builder_add(&text, obstacle);
        builder_add(&text, version.minor ? "Python " : "a Python before ");
        builder_add_number(&text, version.major);
        builder_add_char(&text, '.');
        builder_add_number(&text, version.minor ? version.minor : 9);
    } else {
        module->flags |= MODULE_HAS_INTERPRETER;
    }
    interpreter = (struct interpreter){module->code_start,
                                       module->code_end,
                                       loop.address,
                                       loop.address + loop.size,
                                       obstacle ? tell_problem : python_frames_capture,
                                       obstacle ? summarise_nothing : python_frames_summarise};
    providers_add(&provider);
}

/* python_watch_module() has already seen the initial modules, so undo its work if Python is off. */
void python_start(char **environment)
{
    is_unwanted = !environment_allows(environment, VARIABLE_PYTHON);
    if (is_unwanted)
        providers_remove(&provider);
}
