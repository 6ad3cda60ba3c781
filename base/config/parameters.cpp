// Declares the parameters that belong to the runtime itself, and to no framework or component.
#include "base/config/configure.hpp"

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
                    .flags = TENON_PARAMETER_TUNABLE,
                    .help =
                        "The most that a collective sends to a rank unasked. What is larger waits for the receiver. A "
                        "transport's limit caps it. If unset, 8K, or more if the transport advises that."},
    tenon_parameter{.name = "coll_instruction_set",
                    .type = TENON_PARAMETER_CHOICE,
                    .default_value = "auto",
                    .choices = "auto,baseline,avx2,avx512",
                    .help = "The vector instructions of reductions. With auto, the best that the CPU has."},
    tenon_parameter{.name = "launch_env_exclude",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = "",
                    .help = "Patterns of environment variables that `tenon run` does not forward to other hosts, "
                            "unless -x names them."},
    tenon_parameter{.name = "launch_env_include",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = "",
                    .help = "Patterns of environment variables, such as OMP_*, that `tenon run` forwards to other "
                            "hosts, beside Tenon's own and those of the allowed components."},
    tenon_parameter{.name = "lifeline_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "6s",
                    .maximum = "100h",
                    .help = "How long a host may be cut off from the network before the job fails. With 0, hosts hold "
                            "no TCP connections to watch each other."},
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
                    .help = "A tmpfs folder for the file that a node's ranks share, where that needs a name."},
    tenon_parameter{.name = "memory_fork_copy",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "true",
                    .help = "Copy the rank's symmetric arrays for a child of fork. If false, the child reads them in "
                            "the node's shared memory, and sees later changes."},
    tenon_parameter{.name = "memory_huge_pages",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "true",
                    .help = "Ask the kernel for huge pages inside large blocks of symmetric memory."},
    tenon_parameter{.name = "memory_limit",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .minimum = "1M",
                    .maximum = "64T",
                    .help = "The most symmetric memory on each rank. It costs only address space. If unset, it is "
                            "twice the rank's share of the machine's memory."},
    tenon_parameter{.name = "mpi_team_calls",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "512",
                    .minimum = "0",
                    .maximum = "1000000000",
                    .help =
                        "Under `tenon mpi`, the collective calls that a communicator makes through the MPI before it "
                        "gets a team. Large calls count for more."},
    tenon_parameter{.name = "pacer_chunk_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "4M",
                    .minimum = "1",
                    .maximum = "1T",
                    .help = "The bytes of a named collective that are scheduled at once. A chunk has whole elements."},
    tenon_parameter{.name = "pacer_compression",
                    .type = TENON_PARAMETER_CHOICE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "off",
                    .choices = "off,bf16,fp16",
                    .help = "The form in which chunks of named sums of floats travel. The rounding error is carried "
                            "into that name's later sums."},
    tenon_parameter{.name = "pacer_compression_probability",
                    .type = TENON_PARAMETER_REAL,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "1",
                    .minimum = "0",
                    .maximum = "1",
                    .help = "The chance that such a chunk is compressed."},
    tenon_parameter{.name = "pacer_compression_seed",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .help = "The seed from which all ranks draw that chance."},
    tenon_parameter{.name = "pacer_reproducible",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "false",
                    .help =
                        "Named reductions combine each element in the order of the ranks, so that their bits depend "
                        "on nothing else. It excludes compression."},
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
    tenon_parameter{.name = "send_eager_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_TUNABLE,
                    .help = "The largest message that `send` sends without waiting for its receive. A transport's "
                            "limit caps it. If unset, 8K, or more if the transport advises that."},
    tenon_parameter{.name = "send_single_copy_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_TUNABLE,
                    .help =
                        "The smallest blocking `send` within a node that its receiver fetches straight from the "
                        "sender's private memory. If unset, all go through shared memory, unless ranks share CPUs."},
    tenon_parameter{.name = "send_window",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "1M",
                    .minimum = "1K",
                    .maximum = "1G",
                    .help = "Bytes that one rank may have sent to another and not had received before its sends wait. "
                            "Each message counts 256 bytes more than it has."},
    tenon_parameter{.name = "stage_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "90s",
                    .maximum = "1000h",
                    .help = "How long a shared file system may take to show a file that another rank has written."},
    tenon_parameter{.name = "stall_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .maximum = "1000h",
                    .help = "How long a wait may stall before the job fails with tenon::Stalled. 0 means never."},
    tenon_parameter{.name = "stall_warning",
                    .type = TENON_PARAMETER_DURATION,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "60s",
                    .maximum = "1000h",
                    .help = "How long a wait may stall before a report says who is missing. 0 means never."},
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
    tenon_parameter{.name = "task_on_main_thread",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "Let the thread that made the Runtime run any task while it waits, in place of a deputy "
                            "thread. A task that blocks there goes on only while that thread waits or polls."},
    tenon_parameter{.name = "task_overflow_report",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "true",
                    .help = "Report a task's stack overflow as one. For that, the first task installs a handler for "
                            "SIGSEGV, unless the process has one."},
    tenon_parameter{.name = "task_stack_limit",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "25000",
                    .minimum = "1",
                    .maximum = "100000000",
                    .help = "The most stacks that a rank's tasks have at once. Further tasks wait for one. Each takes "
                            "two of the process's vm.max_map_count mappings."},
    tenon_parameter{.name = "task_stack_size",
                    .type = TENON_PARAMETER_SIZE,
                    .minimum = "128K",
                    .maximum = "64G",
                    .help = "The size of a task's stack, of which at least half is free when the task begins. Only "
                            "touched pages take memory. If unset, 8M."},
    tenon_parameter{.name = "trace_file",
                    .type = TENON_PARAMETER_PATH,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .help = "Where rank 0 writes all ranks' tasks, waits and collectives at the shutdown, for Perfetto "
                            "to open. If unset, nothing is traced."},
    tenon_parameter{
        .name = "trace_event_limit",
        .type = TENON_PARAMETER_INTEGER,
        .default_value = "1000000",
        .minimum = "1",
        .maximum = "1000000000",
        .help =
            "The most events that a rank keeps for the trace, at 72 bytes each. Later ones are counted and dropped."},
    tenon_parameter{.name = "transport_batch_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_TUNABLE,
                    .default_value = "60K",  // with its headers, it fits the 64 KiB that the kernel sends as one piece
                    .minimum = "64",
                    .maximum = "1M",
                    .help = "Bytes of small puts and atomics that gather for one rank before they leave together. A "
                            "transport's largest message caps it."},
    tenon_parameter{.name = "transport_connect_timeout",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "30s",
                    .minimum = "1ms",
                    .maximum = "1000h",
                    .help = "How long a rank waits for the first answer on a new network connection. It begins anew "
                            "whenever either rank has been stopped, as under a debugger."},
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
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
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
                    .help = "The most that one operation of a network's library moves. Its own limit caps it, and so "
                            "do 1000 KiB on libfabric over TCP."},
    tenon_parameter{.name = "transport_pool_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "8M",
                    .maximum = "1T",
                    .help = "The most registered memory for a network's messages and small transfers. There are always "
                            "at least four buffers."},
    tenon_parameter{.name = "transport_port_max",
                    .type = TENON_PARAMETER_INTEGER,
                    .minimum = "1",
                    .maximum = "65535",
                    .help = "The highest port that the transport tcp and the lifelines listen on."},
    tenon_parameter{.name = "transport_port_min",
                    .type = TENON_PARAMETER_INTEGER,
                    .minimum = "1",
                    .maximum = "65535",
                    .help = "The lowest port that the transport tcp and the lifelines listen on. If neither this nor "
                            "transport_port_max is set, the kernel picks the ports."},
    tenon_parameter{.name = "transport_small_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "1K",
                    .help = "The largest put or get that crosses a network as a message, where puts and atomics can "
                            "share one. With 0, all are the library's own operations."},
    tenon_parameter{.name = "usage_file",
                    .type = TENON_PARAMETER_PATH,
                    .help = "Where rank 0 writes the usage summary. If unset, on standard error."},
    tenon_parameter{.name = "usage_receipt_directory",
                    .type = TENON_PARAMETER_PATH,
                    .help =
                        "A folder in which rank 0 leaves a receipt at the shutdown: what was chosen, what became of "
                        "each setting, and where the job spent its time. `tenon usage` adds receipts up. `tenon ab` "
                        "and `tenon tune` set it."},
    tenon_parameter{.name = "usage_summary",
                    .type = TENON_PARAMETER_CHOICE,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "off",
                    .choices = "off,text,json",
                    .help =
                        "At the shutdown, say how often each component was called, for how many bytes and how long, "
                        "which fallbacks were taken, and how the registration caches did."},
    tenon_parameter{.name = "wait_spin_time",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "50us",
                    .maximum = "1000h",
                    .help = "How long a wait spins before it yields. It does not apply when ranks outnumber CPUs."},
    tenon_parameter{.name = "wait_yield_time",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "1ms",
                    .maximum = "1000h",
                    .help = "How long a wait yields its CPU before it sleeps."},
};

