// Memory for the transport cases, and its registration.
#pragma once

#include "tools/check/transport/bare_transport.hpp"
#include "utils/mapping.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace tenon::check::bare {

inline constexpr std::size_t kibibyte = std::size_t{1} << 10;
inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
inline constexpr std::size_t gibibyte = std::size_t{1} << 30;

/// Private pages between two inaccessible ones, so that an access beyond either end crashes.
class FencedPages {
public:
    explicit FencedPages(std::size_t size);
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

private:
    utils::Mapping mapping_;
    std::span<std::byte> bytes_;
};

enum class MemoryKind : std::uint8_t { ordinary, reserved };
inline const char* name_of(MemoryKind kind) { return kind == MemoryKind::ordinary ? "ordinary" : "reserved"; }

/// Pages of either kind. Reserved ones lie at the start of the reservation, so only one such object may live at a time.
class Pages {
public:
    /// Sparse reserved pages are not committed until `commit` names them.
    Pages(BareTransport& transport, MemoryKind its_kind, std::size_t size, bool is_sparse = false);
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    void commit(std::span<std::byte> part);
    void decommit();

    const MemoryKind kind;

private:
    BareTransport& transport_;
    FencedPages ordinary_;
    std::span<std::byte> bytes_;
};

/// Regions of some pages that every rank has registered, and the remote keys of the ranks at `distances()` and of this
/// rank itself. Offsets count from the start of the pages. The transport may have declined any region or key, and an
/// operation on it then ends as declined.
///
/// Destroy it only after a barrier.
class Window {
public:
    struct Range {
        std::size_t offset;
        std::size_t size;
    };
    struct Address {
        int peer;
        std::size_t offset;
        std::size_t region = 0;
    };

    /// Collective. Without `ranges`, all the pages are one region.
    Window(BareTransport& its_transport, const Pages& pages, std::vector<Range> ranges = {});

    /// Whether every rank reaches the first region of its peers.
    explicit operator bool() const { return is_usable_; }

    /// Attaches every key a second time, and then detaches the first.
    void attach_again();

    [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }
    [[nodiscard]] utils::Bytes key(int peer) const {
        return std::as_bytes(std::span(keys_.at(peer).front())).subspan(1);
    }

    /// Null unless `attach` has given a mapping.
    [[nodiscard]] std::byte* mapped(Address at) const;

    [[nodiscard]] Operation put(Address at, utils::Bytes source, std::function<void()> on_success = {}) const;
    [[nodiscard]] Operation get(Address at, std::span<std::byte> target, std::function<void()> on_success = {}) const;
    [[nodiscard]] Operation atomic(Address at, const tenon_atomic& atomic, std::function<void()> on_success = {}) const;

    BareTransport& transport;
    const std::span<std::byte> memory;
    const MemoryKind kind;

private:
    using Remote = framework::Transport::Remote;

    [[nodiscard]] const Remote* remote_of(Address at) const { return remotes_.at(at.peer)[at.region].get(); }
    [[nodiscard]] std::size_t offset_of(Address at) const { return at.offset - ranges_[at.region].offset; }

    std::vector<Range> ranges_;
    std::vector<framework::Transport::Region> regions_;
    std::map<int, std::vector<std::string>> keys_;  // by rank, and then by region
    std::map<int, std::vector<std::unique_ptr<Remote>>> remotes_;
    bool is_usable_ = false;
};

/// Collective. The kinds of memory that the transport may open to peers. Throws Skipped if it has no `put`.
std::vector<MemoryKind> memory_kinds(BareTransport& transport);

/// Collective. Calls `use` with a window of each kind that the transport accepts. Returns false if there is none.
bool for_each_window(BareTransport& transport, std::size_t size, const std::function<void(Window&)>& use);

/// Throws Skipped unless `has_any`.
void require_window(bool has_any);

/// Collective. Whether the memory of each node allows two ranks to use `size` bytes each.
bool has_memory_for(BareTransport& transport, std::size_t size);

}  // namespace tenon::check::bare
