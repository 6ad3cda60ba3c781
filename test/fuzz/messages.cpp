// Fuzzes the receivers of packets. The input is a sequence of packets, as if from the wire. Each begins with three
// bytes: its addressee, its kind and the length of its payload.
#include "base/coll/async_barrier.hpp"
#include "base/rma/rma_header.hpp"
#include "base/rpc/rpc_header.hpp"
#include "base/runtime/startup.hpp"
#include "base/team/pacer_tensor.hpp"
#include "test/fuzz/targets.hpp"
#include "test/support/configure.hpp"

#include <tenon/codec.hpp>

namespace tenon::fuzz {
namespace {

using base::PacketKind;

enum class Addressee : std::uint8_t { mailbox, procedures, heap, team, pacer, codec, count };

/// Returns a job of one rank. The job is reused until a packet makes it fail, and is then replaced.
base::Job& running_job() {
    static const framework::Configuration modules(test::inputs_of({}));  // libFuzzer's counters must stay loaded
    static auto* const job = new std::shared_ptr<base::Job>;
    if (*job && (*job)->engine().has_failure()) std::exchange(*job, nullptr)->shut_down();
    if (!*job) {
        *job = base::Startup::run({{"mca_component_path", test::built::components},
                                   {"startup_alone", "true"},
                                   {"transport", "shm"},
                                   {"transport_shm_single_copy", "false"},  // so that no key names another process
                                   {"scheduler", "inline"},
                                   {"memory_limit", "1M"}});
    }
    return **job;
}

/// A collective in progress, with one large send and two receives posted. What it sends goes to a team that does not
/// exist.
class Call {
public:
    explicit Call(base::Job& job)
        : channel_(job.am_dispatcher(), group_, base::WireTag::reserved_ids),
          transfers_({job.endpoints(), job.memory(), job.engine(), job.heap().bytes(), 16}, channel_,
                     mismatch_detector_) {
        mismatch_detector_.begin(call_);
        mismatch_detector_.record();
        transfers_.send(0, buffers_[0]);
        transfers_.receive(0, buffers_[1]);
        transfers_.receive(0, buffers_[2]);
    }

    void on_packet(const base::Packet& packet) {
        if (packet.wire_tag.kind == PacketKind::async_barrier) return async_barrier_.on_packet(packet);
        if (packet.wire_tag.kind == PacketKind::mismatch) {
            mismatch_detector_.on_packet(packet);
            return mismatch_detector_.check_probes();
        }
        transfers_.on_packet(packet);
        transfers_.test();
    }

