#include "store/secret_options.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_PROGRAM 24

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

const struct secret_options *secret_options_of(const char *program, size_t size)
{
    char padded[LONGEST_PROGRAM + sizeof "  "];
    if (!size || size > LONGEST_PROGRAM)
        return NULL;
    snprintf(padded, sizeof padded, " %.*s ", (int)size, program);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strstr(known[i].programs, padded))
            return &known[i];
    return NULL;
}

size_t secret_options_match(const struct secret_options *options, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(options->options) && options->options[i]; i++) {
        const char *option = options->options[i];
        size_t size = strlen(option);
        /* A long option must match in full: --user is not --user-agent. */
        if (text_starts_with(word, option) && (option[1] != '-' || strchr("= \t", word[size])))
            return size;
    }
    return 0;
}
