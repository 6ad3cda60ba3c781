// Fuzzes the receivers of packets. The input is a sequence of packets, as if from the wire. Each begins with three
// bytes: its addressee, its kind and the length of its payload.
#include "base/coll/async_barrier.hpp"
#include "base/rma/rma_header.hpp"
#include "base/rpc/rpc_header.hpp"
#include "base/runtime/startup.hpp"
#include "base/team/pacer_messages.hpp"
#include "test/fuzz/targets.hpp"
#include "test/support/configure.hpp"

#include <tenon/codec.hpp>

namespace tenon::fuzz {
namespace {

using base::PacketKind;

enum class Addressee : std::uint8_t { mailbox, procedures, heap, team, pacer, codec, two_sided, rendezvous, count };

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
          transfers_({job.endpoints(), job.rendezvous(), job.engine(), 16}, channel_, mismatch_detector_) {
        mismatch_detector_.begin(call_);
        mismatch_detector_.record();
        transfers_.send(0, buffers_[0]);
        transfers_.receive(0, buffers_[1]);
        transfers_.receive(0, buffers_[2]);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { transfers_.abandon(); }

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

/// A send or a receive that lasts as long as the process. Once it is complete, `renew` starts it again.
class Request final : public base::TagRequest {
public:
    Request(int rank, int tag, std::size_t size)
        : TagRequest({{0, rank, tag}, group, detail::ElementType::of<std::uint64_t>(), {new std::byte[size](), size}}) {
    }

    void complete(const std::exception_ptr& /*error*/) noexcept override { is_complete_ = true; }

    template <class Half>
    void renew(Half& half) {
        if (is_complete_.exchange(false)) half.start(*this);
    }

private:
    static inline const base::Group group{0, 1};
    std::atomic<bool> is_complete_ = true;
};

// The send's message waits unmatched, so that packets can answer its RTS.
void renew_requests(base::TwoSided& two_sided) {
    static auto* const receives = new std::array<Request, 2>{{{0, 1, 8}, {any_rank, 2, 40}}};
    static auto* const send = new Request(0, 3, 1 << 14);
    for (Request& receive : *receives) receive.renew(two_sided.receiver());
    send->renew(two_sided.sender());
}

void decode_values(utils::Bytes bytes) {
    using Inner = std::tuple<std::optional<std::string>, std::vector<int>, std::set<char>>;
    Reader reader(bytes);
    std::ignore = reader.read<std::map<std::string, std::vector<Inner>>>();
    reader.require_end();
}

// Such packets are skipped, because a sanitizer aborts on a huge allocation instead of throwing std::bad_alloc.
bool announces_huge_message(PacketKind kind, utils::Bytes payload) {
    if (kind == PacketKind::rts) payload = payload.subspan(std::min(payload.size(), offsetof(base::Rts, size)));
    return (kind == PacketKind::first_fragment || kind == PacketKind::rts) && payload.size() >= sizeof(std::uint64_t) &&
           utils::take<std::uint64_t>(payload) > 1 << 20;
}

void deliver(base::Job& job, Call& call, std::uint64_t mailbox, Addressee addressee, std::uint8_t number,
             utils::Bytes payload) {
    const auto kind = static_cast<PacketKind>(number % 32);
    if (announces_huge_message(kind, payload)) return;
    const auto send = [&](base::WireTag wire_tag) { job.am_dispatcher().send(0, wire_tag, payload); };
    switch (addressee) {
        case Addressee::mailbox: return send({kind, static_cast<base::Epoch>(number / 128), mailbox});
        case Addressee::procedures: return send({PacketKind::single, 0, base::WireTag::calls_id});
        case Addressee::heap: return send({std::max(kind, PacketKind::rma_requests), 0, std::uint64_t{number} << 6});
        case Addressee::team: return call.on_packet({0, {kind, 0, 0}, payload});
        case Addressee::pacer: return send({PacketKind::pacing, 0, base::WireTag::pacer_bit});
        case Addressee::two_sided: return send({std::clamp(kind, PacketKind::tag_eager, PacketKind::tag_credit), 0, 0});
        case Addressee::rendezvous:
            return send({std::clamp(kind, PacketKind::rndv_head, PacketKind::rndv_fin), 0, number / 32U});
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
    renew_requests(job.two_sided());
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
    using base::Rts;
    const auto transfer = [](std::uint32_t is_rts, const auto&... rest) {
        return packet(Addressee::team, PacketKind::transfer, base::Transfers::Header{0, is_rts, 1, Call::signature()},
                      rest...);
    };
    const auto tagged = [](PacketKind kind, int tag, const auto&... rest) {
        return packet(Addressee::two_sided, kind, base::TagHeader{detail::ElementType::of<std::uint64_t>(), tag},
                      rest...);
    };
    const auto rendezvous = [](PacketKind kind, int id, const auto&... parts) {
        return packet(Addressee::rendezvous, static_cast<PacketKind>(static_cast<int>(kind) + 32 * id), parts...);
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
         to_mailbox(PacketKind::rts, Rts{5, 8}, Words{}) + rendezvous(PacketKind::rndv_data, 5, one) +
             to_mailbox(PacketKind::commit) + to_mailbox(PacketKind::credit, base::Credit{64, 1}) +
             to_mailbox(PacketKind::cycle_probe, base::CycleProbe{{0, 1}, 1}),
         to_mailbox(PacketKind::rts, Rts{6, 8, one << 46}, Words{1}),
         tagged(PacketKind::tag_eager, 1, one) + tagged(PacketKind::tag_rts, 2, Rts{7, 48, 0, 8}) +
             packet(Addressee::two_sided, PacketKind::tag_blocked, one - 1) +
             packet(Addressee::two_sided, PacketKind::tag_query, one) +
             packet(Addressee::two_sided, PacketKind::tag_credit, one),
         tagged(PacketKind::tag_rts, 2, Rts{4, 16, 0, 8}) + rendezvous(PacketKind::rndv_head, 4, one) +
             rendezvous(PacketKind::rndv_data, 4, one),
         tagged(PacketKind::tag_rts, 2, Rts{3, 40, 4096, 0, 1}) + rendezvous(PacketKind::rndv_cts, 2) +
             rendezvous(PacketKind::rndv_fin, 1),
         packet(Addressee::procedures, PacketKind::single, one,
                base::RpcHeader{.type = base::RpcHeader::Type::result, .slot = 1}),
         packet(Addressee::heap, PacketKind::rma_requests, RmaHeader{RmaHeader::Type::put, 0, 8, 4096}, one,
                RmaHeader{RmaHeader::Type::fetch_atomic, 0, 8, 4096}, one, one, RmaHeader{RmaHeader::Type::key}, one),
         packet(Addressee::heap, PacketKind::rma_requests, RmaHeader{RmaHeader::Type::signal, 0, 8, 4096}, one,
                RmaHeader{RmaHeader::Type::put, 0, 8, 4104}, one, RmaHeader{RmaHeader::Type::get, 0, 16, 4096},
                RmaHeader{RmaHeader::Type::atomic, detail::atomic_float_add, 4, 4096}, one,
                RmaHeader{RmaHeader::Type::flush}),
         packet(Addressee::heap, PacketKind::rma_reply, one), packet(Addressee::heap, PacketKind::signal, one),
         transfer(0, one) + transfer(1, Rts{1, 40}) + rendezvous(PacketKind::rndv_data, 1, Words{}),
         transfer(0, one) + transfer(1, Rts{2, 40, 0, 8, 1}) + rendezvous(PacketKind::rndv_head, 2, one),
         packet(Addressee::team, PacketKind::mismatch, base::CallId{0, 1, 5}, one) +
             packet(Addressee::team, PacketKind::async_barrier, one, one),
         packet(Addressee::pacer, PacketKind::pacing, 56 * one << 32, one, one,
                base::ControlMessage::Submission{0, 1, 0, 0, {4, {4, {}}, {}, 0, 0, 0}},
                std::uint64_t{static_cast<std::uint32_t>(base::ControlMessage::Type::inquiry)}, one, one),
         packet(Addressee::codec, PacketKind::single, one, one, 'k', one, true, one, 'v', one, 7, one, 'c')}};
}

}  // namespace tenon::fuzz
