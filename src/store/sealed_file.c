#include "store/sealed_file.h"

#include "base/temporary.h"
#include "journal/record.h"
#include "store/directory.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 3
/* Used after MANY_EVENTS ordered events: compressing heap events well is as slow as recording. */
#define FAST_COMPRESSION_LEVEL (-7)
#define MANY_EVENTS 200000
/* If a chunk barely shrinks at the fast level, this many more get the minimum level. */
#define CHUNKS_NOT_TRIED 15

bool sealed_file_create(struct sealed_file *file, const char *path,
                        const struct journal_header *header, struct error *error)
{
    *file = (struct sealed_file){
        .path = path,
        .temporary = alloc_printf("%s.XXXXXX" SEALING_SUFFIX, path),
        .header = *header,
        .symbols = {.magic = JOURNAL_CHUNK_MAGIC, .stream = JOURNAL_SYMBOL_STREAM},
    };
    int fd = mkstemps(file->temporary, sizeof SEALING_SUFFIX - 1);
    if (fd < 0) {
        error_from_errno(error, "cannot seal %s", path);
        free(file->temporary);
        return false;
    }
    temporary_remove_at_exit(file->temporary);
    file->out = fdopen(fd, "w");
    file->symbol_records = alloc_resize(NULL, JOURNAL_MAX_CHUNK, 1);
    if (!file->out)
        alloc_fail();
    file->header.flags |= JOURNAL_SEALED;
    file->header.sealed_bytes = sizeof file->header;
    fwrite(&file->header, sizeof file->header, 1, file->out);
    return true;
}

/* Pads a chunk that shrank so much that readers would reject it as a zip bomb. Returns its size. */
static size_t pad(uint8_t *packed, size_t size, size_t used)
{
    size_t least = used / JOURNAL_MAX_EXPANSION + 1;
    if (sizeof(struct journal_chunk) + size >= least)
        return size;
    uint32_t skippable_frame[] = {htole32(ZSTD_MAGIC_SKIPPABLE_START),
                                  htole32((uint32_t)(least - size))};
    memcpy(packed + size, skippable_frame, sizeof skippable_frame);
    memset(packed + size + sizeof skippable_frame, 0, least - size);
    return least + sizeof skippable_frame;
}

/* All journals share one context, since recording a build yields thousands of tiny ones. */
static ZSTD_CCtx *compressor(void)
{
    static ZSTD_CCtx *context;
    if (context)
        return context;
    context = ZSTD_createCCtx();
    if (!context)
        alloc_fail();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    return context;
}

static void write_chunk(struct sealed_file *file, struct journal_chunk chunk,
                        const uint8_t *records)
{
    size_t capacity = ZSTD_compressBound(chunk.used);
    AUTO_FREE uint8_t *packed = alloc_resize(NULL, capacity, 1);
    int level = chunk.sequence <= MANY_EVENTS ? COMPRESSION_LEVEL
                : file->untried               ? ZSTD_minCLevel()
                                              : FAST_COMPRESSION_LEVEL;
    ZSTD_CCtx_setParameter(compressor(), ZSTD_c_compressionLevel, level);
    size_t size = ZSTD_compress2(compressor(), packed, capacity, records, chunk.used);
    if (ZSTD_isError(size))
        alloc_fail();
    if (level == FAST_COMPRESSION_LEVEL)
        file->untried = size > chunk.used - chunk.used / 8 ? CHUNKS_NOT_TRIED : 0;
    else
        file->untried -= !!file->untried;
    size = pad(packed, size, chunk.used);
    chunk.size = (uint32_t)(sizeof chunk + size);
    fwrite(&chunk, sizeof chunk, 1, file->out);
    fwrite(packed, size, 1, file->out);
    file->header.sealed_bytes += chunk.size;
}

static void flush_symbols(struct sealed_file *file)
{
    if (!file->symbols.used)
        return;
    write_chunk(file, file->symbols, file->symbol_records);
    file->symbols.index++;
    file->symbols.used = 0;
}

void sealed_file_add_record(struct sealed_file *file, enum record_kind kind, const void *payload,
                            size_t size)
{
    if (file->symbols.used + RECORD_MAX_ENVELOPE + size > JOURNAL_MAX_CHUNK)
        flush_symbols(file);
    uint8_t *out = file->symbol_records + file->symbols.used;
    size_t envelope = record_encode_envelope(out, (uint8_t)kind, 0, size);
    memcpy(out + envelope, payload, size);
    file->symbols.used += (uint32_t)(envelope + size);
}

void sealed_file_add_chunk(struct sealed_file *file, const struct journal_chunk *chunk,
                           const uint8_t *records)
{
    flush_symbols(file);
    write_chunk(file, *chunk, records);
}

static void release(struct sealed_file *file)
{
    free(file->symbol_records);
    free(file->temporary);
}

bool sealed_file_commit(struct sealed_file *file, struct error *error)
{
    flush_symbols(file);
    bool written = fseek(file->out, 0, SEEK_SET) == 0 &&
                   fwrite(&file->header, sizeof file->header, 1, file->out) == 1 &&
                   !ferror(file->out);
    int cause = errno;
    if (fclose(file->out) != 0 || !written || rename(file->temporary, file->path) != 0) {
        errno = written ? errno : cause;
        written = error_from_errno(error, "cannot seal %s", file->path);
        unlink(file->temporary);
    }
    release(file);
    return written;
}

void sealed_file_discard(struct sealed_file *file)
{
    fclose(file->out);
    unlink(file->temporary);
    release(file);
}
