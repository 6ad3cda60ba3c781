// The conformance cases of transports. The first ones call the transport directly, and the others go through the API.
#include "tools/check/cases/case.hpp"
#include "tools/check/scheduler_checks.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport_checks.hpp"

#include <fmt/core.h>

namespace tenon::check {
namespace {

void check_extensions(BareTransport& transport) {
    for (const char* name : {"nobodys_extension", ""}) {
        for (const int major : {0, 1, 2}) {
            if (transport->extension(name, static_cast<std::uint16_t>(major)) != nullptr)
                transport.fail(fmt::format("it gave a table for the name '{}', which nobody has defined", name));
        }
    }
}

template <auto check>
std::string directly(BareTransport& transport) {
    if (transport.size == 1) throw Skipped("it takes two ranks");
    transport.trying("");
    if constexpr (std::is_void_v<decltype(check(transport))>) {
        check(transport);
        return {};
    } else {
        return check(transport);
    }
}

template <std::string (*check)(Runtime&)>
std::string under_the_runtime(InJob& job) {
    job.require_use();
    return check(job.runtime);
}

}  // namespace

Cases transport_cases() {
    using namespace bare;
    const std::vector<std::string> memory = {"register_region", "deregister_region", "attach", "detach", "put", "get"};
    const char* const flushes =
        "transport.h, flush: complete when every put and atomic begun before it has taken effect; if it is absent, a "
        "put is not complete until then";
    const char* const sends =
        "transport.h, send: copies the message, which then reaches the peer once, whole and in order";
    const char* const transfers =
        "transport.h, put and get: any size, complete when the source may be reused or the target is filled";
    const char* const coherence = "transport.h, TENON_TRANSPORT_COHERENT_ATOMICS: atomic also against the target's CPU";
    const char* const any_memory = "transport.h, put and get: the local buffer is any memory";
    return {
        {"traits", "transport.h, tenon_transport_traits: the largest sizes are equal on all ranks",
         directly<check_traits>},
        {"messages", sends, directly<check_messages>, {"prepare_job"}},
        {"back_pressure",
         "transport.h, send and receive: no entry waits for a peer, nothing has happened after TENON_RETRY, no other "
         "message is lost, and a message's data is valid until consume",
         directly<check_back_pressure>},
        {"own_memory",
         "transport.h, reserve, commit and decommit: page-aligned memory, in which committed pages keep their "
         "contents, "
         "and the others read as zeros",
         directly<check_own_memory>,
         {"reserve", "commit", "decommit"}},
        {"flush_delivers", flushes, directly<check_flushes>, {"flush"}},
        {"puts_and_gets", transfers, directly<check_transfers>, memory},
        {"regions",
         "transport.h, register_region and attach: peers reach a region until it is deregistered, by offsets from its "
         "start, and the caller owns the key's bytes",
         directly<check_regions>, memory},
        {"local_buffers", any_memory, directly<check_local_buffers>, {"put", "get"}},
        {"large_transfers", transfers, directly<check_large_transfers>, {"put", "get"}, false},
        {"atomics",
         "transport.h, atomic: changes the word and nothing else, and is complete when the old value is written to "
         "`previous`",
         directly<check_atomics>,
         {"atomic"}},
        {"atomicity", coherence, directly<check_atomicity>, {"atomic"}},
        {"completions",
         "transport.h, tenon_completion: done is called once after TENON_PENDING, when that operation is complete, and "
         "otherwise never",
         directly<check_many_in_flight>},
        {"large_messages",
         "transport.h, send_data and receive_data: the data of an id reaches its target, unless the receiver cancels",
         directly<check_large_messages>,
         {"send_data", "receive_data", "cancel_data"}},
        {"wakes_a_sleeper",
         "transport.h, send and prepare_sleep: a message wakes the peer, and the descriptor turns readable when "
         "receive "
         "has anything to do",
         directly<check_sleep>,
         {"prepare_sleep"}},
        {"threads",
         "transport.h: one thread at a time sends to each endpoint and one receives, and any thread may use memory, "
         "concurrently",
         directly<check_threads>},
        {"long_runs",
         "transport.h: every entry keeps its contract however often it is called, and what is given back is freed",
         directly<check_long_runs>,
         {},
         false},
        {"extensions",
         "transport.h, extension: NULL if there is none of that name",
         directly<check_extensions>,
         {"extension"}},
        {"closes",
         "transport.h, close: frees everything, also when peers have gone; host.h: a process may hold several runtimes",
         directly<check_close>,
         {},
         false},
        {"halts",
         "transport.h, halt: afterwards no operation touches its buffers or completes, and no entry begins one; if it "
         "is "
         "absent, nothing is ever pending",
         directly<check_halt>,
         {"halt"}},
        {"busy_target",
         "transport.h, receive: operations make progress there, from a thread of the host's too",
         under_the_runtime<check_busy_target>,
         {"prepare_sleep"}},
        {"fences", flushes, under_the_runtime<check_fences>, {"flush"}},
        {"third_rank", flushes, under_the_runtime<check_flush_of_another_thread>, {"flush"}},
        {"random_accesses", "transport.h, memory: what the transport lacks or declines, the host sends as messages",
         under_the_runtime<check_random_accesses>, memory},
        {"shared_counter", coherence, under_the_runtime<check_shared_counter>, {"atomic"}},
        {"memory_mapped_anew",
         any_memory,
         [](InJob& job) { return check_memory_that_is_mapped_anew(job.runtime.world()); },
         {"reserve", "commit", "decommit"}},
        {"threads_and_tasks", sends, under_the_runtime<check_all_at_once>},
    };
}

}  // namespace tenon::check
