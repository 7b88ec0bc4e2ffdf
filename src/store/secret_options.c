#include "store/secret_options.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_PROGRAM 24
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

static const struct secret_options known[] = {
    {" curl ", {"-u", "--user", "-U", "--proxy-user"}, ':'},
    {" http https xh ", {"-a"}, ':'},
    {" smbclient rpcclient ", {"-U", "--user"}, '%'},
    {" mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlslap mariadb mariadb-dump 7z 7za 7zz"
     " rar unrar ",
     {"-p"},
     .is_attached = true},
    /* "login" is the subcommand of docker, podman, helm, oc and az. */
    {" sshpass login mongo mongosh mongodump mongorestore cqlsh ", {"-p"}},
    {" zip unzip sqlcmd ipmitool mosquitto_pub mosquitto_sub ", {"-P"}},
    {" redis-cli redis-benchmark valkey-cli ", {"-a"}},
    {" ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ", {"-w"}},
};

unsigned secret_options_of(const char *program, size_t size)
{
    char padded[LONGEST_PROGRAM + sizeof "  "];
    if (!size || size > LONGEST_PROGRAM)
        return 0;
    snprintf(padded, sizeof padded, " %.*s ", (int)size, program);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strstr(known[i].programs, padded))
            return 1U << i;
    return 0;
}

/* Returns how much of `word` the option takes, or 0. */
static size_t match(const char *option, bool may_be_grouped, const char *word)
{
    size_t size = strlen(option);
    /* A long option must match in full: --user is not --user-agent. */
    if (text_starts_with(word, option))
        return option[1] != '-' || strchr("= \t", word[size]) ? size : 0;
    /* A short one may end a group, as in `curl -su`. */
    size = *word == '-' ? 1 + strspn(word + 1, LETTERS) : 0;
    return may_be_grouped && size > 2 && word[size - 1] == option[1] && strchr(" \t", word[size])
               ? size
               : 0;
}

const struct secret_options *secret_options_match(unsigned programs, const char *word, size_t *size)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        for (size_t k = 0; programs >> i & 1 && k < COUNT_OF(known->options) && known[i].options[k];
             k++)
            if ((*size = match(known[i].options[k], !known[i].is_attached, word)))
                return &known[i];
    return NULL;
}
