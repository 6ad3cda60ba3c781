#pragma once

#include "components/common/network/buffer_pool.hpp"
#include "components/common/network/connection_table.hpp"

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tenon::network {

/// What a tenon_region's handle points to: the memory, with one registration for each rail.
struct Registration {
    std::vector<std::unique_ptr<Rail::Memory>> memories;
    std::string key;
};

/// What a tenon_remote's handle points to: a peer's region, with one remote key for each rail.
struct Attachment {
    Connection* connection = nullptr;
    std::uint64_t size = 0;
    std::vector<std::shared_ptr<Rail::RemoteKey>> rkeys;  ///< shared, since a put may still be pending after `detach`
};

/// Carries out puts, gets, atomics and flushes. A transfer is split into fragments that the rails can take, and a large
/// one is striped across the rails. Each peer has a queue of its own, under its connection's lock. Fragments for which
/// a rail has no room wait there, and do not delay those for other peers.
///
/// Atomics and small puts go through a bounce buffer from the pool, as do small gets if a rail needs registered memory.
/// Such a put, or an atomic that fetches nothing, is complete for the caller at once. Other transfers use the caller's
/// buffer, and complete when all their fragments have. A flush sends nothing: it waits for the earlier puts and
/// atomics, until they have taken effect at the target. On a rail that `completes_puts_early`, a fragment of a put has
/// done so only when its last byte has been read back.
class RmaEngine {
public:
    enum class Kind : std::uint8_t { put, get, atomic };

    struct Request {
        Kind kind;
        const Attachment& remote;
        std::uint64_t offset;
        std::span<std::byte> local;  ///< only read in a put
        tenon_atomic atomic = {};
    };

    RmaEngine(mca::Host host, const Rails& rails, ConnectionTable& connections, BufferPool& pool);

    std::unique_ptr<Registration> register_memory(std::span<std::byte> bytes);

    /// Whether `start` needs a registration of the local buffer. It never does for a transfer through a bounce buffer.
    [[nodiscard]] bool needs_region(const Request& request) const;

    // These three need the connection's lock. `start` and `flush` return a status as transport.h defines it.

    std::unique_ptr<Attachment> attach(Connection& connection, utils::Bytes key);

    /// Unless it throws, it takes over `region`, which may be null, and releases it when the transfer ends.
    tenon_status start(const Request& request, tenon_region* region, tenon_completion& completion);
    tenon_status flush(const Connection& connection, tenon_completion& completion);

    /// Needs no lock. It visits only the peers that have been written to since a call found them flushed.
    tenon_status flush_all(tenon_completion& completion);

    // The rest is for the polling thread.

    /// Records that a rail has finished a fragment, for `progress` to handle.
    void finish(OwnedOpContext& op) noexcept { finished_.push_back(&static_cast<Fragment&>(op)); }

    /// Handles the finished fragments, and posts the waiting ones. It leaves those of a peer whose lock another thread
    /// holds for a later call. Returns true if it has handled a finished fragment.
    bool progress() { return has_backlog() && work_off_backlog(); }
    [[nodiscard]] bool has_backlog() const { return !finished_.empty() || !retried_.empty() || has_newly_blocked_; }

    /// Releases the regions of all unfinished transfers. The rails have halted, and no thread starts a transfer.
    void abandon();

private:
    struct Transfer {
        Kind kind;
        std::uint64_t serial;
        std::span<std::byte> local;
        tenon_atomic atomic;
        tenon_region* region;
        BufferPool::Buffer* buffer = nullptr;    // the bounce buffer, if it has one
        tenon_completion* completion = nullptr;  // null if `start` has returned TENON_OK
        std::size_t fragments_left = 0;
        std::size_t read_backs = 0;  // those of `fragments_left` that no longer need the source
    };

    struct Fragment : OwnedOpContext {
        std::list<Transfer>::iterator transfer;
        std::list<Fragment>::iterator self;
        std::size_t rail = 0;
        std::shared_ptr<Rail::RemoteKey> rkey;
        std::uint64_t offset = 0;
        Rail::Local local;
        bool is_read_back = false;
    };

    /// Waits for a peer's puts and atomics up to number `serial`.
    struct Flush {
        std::uint64_t serial;
        tenon_completion* completion;
        std::shared_ptr<std::atomic<std::size_t>> parts_left;  // shared by the parts of a `flush_all`, or else null
    };

    /// One peer's operations.
    struct Queue {
        explicit Queue(Connection& its_connection) : connection(its_connection) {}

        /// Whether no put or atomic up to that number is unfinished.
        [[nodiscard]] bool is_flushed(std::uint64_t up_to) const;

        Connection& connection;
        std::uint64_t serial = 0;  // of the newest transfer
        std::list<Transfer> transfers;
        std::list<Fragment> waiting;
        std::list<Fragment> posted;
        std::vector<Flush> flushes;
        bool is_blocked = false;  // whether it is in `newly_blocked_` or `retried_`
        bool is_written = false;  // whether it is in `written_`
    };

    [[nodiscard]] Queue* queue_of(int rank) const { return queues_[static_cast<std::size_t>(rank)].get(); }
    [[nodiscard]] bool uses_pool(const Request& request) const;
    void split_into_fragments(const Request& request, Queue& queue, std::list<Transfer>::iterator transfer);
    bool post_waiting(Queue& queue);
    Rail::Posted post(Fragment& fragment);
    void note_blocked(Queue& queue);
    bool work_off_backlog();
    void retry_blocked();
    void retire(Queue& queue, Fragment& fragment) noexcept;
    void begin_read_back(Queue& queue, Fragment& fragment) noexcept;
    void end(Queue& queue, std::list<Transfer>::iterator transfer) noexcept;

    mca::Host host_;
    const Rails& rails_;
    ConnectionTable& connections_;
    BufferPool& pool_;
    std::size_t largest_fragment_;
    bool needs_local_memory_ = false;
    std::vector<std::unique_ptr<Queue>> queues_;  // by rank; each is made by its first `attach`

    // All read-backs land in the first byte of this page, which nobody reads. Both are empty if no rail needs them.
    utils::Mapping sink_;
    std::unique_ptr<Registration> sink_registration_;

    // Guards the next two, and writing the flag. No lock is taken under it.
    utils::SpinLock lists_lock_;
    std::set<Queue*> written_;           // includes all that have an unfinished put or atomic
    std::vector<Queue*> newly_blocked_;  // those whose fragments have begun to wait, until `retry_blocked` takes them
    std::atomic<bool> has_newly_blocked_ = false;

    // Only the polling thread uses these.
    alignas(utils::false_sharing_size) std::vector<Fragment*> finished_;
    std::vector<Queue*> retried_;
};

}  // namespace tenon::network
