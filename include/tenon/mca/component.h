/* A component is a module named tenon_FRAMEWORK_NAME.so that exports tenon_component_entry. */
#ifndef TENON_MCA_COMPONENT_H
#define TENON_MCA_COMPONENT_H

#include <tenon/mca/host.h>
#include <tenon/mca/parameter.h>
#include <tenon/mca/table.h>

#define TENON_COMPONENT_MAJOR 1
#define TENON_COMPONENT_MINOR 0
#define TENON_COMPONENT_HEADER {sizeof(tenon_component), TENON_COMPONENT_MAJOR, TENON_COMPONENT_MINOR}

enum {
    /* A barrier or coll that works only in a real job, so `tenon check` does not simulate it. */
    TENON_COMPONENT_NEEDS_HARDWARE = 1,

    /* A wrapper: a component that stands in front of the next candidate, and may delegate any call to it. The host
     * creates that candidate's object first, and destroys it last. A host before version 1.2 of host.h has no wrappers.
     *
     * A barrier or coll finds it as its child TENON_CHILD_FLAT. Any other wrapper gets it from the host's `next`, and
     * needs only `query` and `create` or `open`: the host passes an entry that it lacks straight on. Its `create` or
     * `open` finds the number of workers or the traits as the wrapped component has left them. The host goes by the
     * wrapped component's optional entries when it chooses how to work, and a wrapper cannot add to those. */
    TENON_COMPONENT_WRAPS = 2
};

/* The descriptor. It and all that it points to are constant while the module is loaded. */
typedef struct tenon_component {
    tenon_table_header header;       /* TENON_COMPONENT_HEADER */
    const char* framework;           /* as in the file's name */
    const char* name;                /* as in the file's name: lower-case letters, digits and underscores */
    const char* version;             /* the component's own, in any form */
    const char* description;         /* one line */
    const tenon_table_header* table; /* the header of the framework's table */
    const tenon_parameter* parameters TENON_ZERO_IF_OMITTED;
    uint32_t parameter_count TENON_ZERO_IF_OMITTED;
    uint32_t parameter_size TENON_ZERO_IF_OMITTED; /* sizeof(tenon_parameter) */
    /* The environment variables that its libraries read, as comma-separated patterns: "FI_*". While
     * the component is allowed, `tenon run` forwards those to other hosts. */
    const char* variables TENON_ZERO_IF_OMITTED;
    uint64_t flags TENON_ZERO_IF_OMITTED;
} tenon_component;

#ifdef __cplusplus
extern "C" {
#endif

/* Called once for each runtime, and by the tenon command, whether or not the component is then chosen. So touch no
 * hardware and load no large library here. Returns the descriptor, or NULL after host->fail to refuse this host. */
__attribute__((visibility("default"))) const tenon_component* tenon_component_entry(const tenon_host* host);

#ifdef __cplusplus
}
#endif

#endif