constexpr std::array of_experiments = {
    tenon_parameter{.name = "experiment_a",
                    .type = TENON_PARAMETER_TEXT,
                    .default_value = "",
                    .help = "One side of a live experiment: barrier or coll settings, as NAME=VALUE between spaces, or "
                            "@FILE. If only one side is given, the other has the job's own settings."},
    tenon_parameter{
        .name = "experiment_b", .type = TENON_PARAMETER_TEXT, .default_value = "", .help = "The other side."},
    tenon_parameter{.name = "experiment_block_time",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "100ms",
                    .minimum = "100us",
                    .maximum = "10h",
                    .help = "About how long the job stays with one side. A block has at least one collective call."},
    tenon_parameter{.name = "experiment_fraction",
                    .type = TENON_PARAMETER_REAL,
                    .default_value = "1",
                    .minimum = "0",
                    .maximum = "1",
                    .help = "The share of jobs that take part, drawn at random."},
    tenon_parameter{.name = "experiment_guard",
                    .type = TENON_PARAMETER_REAL,
                    .default_value = "0.1",
                    .minimum = "0",
                    .maximum = "100",
                    .help = "A job drops a side that clearly slows it by more than this fraction. 0 means never."},
    tenon_parameter{.name = "experiment_keep_winner",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help =
                        "Once the job's own blocks give a verdict, it ends the experiment and stays with the winner, "
                        "or with A if the sides do not differ."},
    tenon_parameter{.name = "experiment_log",
                    .type = TENON_PARAMETER_PATH,
                    .default_value = ".",
                    .help = "The file that the blocks are appended to, or a folder in which each job makes its own."},
    tenon_parameter{.name = "experiment_opt_out",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .default_value = "false",
                    .help = "The job takes part in no experiment."},
    tenon_parameter{.name = "experiment_until",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "The experiment's last day, in local time, such as 2030-01-31. If unset, it has none."},
};

}  // namespace

std::span<const tenon_parameter> experiment_parameters() { return of_experiments; }

std::span<const tenon_parameter> runtime_parameters() { return parameters; }

params::Settings guest_defaults() {
    const params::Origin origin{params::Source::default_value, "default under `tenon mpi`"};
    params::Settings settings;
    settings.values = {
        {"lifeline_timeout", "1h", origin},    // whether a job survives an outage is for its MPI to decide
        {"memory_limit", "128M", origin},      // only teams need the heap, and the address space is the program's
        {"wait_yield_time", "1000h", origin},  // a rank that sleeps would hold up the MPI's own messages
    };
    return settings;
}

}  // namespace tenon::base
