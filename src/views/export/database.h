/* Builds an SQLite database in a temporary file. After a failure, further calls do nothing. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <sqlite3.h>
#include <stdio.h>

struct database {
    sqlite3 *connection;
    VECTOR(sqlite3_stmt *) statements;
    FILE *file;
    char *path;
    struct error *error;
    bool failed; /* the caller may also set this, after filling in `error` */
};

/* Call database_finish() afterwards, even if this fails. */
void database_begin(struct database *database, struct error *error);

/* Returns the database as an unlinked file, open for reading; or NULL after a failure. */
FILE *database_finish(struct database *database);

/* Records a failure if `status`, the result of an SQLite call such as a bind, is an error. */
void database_check(struct database *database, int status);

void database_run(struct database *database, const char *statements);

/* Valid until database_finish(). Returns NULL after a failure, which SQLite's functions accept. */
sqlite3_stmt *database_prepare(struct database *database, const char *statement);

/* Runs the statement, then resets its parameters to NULL. */
void database_step(struct database *database, sqlite3_stmt *statement);
