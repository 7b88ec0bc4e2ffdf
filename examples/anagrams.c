/* Groups made-up words into anagrams. It has two faults for the profiler to find: a hash function
 * that makes long chains, and a crash at the very end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 80000
#define LETTERS 7
#define BUCKETS 65536

struct group {
    struct group *next;
    int members;
    char key[LETTERS + 1];
};

static struct group *buckets[BUCKETS];

static int compare_letters(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static unsigned weak_hash(const char *key)
{
    unsigned hash = 0;
    for (; *key; key++)
        hash += (unsigned char)*key;
    return hash % BUCKETS;
}

__attribute__((noinline)) static struct group *find_group(const char *key)
{
    struct group *group = buckets[weak_hash(key)];
    while (group && memcmp(group->key, key, sizeof group->key) != 0)
        group = group->next;
    return group;
}

__attribute__((noinline)) static void add_word(char *word)
{
    qsort(word, LETTERS, 1, compare_letters);
    struct group *group = find_group(word);
    if (!group) {
        group = calloc(1, sizeof *group);
        if (!group)
            abort();
        memcpy(group->key, word, LETTERS);
        group->next = buckets[weak_hash(word)];
        buckets[weak_hash(word)] = group;
    }
    group->members++;
}

__attribute__((noinline)) static void print_group(const char *key)
{
    printf("%s has %d anagrams\n", key, find_group(key)->members);
}

int main(void)
{
    unsigned seed = 1;
    for (int i = 0; i < WORDS; i++) {
        char word[LETTERS + 1] = "";
        for (int letter = 0; letter < LETTERS; letter++)
            word[letter] = (char)('a' + rand_r(&seed) % 26);
        add_word(word);
    }
    print_group("missing");
    return 0;
}
