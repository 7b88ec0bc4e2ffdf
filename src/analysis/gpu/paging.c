/* The driver reports paging late, when the address may have been reused. So freed allocations are
 * kept, and an event is charged to the newest one that was allocated before the event happened. */
#include "analysis/gpu/paging.h"

/* An allocation is indexed under each region that it touches: 2^bits bytes, at least its size. */
#define LEAST_REGION_BITS 26
#define PAGE_BYTES 4096
#define MOST_SEARCHED 65536

void gpu_paging_end_image(struct gpu_paging *paging)
{
    VECTOR_FREE(&paging->pieces);
    VECTOR_FREE(&paging->trips);
    map_deinit(&paging->newest_piece);
    map_deinit(&paging->trip_index);
}

void gpu_paging_deinit(struct gpu_paging *paging)
{
    gpu_paging_end_image(paging);
    VECTOR_FREE(&paging->sites);
    map_deinit(&paging->site_index);
}

static uint32_t site_of(struct gpu_paging *paging, uint64_t stack)
{
    uint32_t number = map_intern(&paging->site_index, stack, 0, paging->sites.count + 1);
    VECTOR_EXTEND(&paging->sites, number);
    paging->sites.items[number - 1].stack = (uint32_t)stack;
    return number - 1;
}

static struct managed_piece joined(const struct gpu_paging *paging, struct managed_piece piece)
{
    const struct managed_piece *older = piece.older ? &paging->pieces.items[piece.older - 1] : NULL;
    piece.beyond = piece.older;
    piece.low = piece.address - LESSER(piece.address, PAGE_BYTES - 1);
    piece.high = piece.address + piece.bytes;
    if (older && piece.address < older->high && older->address < piece.high) {
        piece.beyond = older->beyond;
        piece.low = LESSER(piece.low, older->low);
        piece.high = GREATER(piece.high, older->high);
    }
    return piece;
}

void gpu_paging_allocate(struct gpu_paging *paging, const struct event *event)
{
    struct managed_piece piece = {.address = event->resource.handle,
                                  .bytes = event->resource.bytes,
                                  .time_ns = event->time_ns,
                                  .site = site_of(paging, event->resource.stack),
                                  .serial = (uint32_t)paging->pieces.count + 1};
    paging->has_managed = true;
    paging->sites.items[piece.site].allocated += piece.bytes;
    unsigned bits = LEAST_REGION_BITS;
    while (bits < 63 && piece.bytes >> bits)
        bits++;
    paging->region_sizes |= 1ULL << bits;
    uint64_t last = (piece.address + piece.bytes) >> bits;
    for (uint64_t region = piece.address >> bits; region <= last; region++) {
        piece.older = map_remove(&paging->newest_piece, region, bits);
        *VECTOR_ADD(&paging->pieces) = joined(paging, piece);
        map_intern(&paging->newest_piece, region, bits, paging->pieces.count);
    }
}

/* An event has a page's address, which may lie before the small allocations in that page. */
static const struct managed_piece *find_in_region(const struct gpu_paging *paging, unsigned bits,
                                                  uint64_t address, uint64_t time_ns)
{
    uint32_t number = map_get(&paging->newest_piece, address >> bits, bits);
    for (size_t searched = 0; number && searched < MOST_SEARCHED; searched++) {
        const struct managed_piece *piece = &paging->pieces.items[number - 1];
        if (piece->time_ns <= time_ns &&
            (address - piece->address < piece->bytes || piece->address - address < PAGE_BYTES))
            return piece;
        number = address >= piece->low && address < piece->high ? piece->older : piece->beyond;
    }
    return NULL;
}

static const struct managed_piece *find_piece(const struct gpu_paging *paging, uint64_t address,
                                              uint64_t time_ns)
{
    const struct managed_piece *newest = NULL;
    for (uint64_t sizes = paging->region_sizes; sizes; sizes &= sizes - 1) {
        const struct managed_piece *piece =
            find_in_region(paging, (unsigned)__builtin_ctzll(sizes), address, time_ns);
        if (piece && (!newest || piece > newest))
            newest = piece;
    }
    return newest;
}

static uint32_t count_trip(struct gpu_paging *paging, uint64_t address, uint32_t serial)
{
    struct page_trips *trips =
        VECTOR_ENTRY(&paging->trips, &paging->trip_index, address, 0, (struct page_trips){0});
    *trips = (struct page_trips){serial, trips->serial == serial ? trips->count + 1 : 1};
    return trips->count;
}

void gpu_paging_observe(struct gpu_paging *paging, const struct event *event)
{
    uint64_t kind = event->paging.kind;
    const struct managed_piece *piece =
        find_piece(paging, event->paging.address, event->paging.start_ns);
    uint32_t index = piece ? piece->site : site_of(paging, 0);
    struct paging_site *site = &paging->sites.items[index];
    site->by_kind[kind].count++;
    site->by_kind[kind].amount += kind == PAGING_CPU_FAULT ? 1 : event->paging.value;
    site->by_kind[kind].ns += event->paging.ns;
    if (kind == PAGING_TO_DEVICE || kind == PAGING_BETWEEN_DEVICES) {
        uint32_t trips = count_trip(paging, event->paging.address, piece ? piece->serial : 0);
        site->most_trips = GREATER(site->most_trips, trips);
    }
}

DEFINE_ORDER(compare_sites, struct paging_site,
             COMPARE(paging_cost_ns(b), paging_cost_ns(a)) ?: UP(stack))

static void add_site(struct paging_site *sum, const struct paging_site *site)
{
    sum->allocated += site->allocated;
    sum->most_trips = GREATER(sum->most_trips, site->most_trips);
    for (size_t kind = 0; kind < PAGING_KINDS; kind++) {
        sum->by_kind[kind].count += site->by_kind[kind].count;
        sum->by_kind[kind].amount += site->by_kind[kind].amount;
        sum->by_kind[kind].ns += site->by_kind[kind].ns;
    }
}

void gpu_paging_finish(struct gpu_paging *paging, struct sites *sites)
{
    struct map index = {0};
    size_t kept = 0;
    VECTOR_EACH(site, &paging->sites) {
        uint64_t events = 0;
        for (size_t kind = 0; kind < PAGING_KINDS; kind++)
            events += site->by_kind[kind].count;
        if (!events)
            continue;
        size_t number = map_intern(&index, sites_stack(sites, site->stack), 0, kept + 1);
        if (number > kept)
            paging->sites.items[kept++] = *site;
        else
            add_site(&paging->sites.items[number - 1], site);
    }
    map_deinit(&index);
    paging->sites.count = kept;
    VECTOR_SORT(&paging->sites, compare_sites);
}
