// The types whose layout both a program's inline code and the library rely on, for abidiff to see.
#include <tenon/shmem/shmem.h>
#include <tenon/tenon.hpp>

namespace tenon {

struct SharedTypes {
    BuildInputs build_inputs;
    BuildOptions build_options;
    Float16 float16;
    Gathering gathering;
    Layout layout;
    MailboxOptions mailbox_options;
    Mutex mutex;
    Named named;
    PeerFailed peer_failed;
    ProcedureOptions procedure_options;
    RegistrationCounters registration_counters;
    Runtime runtime;
    SignalOp signal_op;
    Status status;
    WorkerCounters worker_counters;

    detail::ElementType element_type;
    detail::FunctionRef<bool()> function_ref;
    detail::FutureState* future_state;
    detail::JobTasks* job_tasks;
    detail::Lane lane;
    detail::MailboxHandle mailbox_handle;
    detail::MessageBuffer message_buffer;
    detail::MessageSink* message_sink;
    detail::ObjectRequest object_request;
    detail::ProcedureBody* procedure_body;
    detail::ProcedureHandle procedure_handle;
    detail::Reducer reducer;
    detail::Region region;
    detail::Request request;
    detail::Resumption resumption;
    detail::RmaMode rma_mode;
    detail::UnequalRequest unequal_request;

    shmem_team_config_t team_config;
    tenon_shmem_windows windows;
};

void show(const SharedTypes& /*types*/) {}

}  // namespace tenon
