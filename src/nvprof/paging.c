#include "nvprof/parts.h"

#include <inttypes.h>

#define IN_CPU 1 /* a bit in the `cause` of thrashing and throttling events */
#define MASK_BITS 32

enum row {
    ROW_TO_DEVICE,
    ROW_TO_HOST,
    ROW_FAULTS,
    ROW_THROTTLES,
    ROW_THRASHES,
    ROW_MAPS_FROM,
    ROW_MAPS_TO,
    ROW_FROM_PEER,
    ROW_TO_PEER,
};

static const struct {
    const char *name;
    bool has_size;
    bool has_time;
} rows[PAGING_ROWS] = {
    [ROW_TO_DEVICE] = {"Host To Device", true, true},
    [ROW_TO_HOST] = {"Device To Host", true, true},
    [ROW_FAULTS] = {"Gpu page fault groups", false, true},
    [ROW_THROTTLES] = {"Page throttles", false, true},
    [ROW_THRASHES] = {"Memory thrashes", true, false},
    [ROW_MAPS_FROM] = {"Remote mapping from device", true, false},
    [ROW_MAPS_TO] = {"Remote mapping to device", true, false},
    [ROW_FROM_PEER] = {"Transfers from Device", true, true},
    [ROW_TO_PEER] = {"Transfers to Device", true, true},
};

enum cpu_total {
    CPU_FAULTS,
    CPU_THRASHES,
    CPU_THROTTLES,
    CPU_MAPS_FROM,
    CPU_MAPS_TO,
};

static const char *const cpu_totals[CPU_PAGING_TOTALS] = {
    "CPU Page faults", "CPU thrashes", "CPU throttles", "remote mappings from CPU",
    "remote mappings to CPU"};

void paging_deinit(struct paging_summary *summary)
{
    VECTOR_FREE(&summary->devices);
    map_deinit(&summary->index);
}

static void count(struct paging_summary *summary, uint32_t device, enum row index,
                  const struct trace_event *event)
{
    if (device == NO_DEVICE)
        return;
    uint32_t number = map_intern(&summary->index, device, 0, summary->devices.count + 1);
    VECTOR_EXTEND(&summary->devices, number);
    summary->devices.items[number - 1].number = device;
    struct paging_row *row = &summary->devices.items[number - 1].rows[index];
    uint64_t bytes = event->paging->value;
    row->min_bytes = row->count++ ? LESSER(row->min_bytes, bytes) : bytes;
    row->max_bytes = GREATER(row->max_bytes, bytes);
    row->bytes += bytes;
    row->ns += event->ns;
}

void paging_add(struct paging_summary *summary, const struct trace_event *event)
{
    uint32_t source = (uint32_t)event->paging->source;
    uint32_t target = (uint32_t)event->paging->target;
    bool in_cpu = event->paging->cause & IN_CPU;
    summary->events++;
    switch (event->paging->kind) {
    case PAGING_TO_DEVICE:
        count(summary, target, ROW_TO_DEVICE, event);
        break;
    case PAGING_TO_HOST:
        count(summary, source, ROW_TO_HOST, event);
        break;
    case PAGING_CPU_FAULT:
        summary->cpu[CPU_FAULTS]++;
        break;
    case PAGING_GPU_FAULTS:
        count(summary, source, ROW_FAULTS, event);
        break;
    case PAGING_THRASHING:
        summary->cpu[CPU_THRASHES] += in_cpu;
        for (uint32_t device = 0; device < MASK_BITS; device++)
            if (source >> device & 1)
                count(summary, device, ROW_THRASHES, event);
        break;
    case PAGING_THROTTLING:
        summary->cpu[CPU_THROTTLES] += in_cpu;
        count(summary, in_cpu ? NO_DEVICE : source, ROW_THROTTLES, event);
        break;
    case PAGING_REMOTE_MAP:
        summary->cpu[CPU_MAPS_FROM] += source == NO_DEVICE;
        summary->cpu[CPU_MAPS_TO] += target == NO_DEVICE;
        count(summary, source, ROW_MAPS_FROM, event);
        count(summary, target, ROW_MAPS_TO, event);
        break;
    default:
        count(summary, source, ROW_FROM_PEER, event);
        count(summary, target, ROW_TO_PEER, event);
    }
}

static char *add_device(const struct nvprof *view, char *list, uint64_t device)
{
    AUTO_FREE char *before = list;
    AUTO_FREE char *name = nvprof_device_name(view, device);
    return alloc_printf("%s%s%s", before ? before : "", before && *before ? ", " : "", name);
}

