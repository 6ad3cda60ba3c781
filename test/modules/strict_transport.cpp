// A test transport whose rail is as strict as a real RDMA card. It refuses every address, local or remote, that is not
// registered. It limits the pinned memory and the size of a transfer, often asks for a retry, completes no RMA at once,
// and delivers out of order. It pins the middle page of each region, and refuses a put from that address once another
// page is mapped there, which exposes stale registrations.
//
// Packets are Unix datagrams, and memory is reached by cross-memory attach. If $STRAY is set, it also sends packets
// that belong to no job.
#include "components/common/network/transport.hpp"
#include "utils/random_token.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <utility>

namespace tenon::strict {
namespace {

using network::Rail;

/// Pins the page that is mapped at an address, by splicing one of its bytes into a pipe. If that byte later differs
/// from the one at the address, another page has been mapped there.
class PinnedByte {
public:
    // As a card does, it first makes the page writable, so that no later write copies it.
    explicit PinnedByte(std::byte* address) {
        constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, of Linux 5.14
        const std::span<std::byte> page = utils::pages_around(address, 1);
        const iovec byte{address, 1};
        if (::madvise(page.data(), page.size(), populate_write) == 0 && ::vmsplice(pipe_.in.get(), &byte, 1, 0) == 1)
            address_ = address;
    }

    [[nodiscard]] bool is_stale_within(utils::Bytes source) const {
        if (address_ < source.data() || address_ >= source.data() + source.size()) return false;
        const Pipe copy;
        std::byte pinned{};
        return ::tee(pipe_.out.get(), copy.in.get(), 1, 0) == 1 && ::read(copy.out.get(), &pinned, 1) == 1 &&
               pinned != *address_;
    }

private:
    struct Pipe {
        Pipe() {
            std::array<int, 2> ends = {-1, -1};
            std::ignore = ::pipe2(ends.data(), O_CLOEXEC);
            out = utils::FileDescriptor(ends[0]);
            in = utils::FileDescriptor(ends[1]);
        }

        utils::FileDescriptor in;
        utils::FileDescriptor out;
    };

    Pipe pipe_;
    const std::byte* address_ = nullptr;
};

class StrictRail final : public Rail {
public:
    explicit StrictRail(const Setup& setup)
        : listener_(setup.listener), socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
        const std::size_t size =
            sizeof(Entry) * entries_per_rank * static_cast<std::size_t>(setup.host.job().local_ranks);
        std::byte* const table = setup.host.map_node_memory(("table" + std::to_string(setup.index)).c_str(), size);
        setup.host.commit_node_memory(table, size);
        table_ = reinterpret_cast<Entry*>(table);
        first_entry_ = entries_per_rank * static_cast<std::size_t>(setup.host.job().local_rank);

        caps_.kind = caps_.location = "strict";
        caps_.address = std::to_string(::getpid()) + ".tenon-strict." + std::to_string(utils::random_token());
        caps_.largest_message = 8000;
        caps_.largest_transfer = 50'000;
        caps_.receive_buffers = 1;
        caps_.needs_local_memory = true;
        const sockaddr_un own = socket_address(caps_.address);
        if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0)
            throw mca::Declined("no socket");
        ::prctl(PR_SET_PTRACER, ::getppid());
    }

    void listen(std::span<const Local> buffers) override {
        buffer_ = buffers.front();
        require(is_registered(buffer_), "a receive buffer is not registered");
    }

    std::unique_ptr<Peer> connect(int /*rank*/, const std::string& address) override {
        auto peer = std::make_unique<Process>();
        peer->id = std::stoi(address);
        peer->address = socket_address(address);
        return peer;
    }

