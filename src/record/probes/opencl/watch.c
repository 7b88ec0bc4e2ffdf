/* An ICD loader that supports layers loads the probe itself. NVIDIA's, and ocl-icd before 2.3, do
 * not. But every loader calls dlsym() for each driver's clGetExtensionFunctionAddress. That shows
 * which drivers it uses, with no change to the vendor lists that decide the program's platforms. */
#include "record/probes/opencl/watch.h"

#include "base/text.h"
#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"
#include "record/agent/libc.h"
#include "record/agent/memory.h"
#include "record/agent/runtimes.h"

#define MOST_LIBRARIES 4096

static bool wanted;
static bool noted;
static const struct link_map *last_at_start;

static void note_loader(void)
{
    if (!__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED))
        agent_note(NOTE_OPENCL_LOADED, 0, NULL);
}

static bool is_loader(const char *path)
{
    for (const char *at = path; at && *at; at++)
        if (*at == 'l' && text_starts_with(at, "libOpenCL"))
            return true;
    return false;
}

/* Walks the dynamic linker's list of libraries. Its lock cannot be taken in a signal handler, so
 * each entry is checked for readability first. */
static void look_for_later_loader(void)
{
    const struct link_map *library = last_at_start;
    for (int i = 0; library && !noted && i < MOST_LIBRARIES; i++) {
        library = library->l_next;
        if (!library || !memory_is_readable((uintptr_t)library, sizeof *library) ||
            !memory_is_readable((uintptr_t)library->l_name, 1))
            return;
        if (is_loader(library->l_name))
            note_loader();
    }
}

static void begin_thread(void)
{
    static bool looked;
    if (looked)
        return;
    looked = true;
    for (const struct link_map *library = libc_first_library(); library;
         library = library->l_next) {
        last_at_start = library;
        if (is_loader(library->l_name))
            note_loader();
    }
}

/* Suppresses the note in a child: inheriting a loader is no sign that the child uses OpenCL. */
static void forked(void)
{
    noted = true;
}

void opencl_watch_start(char **environment)
{
    static const struct agent_probe probe = {
        .thread_begin = begin_thread, .flush = look_for_later_loader, .forked = forked};
    wanted = environment_allows(environment, VARIABLE_OPENCL);
    if (wanted)
        agent_add_probe(&probe);
}

void opencl_watch_offer(char *const *initial)
{
    static char layers[sizeof VARIABLE_OPENCL_LAYERS + PATH_MAX];
    if (environment_allows(environ, VARIABLE_OPENCL))
        environment_offer_probe(builder_over(layers, sizeof layers), VARIABLE_OPENCL_LAYERS,
                                OPENCL_PROBE_LIBRARY, initial);
}

/* Classifies the library that contains `address`, by the strings in its read-only segments. */
struct caller {
    uintptr_t address;
    bool is_loader;
    bool knows_layers;
};

static bool holds_address(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && address - info->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

static bool holds_name(const struct dl_phdr_info *info, const char *name)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            libc.memmem((const void *)(info->dlpi_addr + part->p_vaddr), part->p_filesz, name,
                        strlen(name) + 1))
            return true;
    return false;
}

static int examine(struct dl_phdr_info *info, size_t size, void *context)
{
    struct caller *caller = context;
    (void)size;
    if (!holds_address(info, caller->address))
        return 0;
    caller->is_loader = holds_name(info, "clIcdGetPlatformIDsKHR");
    caller->knows_layers = caller->is_loader && holds_name(info, VARIABLE_OPENCL_LAYERS);
    return 1;
}

static bool is_listed_as_layer(void)
{
    const char *layers = environment_get(environ, VARIABLE_OPENCL_LAYERS);
    return layers && libc.memmem(layers, strlen(layers), OPENCL_PROBE_LIBRARY,
                                 sizeof OPENCL_PROBE_LIBRARY - 1);
}

static void notice_lookup(void *library, const char *name, const void *caller)
{
    if (!wanted || !text_starts_with(name, "clGet"))
        return;
    if (text_equals(name, "clGetPlatformIDs") && libc.dlsym(library, name))
        note_loader();
    if (!text_equals(name, "clGetExtensionFunctionAddress"))
        return;
    struct caller asking = {.address = (uintptr_t)caller};
    libc.dl_iterate_phdr(examine, &asking);
    void *find_function = asking.is_loader ? libc.dlsym(library, name) : NULL;
    if (!find_function || (asking.knows_layers && is_listed_as_layer()))
        return;
    note_loader();
    const char *problem;
    opencl_driver_hook *hook =
        runtimes_load_probe(OPENCL_PROBE_LIBRARY, OPENCL_DRIVER_SYMBOL, &problem);
    if (hook)
        hook(find_function);
    else
        agent_note(NOTE_OPENCL_UNAVAILABLE, 0, problem);
}

void *opencl_watch_lookup(void *library, const char *name, const void *caller)
{
    notice_lookup(library, name, caller);
    return NULL;
}
