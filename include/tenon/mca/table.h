/* What every table of the plugin ABI shares: its header and the statuses that its entries return. */
#ifndef TENON_MCA_TABLE_H
#define TENON_MCA_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* The first member of every table. Within a major version entries are only appended, so each side reads no further
 * than the other's `size`. The host never uses a table of another major version. */
typedef struct tenon_table_header {
    uint32_t size; /* of the whole table in bytes, as its author compiled it */
    uint16_t major;
    uint16_t minor;
} tenon_table_header;

/* Whether the other side's table is long enough to have an entry that a later minor has added. */
#define TENON_HAS_ENTRY(table, entry) \
    ((size_t)((const char*)(&(table)->entry + 1) - (const char*)(table)) <= (table)->header.size)

/* TENON_DECLINED and the negative statuses come with a reason: return them through tenon_host.fail,
 * or pass on the status of a host service that has just failed. */
typedef int32_t tenon_status;
enum {
    TENON_OK = 0,         /* done */
    TENON_PENDING = 1,    /* begun, and not yet done, unless the entry says otherwise */
    TENON_RETRY = 2,      /* nothing happened; the same call can succeed later */
    TENON_DECLINED = 3,   /* nothing happened, and the host should use an alternative */
    TENON_ERROR = -1,     /* failed */
    TENON_NO_MEMORY = -2, /* failed for lack of memory; a smaller request may succeed */
    TENON_MISUSE = -3     /* failed because of what the program has asked for */
};

/* Lets C++ leave members out of a designated initialiser without a warning, as C does. */
#ifdef __cplusplus
#define TENON_ZERO_IF_OMITTED = {}
#else
#define TENON_ZERO_IF_OMITTED
#endif

#endif
