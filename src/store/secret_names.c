#include "store/secret_names.h"

#include "base/macros.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MOST_LETTERS 40

/* A word that ends in one of these makes a name secret wherever it stands, as in PGPASSWORD. */
static const char *const strong_endings[] = {"password", "passwd",     "passphrase",  "secret",
                                             "apikey",   "credential", "credentials", "passcode"};
/* These do so only as the last word. */
static const char last_words[] =
    " pass pwd pw key auth authorization cookie jwt pat psk sig signature"
    " storepass keypass sshpass rootpw bindpw requirepass masterauth"
    " accesskey secretkey privatekey authkey accountkey secrets creds ";
/* As the last word, these say that the value only tells of a secret. */
static const char about_words[] = " file path dir stdin fd env name id length len size count type"
                                  " prompt policy manager provider helper ";
/* Before the last word, these give it another sense. */
static const char other_senses[] = " no ask sort partition primary foreign cache public group hash"
                                   " eos bos pad unk mask sep cls max per stop start end next"
                                   " single multi two first second forward backward ";

static bool is_among(const char *word, const char *list)
{
    char padded[MOST_LETTERS + 3];
    snprintf(padded, sizeof padded, " %s ", word);
    return *word && strstr(list, padded);
}

/* Words end at anything but a letter, and before the capital in "apiKey" and "APIKey". Returns
 * where the next one may begin. */
static size_t take_word(const char *name, size_t size, size_t at, char word[MOST_LETTERS + 1])
{
    size_t length = 0;
    for (; at < size && isalpha((unsigned char)name[at]); at++) {
        bool starts_word = length && isupper((unsigned char)name[at]) &&
                           (islower((unsigned char)name[at - 1]) ||
                            (at + 1 < size && islower((unsigned char)name[at + 1])));
        if (starts_word || length == MOST_LETTERS)
            break;
        word[length++] = (char)tolower((unsigned char)name[at]);
    }
    word[length] = '\0';
    return at;
}

enum secrecy secrecy_of_name(const char *name, size_t size)
{
    char last[MOST_LETTERS + 1] = "";
    char before[MOST_LETTERS + 1] = "";
    bool has_strong_word = false;
    for (size_t at = 0; at < size;) {
        if (!isalpha((unsigned char)name[at])) {
            at++;
            continue;
        }
        memcpy(before, last, sizeof before);
        at = take_word(name, size, at, last);
        for (size_t i = 0; i < COUNT_OF(strong_endings); i++)
            has_strong_word |= text_ends_with(last, strong_endings[i]);
    }
    if (has_strong_word)
        return is_among(last, about_words) || is_among(before, " no ask ") ? NOT_SECRET : SECRET;
    if (is_among(before, other_senses) ||
        !(is_among(last, last_words) || text_ends_with(last, "token")))
        return NOT_SECRET;
    return *before || !is_among(last, " key pass sig ") ? SECRET : SECRET_UNLESS_NUMBER;
}
