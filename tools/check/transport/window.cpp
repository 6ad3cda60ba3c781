#include "tools/check/transport/window.hpp"

#include "base/topology/limits.hpp"
#include "tools/check/cases/case.hpp"
#include "utils/string_list.hpp"

#include <fmt/core.h>

namespace tenon::check::bare {
namespace {

/// Moves the structure, as a registration cache may, and spoils the original.
void relocate(framework::Transport::Region& region) {
    auto copy = std::make_unique<tenon_region>(*region);
    *region = {};
    const std::unique_ptr<tenon_region> original(region.release());
    region.reset(copy.release());
}

}  // namespace

FencedPages::FencedPages(std::size_t size)
    : mapping_(utils::round_up(size, utils::page_size()) + 2 * utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS) {
    if (!mapping_) throw OutOfMemory(fmt::format("the check cannot map {} bytes", size));
    const std::size_t page = utils::page_size();
    bytes_ = {mapping_.data() + page, mapping_.size() - 2 * page};
    ::mprotect(mapping_.data(), page, PROT_NONE);
    ::mprotect(bytes_.data() + bytes_.size(), page, PROT_NONE);
}

Pages::Pages(BareTransport& transport, MemoryKind its_kind, std::size_t size, bool is_sparse)
    : kind(its_kind),
      transport_(transport),
      ordinary_(kind == MemoryKind::ordinary ? size : 0),
      bytes_(ordinary_.bytes()) {
    if (kind == MemoryKind::ordinary) return;
    if (size > transport.reserved().size()) throw OutOfMemory(fmt::format("the check cannot reserve {} bytes", size));
    bytes_ = transport.reserved().first(utils::round_up(size, utils::page_size()));
    if (!is_sparse) commit(bytes_);
}

Pages::~Pages() { decommit(); }

void Pages::commit(std::span<std::byte> part) {
    if (kind == MemoryKind::reserved) transport_->commit(utils::pages_around(part.data(), part.size()));
}

void Pages::decommit() {
    if (kind != MemoryKind::reserved) return;
    transport_->rcache().invalidate(bytes_.data(), bytes_.size());
    transport_->decommit(bytes_);
}

Window::Window(BareTransport& its_transport, const Pages& pages, std::vector<Range> ranges)
    : transport(its_transport), memory(pages.bytes()), kind(pages.kind), ranges_(std::move(ranges)) {
    if (ranges_.empty()) ranges_ = {{0, memory.size()}};
    utils::StringList own;
    for (const auto& [offset, size] : ranges_) {
        auto& region = regions_.emplace_back(transport->register_uncached(memory.subspan(offset, size)));
        if (region) relocate(region);
    }
    // Each key has a prefix, because one may be empty. They are read last, so that keys which share memory are caught.
    for (const auto& region : regions_)
        own.push_back(region ? '+' + std::string(static_cast<const char*>(region->key), region->key_size) : "");
    const std::vector<std::string> all = transport.exchange(utils::pack(own));
    std::vector<int> distances = transport.distances();
    distances.push_back(0);
    for (const int distance : distances) {
        const int peer = transport.rank_at(distance);
        keys_[peer] = utils::unpack(all[static_cast<std::size_t>(peer)]);
        remotes_[peer].resize(ranges_.size());
    }
    attach_again();
    is_usable_ = transport.holds_on_all(std::ranges::all_of(
        remotes_, [&](const auto& one) { return one.first == transport.rank || one.second.front() != nullptr; }));
}

void Window::attach_again() {
    for (const auto& [peer, keys] : keys_) {
        for (std::size_t region = 0; region < keys.size(); ++region) {
            if (keys[region].empty() || !transport.reaches(peer)) continue;
            std::string key = keys[region].substr(1);
            remotes_[peer][region] = transport->attach(transport.endpoint(peer), std::as_bytes(std::span(key)));
            ::explicit_bzero(key.data(), key.size());
        }
    }
}

std::byte* Window::mapped(Address at) const {
    const Remote* const remote = remote_of(at);
    return remote == nullptr || remote->mapped() == nullptr ? nullptr : remote->mapped() + offset_of(at);
}

Operation Window::put(Address at, utils::Bytes source, std::function<void()> on_success) const {
    const auto call = [remote = remote_of(at), offset = offset_of(at), source](auto* done) {
        return remote == nullptr ? TENON_DECLINED : remote->put(offset, source, done);
    };
    return {transport, "put", call, std::move(on_success)};
}

Operation Window::get(Address at, std::span<std::byte> target, std::function<void()> on_success) const {
    const auto call = [remote = remote_of(at), offset = offset_of(at), target](auto* done) {
        return remote == nullptr ? TENON_DECLINED : remote->get(offset, target, done);
    };
    return {transport, "get", call, std::move(on_success)};
}

Operation Window::atomic(Address at, const tenon_atomic& atomic, std::function<void()> on_success) const {
    const Remote* const remote = transport->declares(TENON_TRANSPORT_COHERENT_ATOMICS) ? remote_of(at) : nullptr;
    const auto call = [remote, offset = offset_of(at), kept = std::make_shared<tenon_atomic>(atomic)](auto* done) {
        return remote == nullptr ? TENON_DECLINED : remote->atomic(offset, *kept, done);
    };
    return {transport, "remote atomic", call, std::move(on_success)};
}

std::vector<MemoryKind> memory_kinds(BareTransport& transport) {
    require_window(transport->reaches_memory());
    if (!transport->provides_memory()) return {MemoryKind::ordinary};
    return {MemoryKind::ordinary, MemoryKind::reserved};
}

bool for_each_window(BareTransport& transport, std::size_t size, const std::function<void(Window&)>& use) {
    if (!transport->reaches_memory()) return false;
    bool has_any = false;
    for (const MemoryKind kind : memory_kinds(transport)) {
        transport.trying(fmt::format("to register and attach {} bytes of {} memory", size, name_of(kind)));
        const Pages pages(transport, kind, size);
        Window window(transport, pages);
        if (window) {
            has_any = true;
            use(window);
        } else {
            transport.scope.not_covered(fmt::format("access to {} memory, which it declines", name_of(kind)));
        }
        transport.barrier();
    }
    return has_any;
}

void require_window(bool has_any) {
    if (!has_any) throw Skipped("it opens no memory to peers, so the host uses messages");
}

bool has_memory_for(BareTransport& transport, std::size_t size) {
    return transport.holds_on_all(base::memory_room().bytes / 3 > size);  // a third is left for the transport
}

}  // namespace tenon::check::bare
