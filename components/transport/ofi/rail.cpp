// The Rail on libfabric: one reliable datagram (FI_EP_RDM) endpoint with one completion queue. The domain is
// FI_THREAD_SAFE, and the calls for a peer change nothing here, so the rail has no lock.
#include "components/common/network/pin_budget.hpp"
#include "components/transport/ofi/provider.hpp"
#include "components/transport/ofi/provider_names.hpp"
#include "components/transport/ofi/rxm_buffers.hpp"
#include "utils/random_token.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::ofi {
namespace {

using network::Rail;

static_assert(sizeof(Rail::OpContext::scratch) >= sizeof(fi_context2) && offsetof(Rail::OpContext, scratch) == 0);

// Indexed by the TENON_ATOMIC_ constants of transport.h.
constexpr std::array<fi_op, 6> operations = {FI_SUM, FI_BAND, FI_BOR, FI_BXOR, FI_ATOMIC_WRITE, FI_CSWAP};

// The TCP providers hand a transfer to the kernel in one call. From 1 MiB on, that takes up to 50% longer than sending
// it in fragments.
constexpr std::size_t largest_over_tcp = std::size_t{1000} << 10;

fi_datatype type_of(std::uint32_t width) { return width == 4 ? FI_UINT32 : FI_UINT64; }

class Endpoint final : public Rail {
public:
    Endpoint(const Setup& setup, Handle<fi_info> info) : listener_(setup.listener), info_(std::move(info)) {
        if (std::string_view(info_->fabric_attr->prov_name) == "verbs;ofi_rxm")
            pin_budget_.set_aside(setup.host, bytes_pinned_by_rxm(setup.host.job().ranks));
        fabric_ =
            make<fid_fabric>("fi_fabric", [&](auto made) { return ::fi_fabric(info_->fabric_attr, made, nullptr); });
        domain_ = make<fid_domain>("fi_domain",
                                   [&](auto made) { return ::fi_domain(fabric_.get(), info_.get(), made, nullptr); });
        fi_av_attr addresses{};
        addresses.type = info_->domain_attr->av_type;
        addresses.count = static_cast<std::size_t>(setup.host.job().ranks);
        addresses_ = make<fid_av>("fi_av_open",
                                  [&](auto made) { return ::fi_av_open(domain_.get(), &addresses, made, nullptr); });
        open_queue();
        endpoint_ = make<fid_ep>("fi_endpoint",
                                 [&](auto made) { return ::fi_endpoint(domain_.get(), info_.get(), made, nullptr); });
        check("fi_ep_bind", ::fi_ep_bind(endpoint_.get(), &addresses_->fid, 0));
        check("fi_ep_bind", ::fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV));
        check("fi_enable", ::fi_enable(endpoint_.get()));
        query_caps();
    }

    void listen(std::span<const Local> buffers) override {
        for (const Local& buffer : buffers) unposted_.push_back(&slots_.emplace_back(Slot{{}, buffer}));
        post_receives();
    }

    std::unique_ptr<Peer> connect(int /*rank*/, const std::string& address) override {
        auto peer = std::make_unique<Destination>();
        const int inserted = ::fi_av_insert(addresses_.get(), address.c_str(), 1, &peer->address, 0, nullptr);
        check("fi_av_insert", inserted == 0 ? -FI_EADDRNOTAVAIL : inserted);
        return peer;
    }

    Posted send(Peer& peer, const Local& packet, OpContext& op) override {
        const fi_addr_t to = static_cast<Destination&>(peer).address;
        const auto [data, size] = std::pair(packet.bytes.data(), packet.bytes.size());
        errno = 0;
        if (size <= info_->tx_attr->inject_size)
            return outcome("fi_inject", ::fi_inject(endpoint_.get(), data, size, to), op, Posted::done);
        return outcome("fi_send", ::fi_send(endpoint_.get(), data, size, descriptor_of(packet), to, &op), op);
    }

    // The next `progress` or `arm` posts the buffer again, so that a reply to the message does not wait for that.
    void release(const RecvCompletion& arrival) override { unposted_.push_back(static_cast<Slot*>(arrival.op)); }

