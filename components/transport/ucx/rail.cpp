// The Rail on UCX: one UCP context with one worker. Small packets are tagged messages, and larger ones are eager active
// messages.
//
// A worker takes one call at a time. UCS_THREAD_MODE_MULTI would only move the lock for that into UCX, and a build of
// UCX may lack that mode. So the rail has the lock, which also keeps a request from completing before it is filled in.
#include "components/common/network/rail.hpp"
#include "components/common/network/pin_budget.hpp"
#include "components/transport/ucx/context.hpp"
#include "components/transport/ucx/devices.hpp"
#include "components/transport/ucx/error_log.hpp"
#include "components/transport/ucx/small_receives.hpp"
#include "utils/spin_lock.hpp"

#include <ucp/api/ucp.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace tenon::ucx {
namespace {

using network::Rail;

constexpr unsigned message_id = 0;

// UCX opens up to five of its transports on one port. Each has a pool of some 4,096 receive buffers of up to 8 KiB, and
// pools for sends.
constexpr std::size_t pinned_by_ucx = std::size_t{254} << 20;

// Indexed by the TENON_ATOMIC_ constants of transport.h.
constexpr std::array operations = {UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_AND,  UCP_ATOMIC_OP_OR,
                                   UCP_ATOMIC_OP_XOR, UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_OP_CSWAP};

class Worker final : public Rail {
public:
    explicit Worker(const Setup& setup) : host_(setup.host), listener_(setup.listener) {
        const Devices devices = choose_devices(setup);
        caps_.location = devices.location;
        caps_.ip = devices.ip;
        context_ = open_context(setup, devices, sizeof(Reserved));
        if (setup.is_for_rdma) pin_budget_.set_aside(setup.host, pinned_by_ucx);
        ucp_worker_params_t params{};
        params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
        params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
        ucp_worker_h made = nullptr;
        check("ucp_worker_create", ::ucp_worker_create(context_.get(), &params, &made));
        worker_.reset(made);
        if (::ucp_worker_get_efd(made, &descriptor_) != UCS_OK) descriptor_ = -1;

        ucp_worker_attr_t attributes{};
        attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_THREAD_MODE;
        check("ucp_worker_query", ::ucp_worker_query(made, &attributes));
        caps_.address.assign(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
        ::ucp_worker_release_address(made, attributes.address);
        if (attributes.thread_mode == UCS_THREAD_MODE_SINGLE)
            throw mca::Declined("this UCX lets only one thread use a worker");
        caps_.kind = "UCP";
        caps_.needs_local_memory = true;
        caps_.has_coherent_atomics = emulates_atomics();
        caps_.completes_puts_early = setup.is_for_rdma;  // a flush waits only for the ack of the target's card
    }
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() override {
        limits_.reset();
        // Drain the unexpected messages, or UCX warns of them when the worker is destroyed.
        do {
            while (!arrivals_.empty()) consume();
            if (!must_leak()) small_.post(worker_.get());
        } while (!arrivals_.empty());
        small_.cancel(worker_.get());
        // UCX 1.13 aborts if a worker is destroyed during a handshake. After a failure the program may still have work
        // to save, so the worker and its context are then leaked on purpose.
        if (!must_leak()) return;
        static std::mutex mutex;  // guards `abandoned`; no lock is taken under it
        static auto* const abandoned = new (std::nothrow) std::vector<std::pair<ucp_context_h, ucp_worker_h>>;
        const std::scoped_lock lock(mutex);
        if (abandoned != nullptr) abandoned->emplace_back(context_.release(), worker_.release());
    }

    // The listener can take calls from UCX's own threads only from here until `halt`.
    void listen(std::span<const Local> /*buffers*/) override {
        limits_.emplace([this](const std::string& reason) {
            listener_.exhaust(reason);
            ::ucp_worker_signal(worker_.get());
        });
        ucp_am_handler_param_t handler{};
        handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                             UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
        handler.id = message_id;
        handler.flags = UCP_AM_FLAG_WHOLE_MSG | UCP_AM_FLAG_PERSISTENT_DATA;
        handler.arg = this;
        handler.cb = [](void* self, const void* /*header*/, std::size_t /*header_size*/, void* data, std::size_t size,
                        const ucp_am_recv_param_t* details) noexcept {
            if ((details->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) == 0)
                return UCS_OK;  // not eager, so not from this job
            static_cast<Worker*>(self)->arrivals_.push_back({{static_cast<std::byte*>(data), size}});
            return UCS_INPROGRESS;
        };
        check("ucp_worker_set_am_recv_handler", ::ucp_worker_set_am_recv_handler(worker_.get(), &handler));
        small_.open();
    }

    std::unique_ptr<Peer> connect(int rank, const std::string& address) override {
        const std::scoped_lock lock(lock_);
        Connection& connection = connections_.emplace_back(Connection{this, rank});
        ucp_ep_params_t params{};
        params.field_mask =
            UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.address = reinterpret_cast<const ucp_address_t*>(address.data());
        params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
        params.err_handler.arg = &connection;
        params.err_handler.cb = [](void* erased, ucp_ep_h /*endpoint*/, ucs_status_t status) noexcept {
            const auto& lost = *static_cast<Connection*>(erased);
            lost.worker->end(lost.rank, nullptr, status);
        };
        check("ucp_ep_create", ::ucp_ep_create(worker_.get(), &params, &connection.endpoint));
        count_handshake(connection);
        auto peer = std::make_unique<Destination>();
        peer->connection = &connection;
        return peer;
    }

    [[nodiscard]] bool is_connecting() const override { return handshakes_ > 0; }

    // It refuses packets during the handshake. UCX would queue them, and the sender would believe that they had left.
    Posted send(Peer& peer, const Local& packet, OpContext& op) override {
        const std::scoped_lock lock(lock_);
        const Connection& connection = *static_cast<Destination&>(peer).connection;
        if (connection.is_in_handshake) [[unlikely]]
            return Posted::retry;
        ucp_ep* const to = connection.endpoint;
        const auto [data, size] = std::pair(packet.bytes.data(), packet.bytes.size());
        ucp_request_param_t request = request_for(packet);
        if (size <= SmallReceives::largest) return outcome(::ucp_tag_send_nbx(to, data, size, 0, &request), op);
        request.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        request.flags = UCP_AM_SEND_FLAG_EAGER;
        return outcome(::ucp_am_send_nbx(to, message_id, nullptr, 0, data, size, &request), op);
    }

    void release(const RecvCompletion& arrival) override {
        if (arrival.op != nullptr) return small_.release(*arrival.op);
        const std::scoped_lock lock(lock_);
        ::ucp_am_data_release(worker_.get(), arrival.packet.data());
    }

    // UCX returns one status for all of a card's errors, and only its log tells them apart. "Bad address" is a card's
    // answer to read-only memory, which no eviction would help. All others count as out of memory.
    std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) override {
        ucp_mem_map_params_t params{};
        params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
        params.address = bytes.data();
        params.length = bytes.size();
        auto region = std::make_unique<Region>(*this, bytes);
        const std::scoped_lock lock(lock_);
        const ErrorCapture errors;
        const ucs_status_t status = ::ucp_mem_map(context_.get(), &params, &region->handle);
        if (status != UCS_OK) {
            region->handle = nullptr;
            host_.log_detail("ucp_mem_map: " + errors.text());
            if (status == UCS_ERR_INVALID_PARAM || status == UCS_ERR_UNSUPPORTED || mentions(errors.text(), EFAULT))
                throw mca::Declined(::ucs_status_string(status));
            throw std::bad_alloc();
        }

        void* packed = nullptr;
        std::size_t size = 0;
        check("ucp_rkey_pack", ::ucp_rkey_pack(context_.get(), region->handle, &packed, &size));
        const Handle<void, ::ucp_rkey_buffer_release> owner(packed);
        const std::uint64_t start{reinterpret_cast<std::uintptr_t>(bytes.data())};
        region->key.assign(reinterpret_cast<const char*>(&start), sizeof start)
            .append(static_cast<const char*>(packed), size);
        return region;
    }