char *paging_devices(const struct nvprof *view, const struct paging_event *paging)
{
    uint32_t source = (uint32_t)paging->source;
    bool in_cpu = paging->cause & IN_CPU;
    char *list;
    switch (paging->kind) {
    case PAGING_TO_DEVICE:
        return add_device(view, NULL, paging->target);
    case PAGING_CPU_FAULT:
        return NULL;
    case PAGING_THRASHING:
        list = in_cpu ? add_device(view, NULL, NO_DEVICE) : alloc_printf("%s", "");
        for (uint32_t device = 0; device < MASK_BITS; device++)
            if (source >> device & 1)
                list = add_device(view, list, device);
        return list;
    case PAGING_THROTTLING:
        return add_device(view, NULL, in_cpu ? NO_DEVICE : source);
    case PAGING_REMOTE_MAP:
    case PAGING_BETWEEN_DEVICES:
        return add_device(view, add_device(view, NULL, source), paging->target);
    default:
        return add_device(view, NULL, source);
    }
}

static struct cell time_cell(const struct nvprof *view, uint64_t ns, int width)
{
    int unit = (int)view->style->unit;
    if (unit > UNIT_S)
        return cell_with_suffix(QUANTITY_TIME, (double)ns, width);
    struct cell number = cell_number(QUANTITY_TIME, (double)ns, unit, width);
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%*.40s%s", width, number.text,
             cell_unit_name(QUANTITY_TIME, unit));
    return cell;
}

static struct cell size_cell(uint64_t bytes, int width)
{
    return cell_with_suffix(QUANTITY_SIZE, (double)bytes, width);
}

/* nvprof rounds the average twice: first to one extra digit, then half up from there. */
static struct cell average_cell(const struct paging_row *row, int width)
{
    uint64_t whole_bytes = row->bytes / row->count;
    double bytes = (double)whole_bytes;
    int unit = cell_unit_for(QUANTITY_SIZE, bytes);
    if (width && unit)
        bytes = strtod(cell_with_suffix(QUANTITY_SIZE, bytes, width + 1).text, NULL) *
                (double)(1ULL << 10 * unit) * (1 + 1e-12);
    return cell_with_suffix(QUANTITY_SIZE, bytes, width);
}

static void print_text_row(const struct nvprof *view, const struct paging_row *row, enum row index)
{
    static const struct cell none = {"-"};
    bool sized = rows[index].has_size;
    fprintf(view->out, "%8" PRIu64 "%10s%10s%10s%12s  %10s  %s\n", row->count,
            (sized ? average_cell(row, 8) : none).text,
            (sized ? size_cell(row->min_bytes, 8) : none).text,
            (sized ? size_cell(row->max_bytes, 8) : none).text,
            (sized ? size_cell(row->bytes, 10) : none).text,
            (rows[index].has_time ? time_cell(view, row->ns, 10) : none).text, rows[index].name);
}

/* Copies two nvprof bugs. In a row without sizes or without a time, the last figure lands in the
 * wrong column and gets its unit. And times have no unit until a migration has been printed. */
static void print_csv_row(const struct nvprof *view, const struct paging_row *row, enum row index,
                          bool *has_unit)
{
    if (rows[index].has_size)
        fprintf(view->out, ",%" PRIu64 ",%s,%s,%s", row->count, average_cell(row, 0).text,
                size_cell(row->min_bytes, 0).text, size_cell(row->max_bytes, 0).text);
    else
        fputs(",,,,", view->out);
    bool timed = rows[index].has_time;
    *has_unit |= (timed && rows[index].has_size) || view->style->unit <= UNIT_S;
    fprintf(view->out, ",%s,%s,\"%s\"\n",
            timed ? size_cell(rows[index].has_size ? row->bytes : row->count, 0).text : "",
            *has_unit ? time_cell(view, timed ? row->ns : row->bytes, 0).text : "0.000000",
            rows[index].name);
}

DEFINE_ORDER(compare_devices, struct device_paging, UP(number))

void paging_print(const struct nvprof *view, struct paging_summary *summary)
{
    if (!summary->events)
        return;
    fprintf(view->out, "\n%sUnified Memory profiling result:\n", view->prefix);
    VECTOR_SORT(&summary->devices, compare_devices);
    bool has_heading = false;
    bool has_unit = false;
    VECTOR_EACH(device, &summary->devices) {
        AUTO_FREE char *name = nvprof_device_name(view, device->number);
        has_heading &= view->style->csv;
        for (enum row index = 0; index < PAGING_ROWS; index++) {
            if (!device->rows[index].count)
                continue;
            if (!has_heading && view->style->csv)
                fputs("\"Device\",\"Count\",\"Avg Size\",\"Min Size\",\"Max Size\",\"Total Size\","
                      "\"Total Time\",\"\"\n",
                      view->out);
            else if (!has_heading)
                fprintf(view->out,
                        "Device \"%s\"\n"
                        "   Count  Avg Size  Min Size  Max Size  Total Size  Total Time  Name\n",
                        name);
            has_heading = true;
            if (view->style->csv) {
                cell_print_text(view, name, 0);
                print_csv_row(view, &device->rows[index], index, &has_unit);
            } else {
                print_text_row(view, &device->rows[index], index);
            }
        }
    }
    for (size_t i = 0; i < CPU_PAGING_TOTALS; i++)
        if (summary->cpu[i])
            fprintf(view->out, "Total %s: %" PRIu64 "\n", cpu_totals[i], summary->cpu[i]);
}
