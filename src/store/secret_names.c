#include "store/secret_names.h"

#include "base/macros.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MOST_LETTERS 40

/* A name is secret if any of its words contains one of these, as in PGPASSWORD. */
static const char *const strong_parts[] = {"password", "passwd",     "passphrase",
                                           "apikey",   "credential", "passcode"};
/* A name is also secret if "key" or "keys" follows one of these. */
static const char key_kinds[] = " api access private secret auth license encryption signing ";
/* A name is secret if its last word is one of these, or ends in "pass" or "key". */
static const char last_words[] =
    " pwd pw auth authorization cookie jwt pat psk sig signature bearer"
    " rootpw bindpw masterauth secrets creds ";
static const char plain_words[] =
    " bypass compass surpass lowpass highpass bandpass multipass onepass twopass prepass postpass"
    " subpass renderpass fpass monkey donkey turkey hockey hotkey sortkey pubkey publickey ";
/* As the last word, these mean that the value only describes a secret, as in --password-file. */
static const char about_words[] = " file path dir stdin fd env name id length len size count type"
                                  " prompt policy manager provider helper url ";
/* As the next-to-last word, these make a name harmless, as in --no-password and --sort-key. */
static const char switches[] = " no ask disable enable skip without ";
static const char other_senses[] = " sort partition primary foreign cache public group hash"
                                   " eos bos pad unk mask sep cls max num per stop start end next"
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

static bool is_strong(const char *before, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(strong_parts); i++)
        if (strstr(word, strong_parts[i]))
            return true;
    return text_ends_with(word, "secret") ||
           (is_among(word, " key keys ") && is_among(before, key_kinds));
}

enum secrecy secrecy_of_name(const char *name, size_t size)
{
    char last[MOST_LETTERS + 1] = "";
    char before[MOST_LETTERS + 1] = "";
    bool has_strong_word = false;
    bool has_token = false;
    for (size_t at = 0; at < size;) {
        if (!isalpha((unsigned char)name[at])) {
            at++;
            continue;
        }
        memcpy(before, last, sizeof before);
        at = take_word(name, size, at, last);
        has_strong_word |= is_strong(before, last);
        has_token |= text_ends_with(last, "token") && !is_among(before, other_senses);
    }
    if (is_among(last, about_words) || is_among(before, switches))
        return NOT_SECRET;
    if (has_strong_word || has_token)
        return has_strong_word || text_ends_with(last, "token") ? SECRET : SECRET_UNLESS_NUMBER;
    bool is_weak = text_ends_with(last, "pass") || text_ends_with(last, "key");
    if (is_among(before, other_senses) || is_among(last, plain_words) ||
        !(is_weak || is_among(last, last_words)))
        return NOT_SECRET;
    return *before || !is_among(last, " key pass sig ") ? SECRET : SECRET_UNLESS_NUMBER;
}
