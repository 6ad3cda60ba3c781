// The case for `register_region`, `attach` and their opposites.
#include "tools/check/transport/batch.hpp"
#include "tools/check/transport/cases.hpp"

#include <array>

namespace tenon::check::bare {
namespace {

constexpr std::array all_kinds = {Transfer::put, Transfer::get, Transfer::store, Transfer::load};

/// Regions that begin and end anywhere in a page. Many share a page.
std::vector<Window::Range> scattered_ranges(std::size_t count) {
    constexpr std::array<std::size_t, 8> sizes = {5000, 1, 8, 4096, 63, 200, 20'001, 4095};
    std::vector<Window::Range> ranges;
    for (std::size_t index = 0, end = 0; index < count; ++index) {
        const std::size_t boundary = std::array<std::size_t, 3>{1, 8, 4096}.at(index % 3);
        ranges.push_back({utils::round_up(end + guard_size + 3, boundary), sizes.at(index % sizes.size())});
        end = ranges.back().offset + ranges.back().size;
    }
    return ranges;
}

/// Accesses each region once: as a whole, or in its first and last bytes. `turn` decides how.
void access_regions(const Window& window, std::size_t turn) {
    const std::vector<int> distances = window.transport.distances();
    Batch batch;
    for (std::size_t region = 0; const auto& [offset, size] : window.ranges()) {
        const std::uint64_t draw = Pattern::random(region).word(0) % 1024 + turn;
        const auto add = [&](Transfer::Kind kind, std::size_t at, std::size_t length) {
            batch.transfers.push_back({kind, length, at, at, distances[draw % distances.size()], region});
        };
        const Transfer::Kind kind = all_kinds.at(draw % all_kinds.size());
        if (size < 4 * guard_size || region / 8 % 2 == 1) {
            add(kind, offset, size);
        } else {
            add(kind, offset, 3);
            add(kind, offset + size - 5, 5);
            if (offset % 8 == 0) add(Transfer::exchange, offset + 2 * guard_size, 8);
        }
        ++region;
    }
    batch.run(window, FencedPages(window.memory.size()).bytes());
}

bool use_many_regions(BareTransport& transport, MemoryKind kind) {
    const std::vector<Window::Range> ranges = scattered_ranges(transport.scope.by_depth(16U, 300U, 1100U));
    const Pages pages(transport, kind, ranges.back().offset + ranges.back().size + guard_size);
    transport.trying(fmt::format("to register and attach {} regions of {} memory", ranges.size(), name_of(kind)));
    std::optional<Window> first(std::in_place, transport, pages, ranges);
    if (!*first) return false;
    for (std::size_t turn = 0; turn < (transport.is_quick() ? 1 : all_kinds.size()); ++turn)
        access_regions(*first, turn);

    // Each of these begins where one of the first does. Every other one is shorter.
    std::vector<Window::Range> overlapping = ranges;
    for (std::size_t index = 0; index < ranges.size(); index += 2)
        overlapping[index].size = (ranges[index].size + 1) / 2;
    first.reset();
    transport.trying("to register the same memory again, twice");
    first.emplace(transport, pages, overlapping);
    Window second(transport, pages, ranges);
    access_regions(*first, 1);
    transport.trying("to deregister the first of two regions over the same memory, and to attach a key twice");
    first.reset();
    second.attach_again();
    access_regions(second, 2);
    if (transport.is_quick()) return true;

    transport.trying("to register regions after others have been deregistered");
    std::ranges::reverse(overlapping);
    first.emplace(transport, pages, overlapping);
    access_regions(*first, 3);
    access_regions(second, 0);
    return true;
}

/// Collective. A free registration takes only address space, but another may pin all its pages.
bool can_register_past_4_gibibytes(BareTransport& transport) {
    if (transport->declares(TENON_TRANSPORT_FREE_REGISTRATION))
        return transport.holds_on_all(static_cast<bool>(utils::Mapping(5 * gibibyte, MAP_PRIVATE | MAP_ANONYMOUS)));
    return transport.scope.depth == Depth::thorough && has_memory_for(transport, 5 * gibibyte);
}

/// Accesses a region of which only a few pages are in use, on both sides of each power of two. The host registers its
/// whole reservation in this way, and commits and frees pages afterwards.
void use_far_offsets(BareTransport& transport, MemoryKind kind) {
    std::size_t size = transport.is_quick() ? 2 * mebibyte : 64 * mebibyte;
    if (kind == MemoryKind::reserved) {
        size = std::stoull(std::ranges::min(transport.exchange(fmt::format("{:020}", transport.reserved().size()))));
    } else if (can_register_past_4_gibibytes(transport)) {
        size = 4 * gibibyte + mebibyte;
    }
    transport.trying(fmt::format("to register {} bytes of {} memory", size, name_of(kind)));
    Pages pages(transport, kind, transport.rank == transport.size - 1 || kind == MemoryKind::reserved ? size : 1, true);
    const Window window(transport, pages);
    if (!window || size <= 4 * gibibyte)
        transport.scope.not_covered(fmt::format("offsets past 4 GiB in {} memory", name_of(kind)));
    if (!window) return;

    Batch batch;
    batch.has_one_origin = true;
    const auto add = [&](Transfer::Kind its_kind, std::size_t offset, std::size_t length) {
        Transfer& added = batch.add(its_kind, length, {}, 8);
        added.remote_offset = offset;
        added.distance = -1;
    };
    for (std::size_t power = 64 * kibibyte; power + 64 * kibibyte <= size; power *= 2) {
        add(Transfer::put, power - 100, 200);
        add(Transfer::exchange, power + 256, 8);
        for (std::size_t index = 0; index < all_kinds.size(); ++index)
            add(all_kinds.at(index), power + 512 + 128 * index, 8);
        add(Transfer::put, power + 4 * kibibyte, 20'000);
        add(Transfer::get, power + 28 * kibibyte, 20'000);
    }
    add(Transfer::put, size - 8, 8);
    for (int round = 0; round < (kind == MemoryKind::reserved ? 2 : 1); ++round) {
        for (const Transfer& one : transport.rank == transport.size - 1 ? batch.transfers : std::vector<Transfer>()) {
            const std::span<std::byte> rest = pages.bytes().subspan(one.remote_offset - guard_size);
            pages.commit(rest.first(std::min(rest.size(), one.size + 2 * guard_size)));
        }
        batch.run(window, FencedPages(batch.extent).bytes());
        pages.decommit();
    }
}

}  // namespace

void check_regions(BareTransport& transport) {
    bool has_any = false;
    for (const MemoryKind kind : memory_kinds(transport)) {
        if (!use_many_regions(transport, kind)) continue;
        has_any = true;
        use_far_offsets(transport, kind);
    }
    require_window(has_any);
}

}  // namespace tenon::check::bare
