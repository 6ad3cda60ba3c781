/* The layout of the plugin ABI, with pointers of 8 bytes. Within a major, lines are only ever added here. A structure
 * whose size is given lies in arrays or in the other side's memory, and cannot grow. */
#include <tenon/mca/barrier.h>
#include <tenon/mca/coll.h>
#include <tenon/mca/pacer.h>
#include <tenon/mca/scheduler.h>
#include <tenon/mca/transport.h>

#define AT(type, member, offset, size) \
    _Static_assert(offsetof(type, member) == (offset) && sizeof(((type*)0)->member) == (size), #type "." #member)
#define IS(constant, value) _Static_assert((constant) == (value), #constant)

/* NOLINTBEGIN(bugprone-sizeof-expression) */
AT(tenon_barrier_table, header, 0, 8);
AT(tenon_barrier_table, query, 8, 8);
AT(tenon_barrier_table, create, 16, 8);
AT(tenon_barrier_table, destroy, 24, 8);
AT(tenon_barrier_table, start, 32, 8);
AT(tenon_barrier_table, test, 40, 8);
AT(tenon_barrier_table, cancel, 48, 8);
AT(tenon_barrier_table, wait, 56, 8);
AT(tenon_barrier_table, round, 64, 8);

AT(tenon_coll_call, operation, 0, 4);
AT(tenon_coll_call, root, 4, 4);
AT(tenon_coll_call, signature, 8, 8);
AT(tenon_coll_call, input, 16, 8);
AT(tenon_coll_call, output, 24, 8);
AT(tenon_coll_call, size, 32, 8);
AT(tenon_coll_call, element_size, 40, 8);
AT(tenon_coll_call, input_offsets, 48, 8);
AT(tenon_coll_call, output_offsets, 56, 8);
AT(tenon_coll_call, combine, 64, 8);
AT(tenon_coll_call, reducer, 72, 8);
AT(tenon_coll_call, element_kind, 80, 4);
AT(tenon_coll_call, reduction, 84, 4);
IS(sizeof(tenon_coll_call), 104);

AT(tenon_coll_table, header, 0, 8);
AT(tenon_coll_table, query, 8, 8);
AT(tenon_coll_table, create, 16, 8);
AT(tenon_coll_table, destroy, 24, 8);
AT(tenon_coll_table, start, 32, 8);
AT(tenon_coll_table, test, 40, 8);
AT(tenon_coll_table, cancel, 48, 8);
AT(tenon_coll_table, wait, 56, 8);
AT(tenon_coll_table, priority_for, 64, 8);

AT(tenon_component, header, 0, 8);
AT(tenon_component, framework, 8, 8);
AT(tenon_component, name, 16, 8);
AT(tenon_component, version, 24, 8);
AT(tenon_component, description, 32, 8);
AT(tenon_component, table, 40, 8);
AT(tenon_component, parameters, 48, 8);
AT(tenon_component, parameter_count, 56, 4);
AT(tenon_component, parameter_size, 60, 4);
AT(tenon_component, variables, 64, 8);
AT(tenon_component, flags, 72, 8);

AT(tenon_job, struct_size, 0, 4);
AT(tenon_job, rank, 4, 4);
AT(tenon_job, ranks, 8, 4);
AT(tenon_job, local_rank, 12, 4);
AT(tenon_job, local_ranks, 16, 4);
AT(tenon_job, nodes, 20, 4);

AT(tenon_host, header, 0, 8);
AT(tenon_host, context, 8, 8);
AT(tenon_host, log, 16, 8);
AT(tenon_host, fail, 24, 8);
AT(tenon_host, parameter, 32, 8);
AT(tenon_host, job, 40, 8);
AT(tenon_host, local_rank_of, 48, 8);
AT(tenon_host, bind_worker, 56, 8);
AT(tenon_host, worker_distance, 64, 8);
AT(tenon_host, worker_idle, 72, 8);
AT(tenon_host, wake, 80, 8);
AT(tenon_host, lose_peer, 88, 8);
AT(tenon_host, has_failed, 96, 8);
AT(tenon_host, publish, 104, 8);
AT(tenon_host, lookup, 112, 8);
AT(tenon_host, job_blob, 120, 8);
AT(tenon_host, map_node_memory, 128, 8);
AT(tenon_host, commit_node_memory, 136, 8);
AT(tenon_host, decommit_node_memory, 144, 8);
AT(tenon_host, acquire_region, 152, 8);
AT(tenon_host, release_region, 160, 8);
AT(tenon_host, find_extension, 168, 8);
#if TENON_HOST_MINOR >= 1
AT(tenon_host, may_be_stopped, 176, 8);
#endif
#if TENON_HOST_MINOR >= 2
AT(tenon_host, next, 184, 8);
AT(tenon_next, struct_size, 0, 4);
AT(tenon_next, name, 8, 8);
AT(tenon_next, table, 16, 8);
AT(tenon_next, object, 24, 8);
#endif

AT(tenon_pacer_tensor, struct_size, 0, 4);
AT(tenon_pacer_tensor, priority, 4, 4);
AT(tenon_pacer_tensor, id, 8, 8);
AT(tenon_pacer_tensor, name, 16, 8);
AT(tenon_pacer_tensor, bytes, 24, 8);
AT(tenon_pacer_tensor, element_size, 32, 8);
AT(tenon_pacer_tensor, kind, 40, 8);

AT(tenon_pacer_piece, tensor, 0, 8);
AT(tenon_pacer_piece, bytes, 8, 8);
IS(sizeof(tenon_pacer_piece), 16);

AT(tenon_pacer_load, struct_size, 0, 4);
AT(tenon_pacer_load, chunks, 4, 4);
AT(tenon_pacer_load, bytes, 8, 8);

AT(tenon_pacer_table, header, 0, 8);
AT(tenon_pacer_table, query, 8, 8);
AT(tenon_pacer_table, create, 16, 8);
AT(tenon_pacer_table, destroy, 24, 8);
AT(tenon_pacer_table, add, 32, 8);
AT(tenon_pacer_table, next, 40, 8);

AT(tenon_parameter, name, 0, 8);
AT(tenon_parameter, type, 8, 4);
AT(tenon_parameter, flags, 12, 4);
AT(tenon_parameter, default_value, 16, 8);
AT(tenon_parameter, minimum, 24, 8);
AT(tenon_parameter, maximum, 32, 8);
AT(tenon_parameter, choices, 40, 8);
AT(tenon_parameter, help, 48, 8);
AT(tenon_parameter, synonyms, 56, 8);
AT(tenon_parameter, deprecated_names, 64, 8);
AT(tenon_parameter, variable, 72, 8);

AT(tenon_value, is_set, 0, 4);
AT(tenon_value, integer, 8, 8);
AT(tenon_value, real, 16, 8);
AT(tenon_value, text, 24, 8);
IS(sizeof(tenon_value), 32);

AT(tenon_region, address, 0, 8);
AT(tenon_region, size, 8, 8);
AT(tenon_region, handle, 16, 8);
AT(tenon_region, key, 24, 8);
AT(tenon_region, key_size, 32, 8);
IS(sizeof(tenon_region), 40);

AT(tenon_registrar, transport, 0, 8);
AT(tenon_registrar, register_region, 8, 8);
AT(tenon_registrar, deregister_region, 16, 8);

AT(tenon_rcache_counters, struct_size, 0, 4);
AT(tenon_rcache_counters, hits, 8, 8);
AT(tenon_rcache_counters, misses, 16, 8);
AT(tenon_rcache_counters, evictions, 24, 8);
AT(tenon_rcache_counters, invalidations, 32, 8);

AT(tenon_rcache_table, header, 0, 8);
AT(tenon_rcache_table, query, 8, 8);
AT(tenon_rcache_table, create, 16, 8);
AT(tenon_rcache_table, destroy, 24, 8);
AT(tenon_rcache_table, acquire, 32, 8);
AT(tenon_rcache_table, release, 40, 8);
AT(tenon_rcache_table, invalidate, 48, 8);
AT(tenon_rcache_table, counters, 56, 8);
#if TENON_RCACHE_MINOR >= 1
AT(tenon_rcache_table, manage, 64, 8);
#endif

AT(tenon_task, run, 0, 8);
AT(tenon_task, depth, 8, 4);
AT(tenon_task, place, 12, 4);
AT(tenon_task, links, 16, 16);
AT(tenon_task, lineage, 32, 8);

AT(tenon_task_filter, least_depth, 0, 4);
AT(tenon_task_filter, lineage_mask, 8, 8);
AT(tenon_task_filter, lineage, 16, 8);
IS(sizeof(tenon_task_filter), 24);

AT(tenon_worker_counters, struct_size, 0, 4);
AT(tenon_worker_counters, stolen, 8, 8);
AT(tenon_worker_counters, slept, 16, 8);

AT(tenon_scheduler_table, header, 0, 8);
AT(tenon_scheduler_table, query, 8, 8);
AT(tenon_scheduler_table, create, 16, 8);
AT(tenon_scheduler_table, destroy, 24, 8);
AT(tenon_scheduler_table, submit, 32, 8);
AT(tenon_scheduler_table, run_one, 40, 8);
AT(tenon_scheduler_table, test_idle, 48, 8);
AT(tenon_scheduler_table, withdraw, 56, 8);
AT(tenon_scheduler_table, stop, 64, 8);
AT(tenon_scheduler_table, counters, 72, 8);

AT(tenon_table_header, size, 0, 4);
AT(tenon_table_header, major, 4, 2);
AT(tenon_table_header, minor, 6, 2);
IS(sizeof(tenon_table_header), 8);

AT(tenon_team_shape, struct_size, 0, 4);
AT(tenon_team_shape, ranks, 4, 4);
AT(tenon_team_shape, nodes, 8, 4);
AT(tenon_team_shape, ranks_per_node, 12, 4);
AT(tenon_team_shape, crowded, 16, 4);
AT(tenon_team_shape, mapped, 20, 4);
#if TENON_TEAM_MINOR >= 1
AT(tenon_team_shape, guest, 24, 4);
#endif

AT(tenon_team_offer, struct_size, 0, 4);
AT(tenon_team_offer, priority, 4, 4);
AT(tenon_team_offer, flag_count, 8, 4);
AT(tenon_team_offer, shared_size, 12, 4);
AT(tenon_team_offer, grouping, 16, 4);
AT(tenon_team_offer, largest_group, 20, 4);
AT(tenon_team_offer, children, 24, 24);
#if TENON_TEAM_MINOR >= 1
AT(tenon_team_offer, delegates, 48, 4);
#endif

AT(tenon_flag, value, 0, 8);
AT(tenon_flag, reserved, 8, 120);
IS(sizeof(tenon_flag), 128);

AT(tenon_child, context, 0, 8);
AT(tenon_child, rank, 8, 4);
AT(tenon_child, ranks, 12, 4);
AT(tenon_child, start, 16, 8);
AT(tenon_child, test, 24, 8);

AT(tenon_team, header, 0, 8);
AT(tenon_team, context, 8, 8);
AT(tenon_team, shape, 16, 8);
AT(tenon_team, rank, 24, 4);
AT(tenon_team, flags, 32, 8);
AT(tenon_team, signal, 40, 8);
AT(tenon_team, send, 48, 8);
AT(tenon_team, receive, 56, 8);
AT(tenon_team, test, 64, 8);
AT(tenon_team, shared, 72, 8);
AT(tenon_team, memory_of, 80, 8);
AT(tenon_team, memory_size, 88, 8);
AT(tenon_team, allocate, 96, 8);
AT(tenon_team, wake, 104, 8);
AT(tenon_team, group_of, 112, 8);
AT(tenon_team, children, 120, 24);
AT(tenon_team, id, 144, 8);
AT(tenon_team, job_rank_of, 152, 8);

AT(tenon_transport_traits, struct_size, 0, 4);
AT(tenon_transport_traits, flags, 4, 4);
AT(tenon_transport_traits, largest_message, 8, 8);
AT(tenon_transport_traits, eager_size, 16, 8);

AT(tenon_message, source, 0, 4);
AT(tenon_message, tag, 8, 8);
AT(tenon_message, data, 16, 8);
AT(tenon_message, size, 24, 8);
IS(sizeof(tenon_message), 32);

AT(tenon_remote, handle, 0, 8);
AT(tenon_remote, mapped, 8, 8);
IS(sizeof(tenon_remote), 16);

AT(tenon_completion, done, 0, 8);
IS(sizeof(tenon_completion), 8);

AT(tenon_atomic, operation, 0, 4);
AT(tenon_atomic, width, 4, 4);
AT(tenon_atomic, operand, 8, 8);
AT(tenon_atomic, expected, 16, 8);
AT(tenon_atomic, previous, 24, 8);
IS(sizeof(tenon_atomic), 32);

AT(tenon_transport_table, header, 0, 8);
AT(tenon_transport_table, query, 8, 8);
AT(tenon_transport_table, open, 16, 8);
AT(tenon_transport_table, close, 24, 8);
AT(tenon_transport_table, connect, 32, 8);
AT(tenon_transport_table, send, 40, 8);
AT(tenon_transport_table, receive, 48, 8);
AT(tenon_transport_table, consume, 56, 8);
AT(tenon_transport_table, register_region, 64, 8);
AT(tenon_transport_table, deregister_region, 72, 8);
AT(tenon_transport_table, attach, 80, 8);
AT(tenon_transport_table, detach, 88, 8);
AT(tenon_transport_table, put, 96, 8);
AT(tenon_transport_table, get, 104, 8);
AT(tenon_transport_table, atomic, 112, 8);
AT(tenon_transport_table, flush, 120, 8);
AT(tenon_transport_table, reserve, 128, 8);
AT(tenon_transport_table, commit, 136, 8);
AT(tenon_transport_table, decommit, 144, 8);
AT(tenon_transport_table, prepare_sleep, 152, 8);
AT(tenon_transport_table, halt, 160, 8);
AT(tenon_transport_table, prepare_job, 168, 8);
AT(tenon_transport_table, extension, 176, 8);

IS(TENON_COLL_BROADCAST, 0);
IS(TENON_COLL_REDUCE, 1);
IS(TENON_COLL_ALLREDUCE, 2);
IS(TENON_COLL_REDUCE_SCATTER, 3);
IS(TENON_COLL_GATHER, 4);
IS(TENON_COLL_SCATTER, 5);
IS(TENON_COLL_ALLGATHER, 6);
IS(TENON_COLL_ALLGATHERV, 7);
IS(TENON_COLL_ALLTOALL, 8);
IS(TENON_COLL_ALLTOALLV, 9);
IS(TENON_COLL_INCLUSIVE_SCAN, 10);
IS(TENON_COLL_EXCLUSIVE_SCAN, 11);
IS(TENON_ELEMENT_OPAQUE, 0);
IS(TENON_ELEMENT_FLOATING_POINT, 1);
IS(TENON_ELEMENT_SIGNED, 2);
IS(TENON_ELEMENT_UNSIGNED, 3);
IS(TENON_ELEMENT_COMPLEX, 4);
IS(TENON_ELEMENT_BOOLEAN, 5);
IS(TENON_REDUCTION_OPAQUE, 0);
IS(TENON_REDUCTION_SUM, 1);
IS(TENON_REDUCTION_PRODUCT, 2);
IS(TENON_REDUCTION_MIN, 3);
IS(TENON_REDUCTION_MAX, 4);
IS(TENON_REDUCTION_BIT_AND, 5);
IS(TENON_REDUCTION_BIT_OR, 6);
IS(TENON_REDUCTION_BIT_XOR, 7);
IS(TENON_COMPONENT_NEEDS_HARDWARE, 1);
IS(TENON_LOG_WARNING, 0);
IS(TENON_LOG_DETAIL, 1);
IS(TENON_PARAMETER_TEXT, 0);
IS(TENON_PARAMETER_BOOLEAN, 1);
IS(TENON_PARAMETER_INTEGER, 2);
IS(TENON_PARAMETER_REAL, 3);
IS(TENON_PARAMETER_SIZE, 4);
IS(TENON_PARAMETER_DURATION, 5);
IS(TENON_PARAMETER_CHOICE, 6);
IS(TENON_PARAMETER_LIST, 7);
IS(TENON_PARAMETER_PATH, 8);
IS(TENON_PARAMETER_PATH_LIST, 9);
IS(TENON_PARAMETER_SEARCH_PATH, 10);
IS(TENON_PARAMETER_UNIFORM, 1);
IS(TENON_PARAMETER_TUNABLE, 2);
IS(TENON_OK, 0);
IS(TENON_PENDING, 1);
IS(TENON_RETRY, 2);
IS(TENON_DECLINED, 3);
IS(TENON_ERROR, -1);
IS(TENON_NO_MEMORY, -2);
IS(TENON_MISUSE, -3);
IS(TENON_GROUPING_NONE, 0);
IS(TENON_GROUPING_NODE, 1);
IS(TENON_GROUPING_PACKAGE, 2);
IS(TENON_CHILD_GROUP, 0);
IS(TENON_CHILD_LEADERS, 1);
IS(TENON_CHILD_FLAT, 2);
IS(TENON_CHILD_COUNT, 3);
IS(TENON_TRANSPORT_CROSSES_NODES, 1);
IS(TENON_TRANSPORT_REACHES_ALL, 2);
IS(TENON_TRANSPORT_COHERENT_ATOMICS, 4);
IS(TENON_TRANSPORT_FREE_REGISTRATION, 8);
IS(TENON_ATOMIC_ADD, 0);
IS(TENON_ATOMIC_BIT_AND, 1);
IS(TENON_ATOMIC_BIT_OR, 2);
IS(TENON_ATOMIC_BIT_XOR, 3);
IS(TENON_ATOMIC_EXCHANGE, 4);
IS(TENON_ATOMIC_COMPARE_EXCHANGE, 5);
IS(TENON_BARRIER_MAJOR, 1);
IS(TENON_COLL_MAJOR, 1);
IS(TENON_COMPONENT_MAJOR, 1);
IS(TENON_HOST_MAJOR, 1);
IS(TENON_PACER_MAJOR, 1);
IS(TENON_RCACHE_MAJOR, 1);
IS(TENON_SCHEDULER_MAJOR, 1);
IS(TENON_TEAM_MAJOR, 1);
IS(TENON_TRANSPORT_MAJOR, 1);
/* NOLINTEND(bugprone-sizeof-expression) */
