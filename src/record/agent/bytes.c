/* The memory functions that the agent and its compiler call. They are private to the library.
 * The process's own may be a sanitizer's, which is not safe in a signal handler. */
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t __attribute__((may_alias, aligned(1))) unaligned_word;
typedef uintptr_t __attribute__((may_alias)) aligned_word;

/* Aligned memory has its own loop: on MIPS an unaligned load or store takes two instructions. */
#define BLOCK (4 * sizeof(aligned_word))

void *memcpy(void *restrict destination, const void *restrict source, size_t size);
void *memset(void *destination, int value, size_t size);
size_t strlen(const char *text);

void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
    unsigned char *to = destination;
    const unsigned char *from = source;
    if (((uintptr_t)to | (uintptr_t)from) % sizeof(aligned_word) == 0) {
        for (; size >= BLOCK; size -= BLOCK, to += BLOCK, from += BLOCK) {
            aligned_word *words = (aligned_word *)to;
            const aligned_word *others = (const aligned_word *)from;
            words[0] = others[0];
            words[1] = others[1];
            words[2] = others[2];
            words[3] = others[3];
        }
    }
    for (; size >= sizeof(uintptr_t); size -= sizeof(uintptr_t)) {
        *(unaligned_word *)to = *(const unaligned_word *)from;
        to += sizeof(uintptr_t);
        from += sizeof(uintptr_t);
    }
    while (size--)
        *to++ = *from++;
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    unsigned char *to = destination;
    uintptr_t word = (unsigned char)value * (UINTPTR_MAX / UINT8_MAX);
    for (; size >= BLOCK && (uintptr_t)to % sizeof word == 0; size -= BLOCK, to += BLOCK) {
        aligned_word *words = (aligned_word *)to;
        words[0] = words[1] = words[2] = words[3] = word;
    }
    for (; size >= sizeof word; size -= sizeof word, to += sizeof word)
        *(unaligned_word *)to = word;
    while (size--)
        *to++ = (unsigned char)value;
    return destination;
}

size_t strlen(const char *text)
{
    size_t size = 0;
    while (text[size])
        size++;
    return size;
}
