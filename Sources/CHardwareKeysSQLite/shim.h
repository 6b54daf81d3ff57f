#pragma once

#include <sqlite3.h>

// Swift cannot import SQLITE_TRANSIENT, which is a cast. A null pointer would bind NULL, not an empty blob.
static inline int hwk_sqlite_bind_copy(sqlite3_stmt *statement, int index, const void *bytes, sqlite3_uint64 count) {
    return sqlite3_bind_blob64(statement, index, count ? bytes : "", count, SQLITE_TRANSIENT);
}