    static std::uint64_t signature() { return base::Call{"fuzz"}.signature(1); }

private:
    base::Group group_{0, 1};
    base::Call call_{"fuzz"};
    std::array<std::vector<std::byte>, 3> buffers_ = {std::vector<std::byte>(40), std::vector<std::byte>(8),
                                                      std::vector<std::byte>(40)};
    base::TeamChannel channel_;
    base::MismatchDetector mismatch_detector_{channel_};
    base::AsyncBarrier async_barrier_{channel_};
    base::Transfers transfers_;
};

void decode_values(utils::Bytes bytes) {
    using Inner = std::tuple<std::optional<std::string>, std::vector<int>, std::set<char>>;
    Reader reader(bytes);
    std::ignore = reader.read<std::map<std::string, std::vector<Inner>>>();
    reader.require_end();
}

// Such packets are skipped, because a sanitizer aborts on a huge allocation instead of throwing std::bad_alloc.
bool announces_huge_message(PacketKind kind, utils::Bytes payload) {
    return (kind == PacketKind::first_fragment || kind == PacketKind::rts) && payload.size() >= sizeof(std::uint64_t) &&
           utils::take<std::uint64_t>(payload) > 1 << 20;
}

void deliver(base::Job& job, Call& call, std::uint64_t mailbox, Addressee addressee, std::uint8_t number,
             utils::Bytes payload) {
    const auto kind = static_cast<PacketKind>(number % 16);
    if (announces_huge_message(kind, payload)) return;
    const auto send = [&](base::WireTag wire_tag) { job.am_dispatcher().send(0, wire_tag, payload); };
    switch (addressee) {
        case Addressee::mailbox: return send({kind, static_cast<base::Epoch>(number / 128), mailbox});
        case Addressee::procedures: return send({PacketKind::single, 0, base::WireTag::calls_id});
        case Addressee::heap: return send({std::max(kind, PacketKind::rma_requests), 0, std::uint64_t{number} << 6});
        case Addressee::team: return call.on_packet({0, {kind, 0, 0}, payload});
        case Addressee::pacer: return send({PacketKind::pacing, 0, base::WireTag::pacer_bit});
        default: return decode_values(payload);
    }
}

// Throwing is a correct response to a malformed packet, so any exception is accepted.
template <class Action>
bool may_throw(Action action) {
    try {
        return action();
    } catch (const std::exception&) {
        return true;
    }
}

void decode_messages(std::string_view input) {
    base::Job& job = running_job();
    base::MailboxState& mailbox = job.mailbox_table().add_own<std::vector<int>>({0, 1}, job.team_dispatcher().draw_id(),
                                                                                [](int, std::vector<int>&) {});
    Call call(job);
    const auto poll_until_idle = [&] {
        while (!job.engine().has_failure() && may_throw([&] { return job.engine().poll(); })) {
        }
        may_throw([&] { return job.engine().rethrow_deferred(), true; });
    };
    for (utils::Bytes rest = std::as_bytes(std::span(input)); rest.size() >= 3 && !job.engine().has_failure();) {
        const auto [addressee, kind, length] = utils::take<std::array<std::uint8_t, 3>>(rest);
        // A copy, so that a sanitizer sees a read beyond its end.
        const std::vector<std::byte> payload(rest.begin(),
                                             rest.begin() + std::min<std::ptrdiff_t>(length, std::ssize(rest)));
        rest = rest.subspan(payload.size());
        const auto whom = static_cast<Addressee>(addressee % static_cast<int>(Addressee::count));
        may_throw([&, number = kind] { return deliver(job, call, mailbox.id, whom, number, payload), true; });
        poll_until_idle();
    }
    job.mailbox_table().close(mailbox);
    job.mailbox_table().retire(mailbox);
    poll_until_idle();
}

template <class... Parts>
std::string packet(Addressee addressee, PacketKind kind, const Parts&... parts) {
    std::string bytes = {static_cast<char>(addressee), static_cast<char>(kind),
                         static_cast<char>((sizeof parts + ... + 0))};
    (bytes.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
    return bytes;
}

}  // namespace

Target message_target() {
    using base::RmaHeader;
    using Words = std::array<std::uint64_t, 5>;
    constexpr std::uint64_t one = 1;
    const auto transfer = [](std::uint64_t type, const auto&... rest) {
        return packet(Addressee::team, PacketKind::transfer, type << 32, std::uint64_t{1}, Call::signature(), rest...);
    };
    const auto to_mailbox = [](PacketKind kind, const auto&... parts) {
        return packet(Addressee::mailbox, kind, parts...);
    };
    return {
        "messages",
        decode_messages,
        {to_mailbox(PacketKind::single, one) + to_mailbox(PacketKind::batch, detail::Lane::Length{8}, one),
         to_mailbox(PacketKind::first_fragment, 16 * one) + to_mailbox(PacketKind::fragment, one) +
             to_mailbox(PacketKind::fragment, one),
         to_mailbox(PacketKind::rts, base::Offer{8, 0}, Words{}) + to_mailbox(PacketKind::fin) +
             to_mailbox(PacketKind::ack, true) + to_mailbox(PacketKind::credit, base::Credit{64, 1}),
         to_mailbox(PacketKind::rts, base::Offer{8, one << 46}, Words{1}),
         packet(Addressee::procedures, PacketKind::single, one,
                base::RpcHeader{.type = base::RpcHeader::Type::result, .slot = 1}),
         packet(Addressee::heap, PacketKind::rma_requests, RmaHeader{RmaHeader::Type::put, 0, 8, 4096}, one,
                RmaHeader{RmaHeader::Type::fetch_atomic, 0, 8, 4096}, one, one, RmaHeader{RmaHeader::Type::key}, one),
         packet(Addressee::heap, PacketKind::signal, one),
         transfer(0, one) + transfer(2, Words{0, 0, 0, 40, 0}) + transfer(5, Words{0, 2, 0, 40, 0}, Words{}) +
             transfer(4, Words{0, 0, 0, 40, 0}),
         transfer(0, one) + transfer(2, Words{0, 0, 0, 40, 1 + (8 * one << 32)}) + transfer(1, one),
         packet(Addressee::team, PacketKind::mismatch, base::CallId{0, 1, 5}, one) +
             packet(Addressee::team, PacketKind::async_barrier, one, one),
         packet(Addressee::pacer, PacketKind::pacing, 32 * one << 32, one, one,
                base::TensorDesc{4, {4, {}}, {}, 0, 0, 0}, 2 * one, one, one),
         packet(Addressee::codec, PacketKind::single, one, one, 'k', one, true, one, 'v', one, 7, one, 'c')}};
}

}  // namespace tenon::fuzz
