/* A journal or a file of nvprof's, through the reader, the profile and one view. Its process ID
 * picks the view. */
#include "fuzz.h"

#include "nvprof/nvprof.h"
#include "nvprof/nvvp.h"
#include "store/seal.h"
#include "views/export/exports.h"
#include "views/views.h"

#define SPARE_BYTE 63 /* of SQLite's user version; in a journal it is 0 */

static void show_nvprof(struct profile *profile, FILE *out, uint32_t choice)
{
    struct error error;
    struct nvprof_style style = {.gpu_summary = choice % 2,
                                 .api_summary = choice % 2,
                                 .gpu_trace = !(choice % 2),
                                 .api_trace = !(choice % 2),
                                 .csv = choice & 2,
                                 .unit = UNIT_BY_VALUE};
    pid_list pids = {0};
    timeline_list_processes(profile, &pids);
    VECTOR_EACH(pid, &pids)
        view_nvprof(&(struct timeline){profile, NVPROF_TRACE_BITS, *pid}, &style, "", out, &error);
    VECTOR_FREE(&pids);
    view_nvprof_epilogue(profile, out, true);
}

static void show(struct profile *profile, FILE *out, uint32_t choice)
{
    static exporter *const exports[] = {export_folded, export_pprof,  export_chrome,
                                        export_html,   export_sqlite, export_speedscope,
                                        export_nvvp,   export_junit,  export_svg};
    struct error error;
    uint32_t view = choice % (COUNT_OF(exports) + 4);
    choice /= COUNT_OF(exports) + 4;
    if (view < COUNT_OF(exports)) {
        exports[view](&(struct export_request){profile, choice % METRICS, .without_sources = true,
                                               .roots = choice / METRICS % ROOT_KINDS},
                      out, &error);
    } else if (view == COUNT_OF(exports)) {
        view_text(profile, out, &(struct report_style){"r.sfall", .has_all = choice % 2});
        view_leaks_text(profile, out);
    } else if (view == COUNT_OF(exports) + 1) {
        view_json(profile, out);
        view_leaks_json(profile, out);
    } else if (view == COUNT_OF(exports) + 2) {
        show_nvprof(profile, out, choice);
    } else {
        seal_recording(profile->recording, &error);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *out;
    out = out ? out : fopen("/dev/null", "w");
    struct error error;
    struct recording recording;
    const char *path = fuzz_file("input.journal", data, size);
    if (!(nvvp_is_database(path)
              ? nvvp_open(&recording, path, &error)
              : recording_open(&recording, path, NULL, &(struct symbol_paths){0}, &error)))
        return 0;
    struct filter filter = {0};
    struct profile profile;
    if (profile_build(&profile, &recording, &filter, &error) && recording.images.count)
        show(&profile, out,
             recording.images.items->header.pid + (size > SPARE_BYTE ? data[SPARE_BYTE] : 0));
    profile_deinit(&profile);
    recording_close(&recording);
    return 0;
}
