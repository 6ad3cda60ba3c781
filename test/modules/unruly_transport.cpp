// A wrapper that breaks the transport contract in the way that the environment asks for.
#include "test/mutants/bug.hpp"

#include <tenon/mca/transport.hpp>

#include <atomic>

namespace {

using tenon::test::has_bug;
using Table = tenon_transport_table;

class Unruly {
public:
    static constexpr bool wraps = true;
    struct Endpoint;

    static int query(tenon::mca::Host /*host*/) { return 0; }
    Unruly(tenon::mca::Host host, tenon_transport_traits& traits) : next_(host) {
        if (has_bug("declines_on_one") && host.job().rank == 1) throw tenon::mca::Declined("it has no card");
        if (has_bug("tiny_messages")) traits.largest_message = 100;
    }

    bool send(Endpoint& endpoint, std::uint64_t tag, std::span<const std::byte> data) {
        const bool is_due = ++sent_ == 5;
        if (is_due && has_bug("lost_message")) return true;
        if (is_due && has_bug("wrong_status")) throw tenon::mca::HostFailure(TENON_PENDING);
        // Only a job in which no rank is wrapped can bear this.
        if (has_bug("declines_on_one") || (is_due && has_bug("changed_tag"))) tag = ~tag;
        return tenon::mca::ok_unless(TENON_RETRY, next_.call(&Table::send, &endpoint, tag, data.data(), data.size()));
    }

    tenon_status get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& completion) {
        if (has_bug("never_done")) return TENON_PENDING;
        const tenon_status status = next_.call(&Table::get, &remote, offset, target.data(), target.size(), &completion);
        for (int left = has_bug("done_too_often") ? 2 : 0; left > 0; --left) completion.done(&completion, TENON_OK);
        return status;
    }

private:
    tenon::mca::Next<Table> next_;
    std::atomic<int> sent_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(
    tenon::mca::transport<Unruly>({.name = "unruly", .version = "6.6", .description = "Breaks rules"}))
