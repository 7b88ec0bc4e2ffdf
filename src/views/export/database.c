#include "views/export/database.h"

#include "base/temporary.h"

#include <unistd.h>

void database_check(struct database *database, int status)
{
    if (status == SQLITE_OK || status == SQLITE_DONE || database->failed)
        return;
    database->failed = true;
    error_set(database->error, "cannot write the database: %s",
              sqlite3_errmsg(database->connection));
    database->error->advice = "It is built in TMPDIR, or else in /tmp.";
}

void database_begin(struct database *database, struct error *error)
{
    *database = (struct database){.error = error};
    database->file = temporary_open(&database->path, error);
    database->failed = !database->file;
    if (database->file)
        database_check(database, sqlite3_open(database->path, &database->connection));
    database_run(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
}

FILE *database_finish(struct database *database)
{
    database_run(database, "COMMIT");
    VECTOR_EACH(statement, &database->statements)
        sqlite3_finalize(*statement);
    VECTOR_FREE(&database->statements);
    sqlite3_close(database->connection);
    if (database->file)
        unlink(database->path);
    free(database->path);
    if (database->file && database->failed)
        fclose(database->file);
    return database->failed ? NULL : database->file;
}

void database_run(struct database *database, const char *statements)
{
    if (!database->failed)
        database_check(database, sqlite3_exec(database->connection, statements, NULL, NULL, NULL));
}

sqlite3_stmt *database_prepare(struct database *database, const char *statement)
{
    sqlite3_stmt **prepared = VECTOR_ADD(&database->statements);
    if (!database->failed)
        database_check(database,
                       sqlite3_prepare_v2(database->connection, statement, -1, prepared, NULL));
    return *prepared;
}

void database_step(struct database *database, sqlite3_stmt *statement)
{
    if (database->failed)
        return;
    database_check(database, sqlite3_step(statement));
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}