    std::unique_ptr<RemoteKey> attach(Peer& peer, utils::Bytes key) override {
        auto target = std::make_unique<Target>(*this);
        const std::scoped_lock lock(lock_);
        targets_.insert(target.get());
        target->endpoint = static_cast<Destination&>(peer).connection->endpoint;
        target->start = utils::take<std::uint64_t>(key);
        if (key.empty()) throw std::length_error("a key is cut short");
        ucp_rkey_h unpacked = nullptr;
        check("ucp_ep_rkey_unpack", ::ucp_ep_rkey_unpack(target->endpoint, key.data(), &unpacked));
        target->key.reset(unpacked);
        return target;
    }

    // A UCX put completes as soon as its source may be reused. So a flush follows it, which completes when the target
    // has the data.
    Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) override {
        const std::scoped_lock lock(lock_);
        const auto& target = static_cast<Target&>(rkey);
        ucp_request_param_t request = request_for(source);
        request.op_attr_mask &= ~std::uint32_t{UCP_OP_ATTR_FIELD_CALLBACK};
        void* const started = ::ucp_put_nbx(target.endpoint, source.bytes.data(), source.bytes.size(),
                                            target.start + offset, target.key.get(), &request);
        if (outcome(started, op) == Posted::retry) return Posted::retry;
        if (started != nullptr) ::ucp_request_free(started);
        request = request_for({});
        return outcome(::ucp_ep_flush_nbx(target.endpoint, &request), op);
    }

    Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& into, OpContext& op) override {
        const std::scoped_lock lock(lock_);
        const auto& target = static_cast<Target&>(rkey);
        const ucp_request_param_t request = request_for(into);
        return outcome(::ucp_get_nbx(target.endpoint, into.bytes.data(), into.bytes.size(), target.start + offset,
                                     target.key.get(), &request),
                       op);
    }

    // Every atomic uses the fetching form. For a compare-and-swap, UCX takes the new value from the reply buffer.
    Posted atomic(RemoteKey& rkey, std::uint64_t offset, const tenon_atomic& atomic, const Local& values,
                  OpContext& op) override {
        const std::scoped_lock lock(lock_);
        const auto& target = static_cast<Target&>(rkey);
        std::byte* const at = values.bytes.data();
        const bool compares = atomic.operation == TENON_ATOMIC_COMPARE_EXCHANGE;
        if (compares) std::memcpy(at + previous_at, at + operand_at, atomic.width);
        ucp_request_param_t request = request_for({});
        request.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
        request.datatype = ucp_dt_make_contig(atomic.width);
        request.reply_buffer = at + previous_at;
        return outcome(::ucp_atomic_op_nbx(target.endpoint, operations.at(atomic.operation),
                                           at + (compares ? expected_at : operand_at), 1, target.start + offset,
                                           target.key.get(), &request),
                       op);
    }

    [[nodiscard]] bool has_atomic(const tenon_atomic& /*atomic*/) const override { return true; }

    bool progress() override {
        const std::scoped_lock lock(lock_);
        return poll();
    }

    [[nodiscard]] int descriptor() const override { return descriptor_; }
    bool arm() override {
        const std::scoped_lock lock(lock_);
        return !poll() && ::ucp_worker_arm(worker_.get()) == UCS_OK;
    }

    // UCX 1.13 fails an assertion if it closes an endpoint during its handshake. Nothing has been sent on such an
    // endpoint, so it is left open. Closing another makes progress, and so may end a handshake.
    void halt() noexcept override {
        limits_.reset();
        const std::scoped_lock lock(lock_);
        is_halted_ = true;
        for (auto* target : targets_) target->key.reset();  // no key may outlive its endpoint
        for (bool has_closed = true; std::exchange(has_closed, false);) {
            for (Connection& connection : connections_) {
                if (connection.endpoint == nullptr || connection.is_in_handshake) continue;
                close(std::exchange(connection.endpoint, nullptr));
                has_closed = true;
            }
        }
    }