    // A card refuses read-only memory, which is then declined. It could be registered for reading alone, but the rcache
    // would keep that registration when the program makes the pages writable, and the first write replaces them.
    std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) override {
        auto region = std::make_unique<Region>(*this, bytes);
        constexpr std::uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
        const std::size_t key_bits = 8 * std::clamp<std::size_t>(info_->domain_attr->mr_key_size, 1, 8);
        fid_mr* made = nullptr;
        int result = -FI_ENOKEY;
        for (int attempt = 0; attempt < 16 && result == -FI_ENOKEY; ++attempt) {
            const std::uint64_t key = has_mode(FI_MR_PROV_KEY) ? 0 : utils::random_token() >> (64 - key_bits);
            result = ::fi_mr_reg(domain_.get(), bytes.data(), bytes.size(), access, 0, key, 0, &made, nullptr);
        }
        if (result == -FI_ENOMEM || result == -FI_ENOSPC || result == -FI_EAGAIN || result == -FI_ENOKEY)
            throw std::bad_alloc();
        if (result != 0) throw mca::Declined(describe("fi_mr_reg", result));

        region->handle.reset(made);
        if (has_mode(FI_MR_ENDPOINT)) {
            check("fi_mr_bind", ::fi_mr_bind(made, &endpoint_->fid, 0));
            check("fi_mr_enable", ::fi_mr_enable(made));
        }
        const Key key{::fi_mr_key(made),
                      has_mode(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(bytes.data()) : 0};
        region->key.assign(reinterpret_cast<const char*>(&key), sizeof key);
        return region;
    }

    std::unique_ptr<RemoteKey> attach(Peer& peer, utils::Bytes key) override {
        auto target = std::make_unique<Target>();
        target->address = static_cast<Destination&>(peer).address;
        target->key = utils::take<Key>(key);
        return target;
    }

    Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) override {
        const auto& target = static_cast<Target&>(rkey);
        const iovec here{source.bytes.data(), source.bytes.size()};
        const fi_rma_iov there{target.key.start + offset, source.bytes.size(), target.key.key};
        void* local = descriptor_of(source);
        const fi_msg_rma message{&here, &local, 1, target.address, &there, 1, &op, 0};
        errno = 0;
        return outcome("fi_writemsg", ::fi_writemsg(endpoint_.get(), &message, FI_DELIVERY_COMPLETE | FI_COMPLETION),
                       op);
    }

    Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& into, OpContext& op) override {
        const auto& target = static_cast<Target&>(rkey);
        errno = 0;
        return outcome("fi_read",
                       ::fi_read(endpoint_.get(), into.bytes.data(), into.bytes.size(), descriptor_of(into),
                                 target.address, target.key.start + offset, target.key.key, &op),
                       op);
    }

    // Every atomic uses the fetching form, since getting the old value proves that it has taken effect at the target.
    Posted atomic(RemoteKey& rkey, std::uint64_t offset, const tenon_atomic& atomic, const Local& values,
                  OpContext& op) override {
        const auto& target = static_cast<Target&>(rkey);
        std::byte* const at = values.bytes.data();
        void* const local = descriptor_of(values);
        const std::uint64_t word = target.key.start + offset;
        const fi_op operation = operations.at(atomic.operation);
        errno = 0;
        const ssize_t result =
            operation == FI_CSWAP
                ? ::fi_compare_atomic(endpoint_.get(), at + operand_at, 1, local, at + expected_at, local,
                                      at + previous_at, local, target.address, word, target.key.key,
                                      type_of(atomic.width), operation, &op)
                : ::fi_fetch_atomic(endpoint_.get(), at + operand_at, 1, local, at + previous_at, local, target.address,
                                    word, target.key.key, type_of(atomic.width), operation, &op);
        return outcome("an atomic", result, op);
    }

    [[nodiscard]] bool has_atomic(const tenon_atomic& atomic) const override {
        return atomics_.at(atomic.operation).at(atomic.width / 8);
    }

    // Serving other ranks' RMA produces no completion, so this returns false for that work.
    bool progress() override {
        post_receives();
        std::array<fi_cq_msg_entry, 16> entries;
        errno = 0;
        const ssize_t count = ::fi_cq_read(queue_.get(), entries.data(), entries.size());
        report_limit();
        if (count == -FI_EAGAIN) return false;
        if (count >= 0) {
            for (const fi_cq_msg_entry& entry : std::span(entries).first(static_cast<std::size_t>(count))) take(entry);
        } else {
            count == -FI_EAVAIL ? read_error() : listener_.fail(-1, describe("fi_cq_read", count));
        }
        return true;
    }

    [[nodiscard]] int descriptor() const override { return descriptor_; }

    bool arm() override {
        post_receives();
        fid* queue = &queue_->fid;
        return ::fi_trywait(fabric_.get(), &queue, 1) == FI_SUCCESS;
    }

    // If regions are bound to the endpoint, libfabric 1.17 wants the endpoint closed first, and later versions the
    // regions.
    void halt() noexcept override {
        discard_completions();
        fid_ep* const endpoint = endpoint_.release();
        if (::fi_close(&endpoint->fid) != -FI_EBUSY) return;
        for (auto* region : regions_) region->handle.reset();
        ::fi_close(&endpoint->fid);
    }

