/* Builds an SQLite database in a temporary file. After the first failure, the rest does nothing. */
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
    bool failed; /* the caller may set it too, along with the error */
};

/* It needs database_finish() in any case. */
void database_begin(struct database *database, struct error *error);

/* Returns the file, which has no name, for reading; or NULL after a failure. */
FILE *database_finish(struct database *database);

/* Takes the status of a call of SQLite's, such as one that copies a parameter. */
void database_check(struct database *database, int status);

void database_run(struct database *database, const char *statements);

/* The statement lasts until the end. It is NULL after a failure, which SQLite's functions take. */
sqlite3_stmt *database_prepare(struct database *database, const char *statement);

/* Runs it, and makes its parameters NULL again. */
void database_step(struct database *database, sqlite3_stmt *statement);
