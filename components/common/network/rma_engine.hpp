#pragma once

#include "components/common/network/msg_sequencer.hpp"

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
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
/// one is striped across the rails. Fragments for which a rail has no room are queued here. The Transport's lock guards
/// it.
///
/// Atomics and small puts go through a bounce buffer from the pool, as do small gets if a rail needs registered memory.
/// Such a put, or an atomic that fetches nothing, is complete for the caller at once. Other transfers use the caller's
/// buffer, and complete when all their fragments have. A flush sends nothing: it waits for the earlier puts and
/// atomics, which a rail completes only when they have taken effect at the target.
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
    std::unique_ptr<Attachment> attach(int rank, utils::Bytes key);

    /// Whether `start` needs a registration of the local buffer. It never does for a transfer through a bounce buffer.
    [[nodiscard]] bool needs_region(const Request& request) const;

    /// These two return a status as transport.h defines it. Unless `start` throws, it takes over `region`, which may be
    /// null, and hands it back through `take_finished_regions`.
    tenon_status start(const Request& request, tenon_region* region, tenon_completion& completion);
    tenon_status flush(int rank_or_all, tenon_completion& completion);

    /// Posts queued fragments in order, until a rail has no room.
    void post_waiting() {
        while (has_backlog() && post_first()) {
        }
    }
    void finish(OwnedOpContext& op) noexcept;
    [[nodiscard]] bool has_backlog() const { return !waiting_.empty(); }

    /// The regions of transfers that have ended. The caller must release them.
    std::vector<tenon_region*> take_finished_regions() { return std::exchange(finished_regions_, {}); }
    [[nodiscard]] bool has_finished_regions() const { return !finished_regions_.empty(); }

    /// After the rails have halted: adds the regions of all unfinished transfers to the finished ones.
    void abandon();

private:
    struct Transfer {
        Kind kind;
        int rank;
        std::uint64_t serial;
        std::span<std::byte> local;
        tenon_atomic atomic;
        tenon_region* region;
        std::optional<Rail::Local> buffer = {};  // the bounce buffer, if it has one
        tenon_completion* completion = nullptr;  // null if `start` has returned TENON_OK
        std::size_t fragments_left = 0;
    };

    struct Fragment : OwnedOpContext {
        std::list<Transfer>::iterator transfer;
        std::list<Fragment>::iterator self;
        std::size_t rail = 0;
        std::shared_ptr<Rail::RemoteKey> rkey;
        std::uint64_t offset = 0;
        Rail::Local local;
    };

    /// Waits for the puts and atomics up to number `serial` that go to `rank`, or to any rank if that is -1.
    struct Flush {
        int rank;
        std::uint64_t serial;
        tenon_completion* completion;
    };

    [[nodiscard]] bool uses_pool(const Request& request) const;
    void split_into_fragments(const Request& request, std::list<Transfer>::iterator transfer);
    bool post_first();
    Rail::Posted post(Fragment& fragment);
    void end(std::list<Transfer>::iterator transfer) noexcept;
    [[nodiscard]] bool is_due(const Flush& flush) const;

    const Rails& rails_;
    ConnectionTable& connections_;
    BufferPool& pool_;
    std::size_t largest_fragment_;
    bool needs_local_memory_ = false;
    std::uint64_t serial_ = 0;
    std::list<Transfer> transfers_;
    std::list<Fragment> waiting_;
    std::list<Fragment> posted_;
    std::vector<Flush> flushes_;
    std::vector<tenon_region*> finished_regions_;
};

}  // namespace tenon::network