private:
    // rxm of libfabric 1.17 closes a connection first and handles its completed receives afterwards, when it posts
    // their buffers to the freed connection. Each read lets it handle some, also if it has nothing to report.
    void discard_completions() noexcept {
        constexpr int most_reads = 4096;
        constexpr int empty_reads_needed = 64;
        std::array<fi_cq_msg_entry, 16> entries;
        for (int reads = 0, empty = 0; reads < most_reads && empty < empty_reads_needed; ++reads) {
            const ssize_t count = ::fi_cq_read(queue_.get(), entries.data(), entries.size());
            empty = count == -FI_EAGAIN ? empty + 1 : 0;
            if (fi_cq_err_entry error{}; count == -FI_EAVAIL) ::fi_cq_readerr(queue_.get(), &error, 0);
        }
    }

    struct Key {
        std::uint64_t key;
        std::uint64_t start;  // the RMA address of the region's first byte: its virtual address, or 0
    };
    struct Destination : Peer {
        fi_addr_t address = FI_ADDR_UNSPEC;
    };
    struct Region : Memory {
        Region(Endpoint& owner, std::span<std::byte> bytes) : share(owner.pin_budget_, bytes), list(owner.regions_) {
            list.insert(this);
        }
        Region(const Region&) = delete;
        Region& operator=(const Region&) = delete;
        ~Region() override { list.erase(this); }

        network::PinBudget::Share share;
        std::set<Region*>& list;  // in which `halt` finds it
        Handle<fid_mr> handle;
    };
    struct Target : RemoteKey {
        fi_addr_t address = FI_ADDR_UNSPEC;
        Key key{};
    };

    /// A receive buffer and its context. Its `rank` stays -1, which tells its completion from those of other
    /// operations.
    struct Slot : OpContext {
        Local buffer;
    };

    [[nodiscard]] bool has_mode(int mode) const { return (info_->domain_attr->mr_mode & mode) != 0; }

    static void* descriptor_of(const Local& local) {
        return local.memory == nullptr ? nullptr : ::fi_mr_desc(static_cast<const Region*>(local.memory)->handle.get());
    }

    void open_queue() {
        fi_cq_attr attributes{};
        attributes.format = FI_CQ_FORMAT_MSG;
        attributes.wait_obj = FI_WAIT_FD;
        fid_cq* made = nullptr;
        if (::fi_cq_open(domain_.get(), &attributes, &made, nullptr) == 0) {
            queue_.reset(made);
            if (::fi_control(&made->fid, FI_GETWAIT, &descriptor_) == 0) return;
        }
        descriptor_ = -1;
        attributes.wait_obj = FI_WAIT_NONE;
        queue_ = make<fid_cq>("fi_cq_open",
                              [&](auto plain) { return ::fi_cq_open(domain_.get(), &attributes, plain, nullptr); });
    }

    void query_caps() {
        std::size_t size = 1024;
        caps_.address.resize(size);
        check("fi_getname", ::fi_getname(&endpoint_->fid, caps_.address.data(), &size));
        caps_.address.resize(size);
        caps_.kind = info_->fabric_attr->prov_name;
        caps_.ip = ip_of(*info_);
        caps_.location = info_->domain_attr->name + (caps_.ip ? ", " + caps_.ip->text() : "");
        caps_.largest_message = caps_.largest_transfer = info_->ep_attr->max_msg_size;
        if (is_tcp(caps_.kind)) caps_.largest_transfer = std::min(caps_.largest_transfer, largest_over_tcp);
        // Verbs accepts FI_DELIVERY_COMPLETE, but completes a write on the ack of the target's card all the same.
        caps_.completes_puts_early = core_of(caps_.kind) == "verbs" || core_of(caps_.kind) == "ucx";
        if (info_->addr_format == FI_SOCKADDR_IB) caps_.kind += " without an IP address";  // the two do not connect
        caps_.receive_buffers = std::min<std::size_t>(16, info_->rx_attr->size);
        caps_.needs_local_memory = has_mode(FI_MR_LOCAL);
        caps_.has_coherent_atomics = (info_->caps & FI_ATOMIC) != 0;
        for (std::size_t index = 0; caps_.has_coherent_atomics && index < operations.size(); ++index) {
            const auto is_valid = operations.at(index) == FI_CSWAP ? ::fi_compare_atomicvalid : ::fi_fetch_atomicvalid;
            for (const std::uint32_t width : {4U, 8U})
                atomics_.at(index).at(width / 8) =
                    is_valid(endpoint_.get(), type_of(width), operations.at(index), &size) == 0;
        }
    }

    Posted outcome(const char* call, ssize_t result, const OpContext& op, Posted success = Posted::pending) {
        if (result == 0) return success;
        if (result != -FI_EAGAIN) errno = static_cast<int>(-result);
        if (!report_limit() && result != -FI_EAGAIN) listener_.fail(op.rank, describe(call, result));
        return Posted::retry;
    }

    // When a provider cannot accept a connection or register a buffer, it tells nobody and tries again, so the peer
    // would wait for its timeout. All that it leaves is errno, which the caller has cleared before the call.
    bool report_limit() {
        const int error = errno;
        if (error != EMFILE && error != ENFILE && (error != ENOMEM || !pin_budget_.is_limited())) [[likely]]
            return false;
        listener_.exhaust(describe("libfabric", -error));
        return true;
    }

    void post_receives() {
        for (; !unposted_.empty(); unposted_.pop_back()) {
            Slot& slot = *unposted_.back();
            const std::span<std::byte> bytes = slot.buffer.bytes;
            errno = 0;
            const ssize_t result = ::fi_recv(endpoint_.get(), bytes.data(), bytes.size(), descriptor_of(slot.buffer),
                                             FI_ADDR_UNSPEC, static_cast<OpContext*>(&slot));
            if (outcome("fi_recv", result, slot) == Posted::retry) return;
        }
    }

    void take(const fi_cq_msg_entry& entry) {
        if (entry.op_context == nullptr) return;
        OpContext& op = *static_cast<OpContext*>(entry.op_context);
        if (op.rank >= 0) return listener_.finish(op);
        const std::span<std::byte> buffer = static_cast<Slot&>(op).buffer.bytes;
        arrivals_.push_back({buffer.first(std::min(entry.len, buffer.size())), &op});
    }

    // A packet that is too long for a receive buffer cannot be from this job, so it is dropped and is no failure.
    void read_error() {
        fi_cq_err_entry entry{};
        if (::fi_cq_readerr(queue_.get(), &entry, 0) <= 0) return;
        auto* const op = static_cast<OpContext*>(entry.op_context);
        if (op != nullptr && op->rank < 0 && entry.err == FI_ETRUNC) return unposted_.push_back(static_cast<Slot*>(op));
        const char* const detail = ::fi_cq_strerror(queue_.get(), entry.prov_errno, entry.err_data, nullptr, 0);
        listener_.fail(op == nullptr ? -1 : op->rank,
                       std::string(::fi_strerror(entry.err)) + " (" + (detail == nullptr ? "" : detail) + ")");
    }

    Listener& listener_;
    network::PinBudget pin_budget_;
    std::set<Region*> regions_;
    std::deque<Slot> slots_;
    std::vector<Slot*> unposted_;
    std::array<std::array<bool, 2>, operations.size()> atomics_{};
    int descriptor_ = -1;
    Handle<fi_info> info_;
    Handle<fid_fabric> fabric_;
    Handle<fid_domain> domain_;
    Handle<fid_av> addresses_;
    Handle<fid_cq> queue_;
    Handle<fid_ep> endpoint_;
};

