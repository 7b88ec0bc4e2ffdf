/* The memory functions that the agent and its compiler call. They are private to the library.
 * The process's own may be a sanitizer's, which is not safe in a signal handler. */
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t __attribute__((may_alias, aligned(1))) unaligned_word;

void *memcpy(void *restrict destination, const void *restrict source, size_t size);
void *memset(void *destination, int value, size_t size);
size_t strlen(const char *text);

void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
    unsigned char *to = destination;
    const unsigned char *from = source;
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
