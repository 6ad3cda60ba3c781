/* How a parameter is declared, and the value that it takes. */
#ifndef TENON_MCA_PARAMETER_H
#define TENON_MCA_PARAMETER_H

#include <tenon/mca/table.h>

enum {
    TENON_PARAMETER_TEXT = 0,
    TENON_PARAMETER_BOOLEAN = 1,
    TENON_PARAMETER_INTEGER = 2,
    TENON_PARAMETER_REAL = 3,
    TENON_PARAMETER_SIZE = 4,        /* bytes; written 4096, 64K or 1.5MiB */
    TENON_PARAMETER_DURATION = 5,    /* written 500ms, 30s, 2m, or as bare seconds */
    TENON_PARAMETER_CHOICE = 6,      /* one of `choices` */
    TENON_PARAMETER_LIST = 7,        /* comma-separated words */
    TENON_PARAMETER_PATH = 8,        /* a leading ~ is expanded */
    TENON_PARAMETER_PATH_LIST = 9,   /* comma-separated paths */
    TENON_PARAMETER_SEARCH_PATH = 10 /* colon-separated paths */
};

enum {
    /* Start-up fails unless the value is equal on all ranks. A choice that must be the same on all ranks may depend
     * only on such parameters. */
    TENON_PARAMETER_UNIFORM = 1,
    /* Every value in its range is safe, and changes results by rounding at most, so `tenon tune` may search them. */
    TENON_PARAMETER_TUNABLE = 2
};

/* All values are written as a user would write them. */
typedef struct tenon_parameter {
    /* Lower-case letters, digits and underscores. Users see the name with the prefix FRAMEWORK_COMPONENT_. */
    const char* name;
    uint32_t type;
    uint32_t flags TENON_ZERO_IF_OMITTED;
    /* NULL means "unset", which a user can also ask for with an empty value. */
    const char* default_value TENON_ZERO_IF_OMITTED;
    /* Inclusive bounds of a number, size or duration; NULL for none. */
    const char* minimum TENON_ZERO_IF_OMITTED;
    const char* maximum TENON_ZERO_IF_OMITTED;
    /* The values of a TENON_PARAMETER_CHOICE, comma-separated. */
    const char* choices TENON_ZERO_IF_OMITTED;
    const char* help TENON_ZERO_IF_OMITTED;
    /* Other full names, comma-separated. Using a deprecated one gets a warning. */
    const char* synonyms TENON_ZERO_IF_OMITTED;
    const char* deprecated_names TENON_ZERO_IF_OMITTED;
    /* A dependency's environment variable, such as UCX_TLS, that this parameter shadows. The default
     * must be NULL. When the parameter is set, the host exports it before it first queries the
     * component; otherwise the variable is left alone. */
    const char* variable TENON_ZERO_IF_OMITTED;
} tenon_parameter;

typedef struct tenon_value {
    int32_t is_set;   /* when 0, the numbers are 0 and the text is empty */
    int64_t integer;  /* an integer; 0 or 1; bytes; nanoseconds; the index of a choice */
    double real;      /* a real number */
    const char* text; /* the canonical spelling, of any type; valid as long as the host table is */
} tenon_value;

#endif