// What libfabric's error codes do not say.
std::string hint_for(const std::string& provider, const std::string& error) {
    if (provider == "cxi" && error.starts_with("fi_domain") && std::getenv("SLINGSHOT_VNIS") == nullptr)
        return ". The launcher has given the job no key to the network, in SLINGSHOT_VNIS and SLINGSHOT_SVC_IDS";
    return {};
}

Rail* open_first_that_works(const Rail::Setup& setup) {
    std::string failures;
    for (Handle<fi_info>& info : choose_providers(setup)) {
        const std::string provider = info->fabric_attr->prov_name;
        std::string failure = provider + " on " + info->domain_attr->name;
        try {
            return new Endpoint(setup, std::move(info));
        } catch (const std::runtime_error& error) {
            failure.append(": ").append(error.what()).append(hint_for(provider, error.what()));
            setup.host.log_detail(failure);
            failures.append(failures.empty() ? "" : "; ").append(failure);
            // A limit of this host alone must not put its ranks on another provider than their peers have.
            if (dynamic_cast<const mca::Declined*>(&error) != nullptr) break;
        }
    }
    throw mca::Declined(failures);
}

}  // namespace
}  // namespace tenon::ofi

tenon::network::Rail* tenon_open_link(const tenon::network::Rail::Setup& setup) {
    return tenon::ofi::open_first_that_works(setup);
}