private:
    struct Connection {
        Worker* worker;
        int rank;
        ucp_ep_h endpoint = nullptr;
        bool is_in_handshake = false;
    };
    /// The part of a request that UCX leaves to its user.
    struct Reserved {
        OpContext* op;
        int rank;
    };
    struct Destination : Peer {
        const Connection* connection = nullptr;
    };
    struct Region : Memory {
        Region(Worker& its_worker, std::span<std::byte> bytes) : worker(its_worker), share(worker.pin_budget_, bytes) {}
        Region(const Region&) = delete;
        Region& operator=(const Region&) = delete;
        ~Region() override {
            const std::scoped_lock lock(worker.lock_);
            if (handle != nullptr) ::ucp_mem_unmap(worker.context_.get(), handle);
        }

        Worker& worker;
        network::PinBudget::Share share;
        ucp_mem_h handle = nullptr;
    };
    struct Target : RemoteKey {
        explicit Target(Worker& its_worker) : worker(its_worker) {}
        Target(const Target&) = delete;
        Target& operator=(const Target&) = delete;
        ~Target() override {
            const std::scoped_lock lock(worker.lock_);
            worker.targets_.erase(this);
            key.reset();
        }

        Worker& worker;
        ucp_ep_h endpoint = nullptr;
        std::uint64_t start = 0;
        Handle<ucp_rkey, ::ucp_rkey_destroy> key;
    };

    [[nodiscard]] bool must_leak() const { return host_.has_failed() || handshakes_ > 0; }

    void close(ucp_ep_h endpoint) noexcept {
        ucp_request_param_t request{};
        request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
        request.flags = UCP_EP_CLOSE_FLAG_FORCE;
        void* const closing = ::ucp_ep_close_nbx(endpoint, &request);
        if (!UCS_PTR_IS_PTR(closing)) return;
        for (int attempt = 0; attempt < 10'000 && ::ucp_request_check_status(closing) == UCS_INPROGRESS; ++attempt)
            ::ucp_worker_progress(worker_.get());
        ::ucp_request_free(closing);
    }

    bool poll() {
        const bool has_worked = progress_worker() || !finished_.empty();
        for (OpContext* op : finished_) listener_.finish(*op);
        finished_.clear();
        return has_worked;
    }

    // Receives are posted again when the worker is idle, or when they run low. The worker is not progressed while
    // received packets are waiting, so that a sender cannot fill this rank's memory with unexpected messages.
    bool progress_worker() {
        if (small_.runs_low()) [[unlikely]]
            post_receives();
        if (!arrivals_.empty() || ::ucp_worker_progress(worker_.get()) != 0) return true;
        post_receives();
        return !arrivals_.empty();
    }

    void post_receives() {
        if (const ucs_status_t status = small_.post(worker_.get()); status != UCS_OK) end(-1, nullptr, status);
    }

    // Tracks the handshake by a flush, which completes no sooner than the handshake does. If the handshake fails, the
    // endpoint's error handler reports that.
    void count_handshake(Connection& connection) {
        ucp_request_param_t request{};
        request.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
        request.user_data = &connection;
        request.cb.send = [](void* finished, ucs_status_t /*status*/, void* erased) noexcept {
            ::ucp_request_free(finished);
            auto& made = *static_cast<Connection*>(erased);
            made.is_in_handshake = false;
            --made.worker->handshakes_;
        };
        connection.is_in_handshake = UCS_PTR_IS_PTR(::ucp_ep_flush_nbx(connection.endpoint, &request));
        if (connection.is_in_handshake) ++handshakes_;
    }

    // UCX may complete a request as late as in the worker's destructor, when its OpContext has been freed. So the
    // callback only passes the pointer to `end`, which ignores it after `halt`.
    ucp_request_param_t request_for(const Local& local) {
        ucp_request_param_t request{};
        request.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
        request.user_data = this;
        request.cb.send = [](void* finished, ucs_status_t status, void* self) noexcept {
            const Reserved reserved = *static_cast<Reserved*>(finished);
            ::ucp_request_free(finished);
            static_cast<Worker*>(self)->end(reserved.rank, reserved.op, status);
        };
        if (local.memory != nullptr) {
            request.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
            request.memh = static_cast<const Region*>(local.memory)->handle;
        }
        return request;
    }

    Posted outcome(void* request, OpContext& op) {
        if (request == nullptr) return Posted::done;
        if (UCS_PTR_IS_ERR(request)) {
            end(op.rank, nullptr, UCS_PTR_STATUS(request));
            return Posted::retry;
        }
        *static_cast<Reserved*>(request) = {&op, op.rank};
        return Posted::pending;
    }

    void end(int rank, OpContext* op, ucs_status_t status) noexcept {
        if (is_halted_) return;
        if (status != UCS_OK) return listener_.fail(rank, ::ucs_status_string(status));
        if (op != nullptr) finished_.push_back(op);
    }

    mca::Host host_;
    Listener& listener_;
    network::PinBudget pin_budget_;
    int descriptor_ = -1;
    std::atomic<int> handshakes_ = 0;

    // Guards the calls into UCX, and the members below but `small_`, which only the polling thread uses. The Listener
    // is called under it.
    utils::SpinLock lock_;
    bool is_halted_ = false;
    std::vector<OpContext*> finished_;  // kept for `poll`, whichever call UCX has completed them in
    std::deque<Connection> connections_;
    std::set<Target*> targets_;
    SmallReceives small_{arrivals_};
    Context context_;
    Handle<ucp_worker, ::ucp_worker_destroy> worker_;
    std::optional<LimitWatch> limits_;
};

// A card that fails is reported once for the job. So UCX's log goes into the reason, and not to each rank's output.
Rail* open_worker(const Rail::Setup& setup) {
    const ErrorCapture errors;
    try {
        auto worker = std::make_unique<Worker>(setup);
        if (!errors.text().empty()) setup.host.log_detail(errors.text());
        return worker.release();
    } catch (const std::runtime_error& error) {
        if (errors.text().empty()) throw;
        throw mca::Declined(error.what() + (" (" + errors.text() + ')') + advice_for(errors.text()));
    }
}

}  // namespace
}  // namespace tenon::ucx

tenon::network::Rail* tenon_open_link(const tenon::network::Rail::Setup& setup) {
    return tenon::ucx::open_worker(setup);
}