    Posted send(Peer& peer, const Local& packet, OpContext& op) override {
        require(is_registered(packet) && packet.bytes.size() <= caps_.largest_message,
                "a packet is not registered, or too large");
        const auto send_to = [this, to = static_cast<Process&>(peer).address](utils::Bytes bytes) {
            return ::sendto(socket_.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&to),
                            sizeof to) >= 0 ||
                   errno != EAGAIN;
        };
        if (std::getenv("STRAY") != nullptr) send_to(packet.bytes.subspan(1));
        if (++calls_ % 5 != 0) return send_to(packet.bytes) ? Posted::done : Posted::retry;
        return postpone(op, [send_to, packet] { return send_to(packet.bytes); });
    }

    void release(const RecvCompletion& /*arrival*/) override {}

    std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) override {
        const std::span own(table_ + first_entry_, entries_per_rank);
        std::size_t pinned = bytes.size();
        for (const Entry& entry : own) pinned += entry.key == 0 ? 0 : entry.size.load();
        const auto vacant = std::ranges::find_if(own, [](const Entry& entry) { return entry.key == 0; });
        if (vacant == own.end() || pinned > most_pinned) throw std::bad_alloc();
        vacant->start = bytes.data();
        vacant->size = bytes.size();
        vacant->key = utils::random_token() | 1;
        auto region = std::make_unique<Region>(*vacant);
        const Key key{static_cast<std::size_t>(&*vacant - table_), vacant->key};
        region->key.assign(reinterpret_cast<const char*>(&key), sizeof key);
        return region;
    }

    std::unique_ptr<RemoteKey> attach(Peer& peer, utils::Bytes key) override {
        auto target = std::make_unique<Target>();
        target->process = static_cast<Process&>(peer).id;
        target->key = utils::take<Key>(key);
        return target;
    }

    Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) override {
        require(
            !is_registered(source) || !static_cast<const Region*>(source.memory)->middle.is_stale_within(source.bytes),
            "a put reads pages that no longer lie at its address");
        return transfer(::process_vm_writev, static_cast<Target&>(rkey), offset, source, op);
    }
    Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& target, OpContext& op) override {
        return transfer(::process_vm_readv, static_cast<Target&>(rkey), offset, target, op);
    }
    Posted atomic(RemoteKey& /*rkey*/, std::uint64_t /*offset*/, const tenon_atomic& /*atomic*/,
                  const Local& /*values*/, OpContext& /*op*/) override {
        require(false, "an atomic that is not coherent was used");
        return Posted::retry;
    }
    [[nodiscard]] bool has_atomic(const tenon_atomic& /*atomic*/) const override { return true; }

    // Carries out the newest postponed operation first, so that operations complete out of order.
    bool progress() override {
        if (arrivals_.empty() && !buffer_.bytes.empty()) {
            const ssize_t size = ::recv(socket_.get(), buffer_.bytes.data(), buffer_.bytes.size(), 0);
            if (size >= 0) arrivals_.push_back({buffer_.bytes.first(static_cast<std::size_t>(size))});
        }
        std::unique_lock lock(mutex_);
        if (postponed_.empty()) return false;
        const auto [op, action] = postponed_.back();
        postponed_.pop_back();
        lock.unlock();
        if (!action()) {
            lock.lock();
            postponed_.emplace_front(op, action);
            return false;
        }
        listener_.finish(*op);
        return true;
    }

    [[nodiscard]] int descriptor() const override { return socket_.get(); }
    bool arm() override {
        const std::scoped_lock lock(mutex_);
        return postponed_.empty();
    }
    void halt() noexcept override {}

private:
    static constexpr std::size_t entries_per_rank = 64;
    static constexpr std::size_t most_pinned = std::size_t{24} << 20;

    struct Entry {
        std::atomic<std::uint64_t> key;  // 0 while it is vacant
        std::atomic<std::byte*> start;
        std::atomic<std::size_t> size;
    };
    struct Key {
        std::size_t index;
        std::uint64_t key;
    };
    struct Process : Peer {
        pid_t id = 0;
        sockaddr_un address{};
    };
    struct Region : Memory {
        explicit Region(Entry& its_entry) : entry(its_entry) {}
        Region(const Region&) = delete;
        Region& operator=(const Region&) = delete;
        ~Region() override { entry.key = 0; }

        Entry& entry;
        PinnedByte middle{entry.start + entry.size / 2};
    };
    struct Target : RemoteKey {
        pid_t process = 0;
        Key key{};
    };

    static sockaddr_un socket_address(const std::string& name) {
        sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
        name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
        return address;
    }

    static bool is_registered(const Local& local) {
        if (local.memory == nullptr) return false;
        const Entry& entry = static_cast<const Region*>(local.memory)->entry;
        return local.bytes.data() >= entry.start && local.bytes.data() + local.bytes.size() <= entry.start + entry.size;
    }

    bool require(bool holds, const char* otherwise) {
        if (!holds) listener_.fail(-1, otherwise);
        return holds;
    }

    Posted postpone(OpContext& op, std::function<bool()> action) {
        const std::scoped_lock lock(mutex_);
        postponed_.emplace_back(&op, std::move(action));
        return Posted::pending;
    }

    Posted transfer(decltype(&::process_vm_readv) call, const Target& target, std::uint64_t offset, const Local& local,
                    OpContext& op) {
        if (++calls_ % 3 == 0) return Posted::retry;
        return postpone(op, [this, call, target, offset, local] {
            const Entry& entry = table_[target.key.index];
            const iovec here{local.bytes.data(), local.bytes.size()};
            const iovec there{entry.start + offset, local.bytes.size()};
            return require(is_registered(local) && here.iov_len <= caps_.largest_transfer,
                           "a local buffer is not registered, or too large") &&
                   require(entry.key == target.key.key && offset + here.iov_len <= entry.size,
                           "a remote address is not registered") &&
                   require(call(target.process, &here, 1, &there, 1, 0) == std::ssize(local.bytes), "memory has gone");
        });
    }

    Listener& listener_;
    utils::FileDescriptor socket_;
    Entry* table_;
    std::size_t first_entry_;
    Local buffer_;
    std::atomic<unsigned> calls_ = 0;
    std::mutex mutex_;  // guards `postponed_`
    std::deque<std::pair<OpContext*, std::function<bool()>>> postponed_;
};

struct Transport : network::Transport {
    static int query(mca::Host /*host*/) { return 1; }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : network::Transport(host, traits,
                             [](const Rail::Setup& setup) { return std::make_unique<StrictRail>(setup); }) {}
};

}  // namespace
}  // namespace tenon::strict

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::strict::Transport>(
    {.name = "strict", .version = "1", .description = "As strict as a card"}))
