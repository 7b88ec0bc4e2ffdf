/* The ranges and marks that NVTX's core and its payload extension share. A domain's handle is its
 * name, and NULL for the default one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A buffer for a message that must be copied or converted to get a UTF-8 string. */
struct nvtx_text {
    char text[1024];
};

struct nvtx_payload {
    uint64_t schema;
    size_t size; /* SIZE_MAX if the schema determines the size */
    const char *bytes;
};

/* What a call of NCCL sends, and among which ranks. Either may be 0. */
struct nvtx_traffic {
    uint64_t bytes;
    uint64_t group;
};

int nvtx_mark(const char *domain, const char *name);
uint64_t nvtx_start(const char *domain, const char *name);
void nvtx_end(const char *domain, uint64_t id);
int nvtx_push(const char *domain, const char *name);
int nvtx_pop(const char *domain);

/* The message that the payloads hold; or else the name of their schema; or NULL. */
const char *nvtx_payload_message(const char *domain, const struct nvtx_payload *payloads,
                                 size_t count, struct nvtx_text *room);

/* Adds what the payloads say of traffic to the domain's innermost pushed range. Older releases of
 * NCCL say it when a range begins, and newer ones when it ends. */
void nvtx_payload_read_traffic(const char *domain, const struct nvtx_payload *payloads,
                               size_t count);

/* Of the domain's innermost pushed range; or NULL. */
struct nvtx_traffic *nvtx_open_traffic(const char *domain);
