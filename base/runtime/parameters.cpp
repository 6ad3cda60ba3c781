#include "base/runtime/configure.hpp"

#include <array>

namespace tenon::base {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "coll_check",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "false",
                    .help = "The ranks meet before and after each collective that moves data, so that a disagreement "
                            "or a failure is an error in that very call on all of them."},
    tenon_parameter{.name = "coll_eager_size",
                    .type = TENON_PARAMETER_SIZE,
                    .help =
                        "The most that a collective sends to a rank unasked. The receiver fetches what is larger. A "
                        "transport's largest message caps it. If unset, 8K, or more if the transport advises that."},
    tenon_parameter{.name = "coll_instruction_set",
                    .type = TENON_PARAMETER_CHOICE,
                    .default_value = "auto",
                    .choices = "auto,baseline,avx2,avx512",
                    .help = "The vector instructions of reductions. With auto, the best that the CPU has."},
    tenon_parameter{.name = "mailbox_batch_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "8K",
                    .minimum = "64",
                    .maximum = "1M",
                    .help = "Bytes that a thread gathers for one rank before they leave together. A transport's "
                            "largest message caps it."},
    tenon_parameter{.name = "mailbox_poll_on_send",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "Run handlers at every send, so that re-entrancy bugs show in a small job."},
    tenon_parameter{.name = "mailbox_single_copy_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "256K",
                    .help = "The smallest message that its receiver fetches straight from the sender's memory, where "
                            "the transport can."},
    tenon_parameter{.name = "mailbox_window",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "256K",
                    .minimum = "1K",
                    .maximum = "1G",
                    .help = "Bytes that one rank may have unhandled in one mailbox of another before its sends wait."},
    tenon_parameter{.name = "memory_backing",
                    .type = TENON_PARAMETER_CHOICE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "auto",
                    .choices = "auto,file",
                    .help = "What holds a node's shared memory. With auto it is a memfd, or a file in memory_directory "
                            "if the ranks cannot open each other's descriptors."},
    tenon_parameter{.name = "memory_directory",
                    .type = TENON_PARAMETER_PATH,
                    .default_value = "/dev/shm",
                    .help = "A tmpfs folder for that file."},
    tenon_parameter{.name = "memory_limit",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .minimum = "1M",
                    .maximum = "64T",
                    .help = "The most symmetric memory on each rank. It costs only address space. If unset, it is "
                            "twice the rank's share of the machine's memory."},
    tenon_parameter{.name = "scheduler_cpus",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "The CPUs that workers are pinned to, by the kernel's numbers: 0-3,8. A rank takes its "
                            "part of those that it is bound to, and has a worker for each. The first is left to the "
                            "program's own thread, which is not moved."},
    tenon_parameter{
        .name = "scheduler_workers",
        .type = TENON_PARAMETER_INTEGER,
        .minimum = "1",
        .maximum = "4096",
        .help = "Threads that run tasks, the waiting caller included. If unset, the rank's share of the CPUs."},
    tenon_parameter{.name = "startup_alone",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "Run as a job of one rank, whatever launcher has started this process."},
    tenon_parameter{.name = "startup_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "5m",
                    .minimum = "1ms",
                    .maximum = "1000h",
                    .help = "How long a rank waits for the others at each step of start-up."},
    tenon_parameter{.name = "trace_file",
                    .type = TENON_PARAMETER_PATH,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .help = "Where rank 0 writes all ranks' tasks, waits and collectives at the shutdown, for Perfetto "
                            "to open. If unset, nothing is traced."},
    tenon_parameter{
        .name = "trace_limit",
        .type = TENON_PARAMETER_INTEGER,
        .default_value = "1000000",
        .minimum = "1",
        .maximum = "1000000000",
        .help =
            "The most events that a rank keeps for the trace, at 56 bytes each. Later ones are counted and dropped."},
    tenon_parameter{.name = "transport_batch_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "32K",
                    .minimum = "64",
                    .maximum = "1M",
                    .help = "Bytes of small puts and atomics that gather for one rank before they leave together. A "
                            "transport's largest message caps it."},
    tenon_parameter{.name = "transport_connect_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "30s",
                    .minimum = "1ms",
                    .maximum = "1000h",
                    .help = "How long a rank waits for the first answer on a new network connection."},
    tenon_parameter{.name = "transport_if_exclude",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = "docker*,br-*,virbr*,podman*,cni*,lxcbr*,lxdbr*",
                    .help = "Network interfaces that are not used, unless transport_if_include has their exact name. "
                            "By name, pattern or CIDR."},
    tenon_parameter{.name = "transport_if_include",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = "",
                    .help = "The network interfaces to use, best first: by name, pattern or CIDR. If empty, loopback "
                            "on one node, and any other across nodes."},
    tenon_parameter{.name = "transport_links",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "1",
                    .minimum = "1",
                    .maximum = "16",
                    .help = "Network connections to each peer. They take the interfaces or devices in turn, and large "
                            "transfers are striped across them."},
    tenon_parameter{.name = "transport_message_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "65K",
                    .minimum = "2K",
                    .maximum = "16M",
                    .help = "The largest message on a network, and the size of a buffer in its pool."},
    tenon_parameter{.name = "transport_piece_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "1G",
                    .minimum = "1K",
                    .help = "The most that one operation of a network's library moves. Its own limit caps it."},
    tenon_parameter{.name = "transport_pool_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "8M",
                    .maximum = "1T",
                    .help = "The most registered memory for a network's messages and small transfers. There are always "
                            "at least four buffers."},
    tenon_parameter{.name = "transport_small_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "1K",
                    .help = "The largest put or get that crosses a network as a message, where puts and atomics can "
                            "share one. With 0, all are the library's own operations."},
    tenon_parameter{.name = "wait_spin",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "50us",
                    .maximum = "1000h",
                    .help = "How long a wait spins before it yields. It never spins when ranks outnumber CPUs."},
    tenon_parameter{.name = "wait_yield",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "1ms",
                    .maximum = "1000h",
                    .help = "How long a wait yields its CPU before it sleeps."},
};

}  // namespace

std::span<const tenon_parameter> runtime_parameters() { return parameters; }

}  // namespace tenon::base
