#pragma once

#include "components/common/network/msg_sequencer.hpp"

#include <list>
#include <memory>
#include <vector>

namespace tenon::network {

/// What a tenon_region's handle points to: the memory, as each link has registered it.
struct Registration {
    std::vector<std::unique_ptr<Rail::Memory>> memories;
    std::string key;
};

/// What a tenon_remote's handle points to.
struct Attachment {
    Connection* contact = nullptr;
    std::uint64_t size = 0;
    std::vector<std::shared_ptr<Rail::Window>> windows;  ///< a put may outlast its remote
};

/// Puts, gets, atomics and flushes. A transfer is cut into pieces that the links can take, and a large one is striped
/// across them. Pieces that find no room wait here.
class RmaEngine {
public:
    enum class Kind : std::uint8_t { put, get, atomic };

    struct Request {
        Kind kind;
        const Attachment& remote;
        std::uint64_t offset;
        std::span<std::byte> local;  ///< a put's is only read
        tenon_atomic atomic = {};
    };

    RmaEngine(mca::Host host, const Links& links, ConnectionTable& contacts, BufferPool& pool);

    std::unique_ptr<Registration> register_memory(std::span<std::byte> bytes);
    std::unique_ptr<Attachment> attach(int rank, utils::Bytes key);

    /// Whether `start` must be given the region of the local buffer. Small ones go through the pool instead.
    [[nodiscard]] bool needs_region(const Request& request) const;

    /// These return an entry's status. Unless `start` throws, it takes the region.
    tenon_status start(const Request& request, tenon_region* region, tenon_completion& completion);
    tenon_status flush(int rank_or_all, tenon_completion& completion);

    void post_waiting() {
        while (is_held_up() && post_first()) {
        }
    }
    void finish(OwnedOpContext& step) noexcept;
    [[nodiscard]] bool is_held_up() const { return !waiting_.empty(); }

    /// The regions of transfers that have ended.
    std::vector<tenon_region*> take_spent() { return std::exchange(spent_, {}); }
    [[nodiscard]] bool has_spent() const { return !spent_.empty(); }
    void abandon();

private:
    struct Transfer {
        Kind kind;
        int rank;
        std::uint64_t serial;
        std::span<std::byte> local;
        tenon_atomic atomic;
        tenon_region* region;
        std::optional<Rail::Local> buffer = {};
        tenon_completion* completion = nullptr;
        std::size_t pieces_left = 0;
    };

    struct Fragment : OwnedOpContext {
        std::list<Transfer>::iterator transfer;
        std::list<Fragment>::iterator self;
        std::size_t link = 0;
        std::shared_ptr<Rail::Window> window;
        std::uint64_t offset = 0;
        Rail::Local local;
    };

    struct Flush {
        int rank;
        std::uint64_t serial;
        tenon_completion* completion;
    };

    [[nodiscard]] bool uses_pool(const Request& request) const;
    void cut(const Request& request, std::list<Transfer>::iterator transfer);
    bool post_first();
    Rail::Posted post(Fragment& piece);
    void end(std::list<Transfer>::iterator transfer) noexcept;
    [[nodiscard]] bool is_due(const Flush& flush) const;

    const Links& links_;
    ConnectionTable& contacts_;
    BufferPool& pool_;
    std::size_t largest_piece_;
    bool needs_local_memory_ = false;
    std::uint64_t serial_ = 0;
    std::list<Transfer> transfers_;
    std::list<Fragment> waiting_;
    std::list<Fragment> posted_;
    std::vector<Flush> flushes_;
    std::vector<tenon_region*> spent_;
};

}  // namespace tenon::network
