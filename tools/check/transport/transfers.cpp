// The cases for `put` and `get`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/batch.hpp"
#include "tools/check/transport/cases.hpp"
#include "utils/file_descriptor.hpp"

#include <array>
#include <bit>
#include <set>

namespace tenon::check::bare {
namespace {

// Up to this size all ranks make transfers at the same time. Above it only one does, to save time and memory.
constexpr std::size_t largest_by_all = 2 * mebibyte;

// The last but one crosses a page.
constexpr std::array<Batch::Skew, 8> skews = {{{0, 0}, {1, 0}, {0, 1}, {3, 5}, {4, 12}, {8, 8}, {4093, 4089}, {7, 7}}};

Batch::Skew some_skew(std::size_t turn) { return skews.at(1 + turn % (skews.size() - 1)); }

/// Rising sizes: the edges of the scope, and multiples of what a transport may cut its transfers into.
std::set<std::size_t> transfer_sizes(BareTransport& transport, std::size_t largest) {
    Scope scope = transport.scope;
    scope.limits.insert(scope.limits.end(), {transport->traits().largest_message, transport->traits().eager_size});
    const std::vector<std::size_t> edges = scope.counts_up_to(largest);
    std::set<std::size_t> sizes(edges.begin(), edges.end());
    for (std::size_t size = 0; size <= scope.by_depth<std::size_t>(17, 520, 4200); ++size) sizes.insert(size);
    if (transport.is_quick()) return sizes;
    for (std::size_t size = 768; size < largest; size *= 4) sizes.insert({size, size + size / 7 + 3});
    for (std::size_t size = 1000; size < largest; size *= 10) sizes.insert({size, 9 * size / 4});
    for (std::size_t header = 8; header <= 64; header += 8) {
        for (std::size_t power = kibibyte; power <= 64 * kibibyte; power *= 2) sizes.insert(power - header);
    }
    sizes.erase(sizes.upper_bound(largest + 1), sizes.end());
    return sizes;
}

void sweep_sizes(Window& window) {
    BareTransport& transport = window.transport;
    const FencedPages local(window.memory.size());
    Batch batch;
    const auto add = [&](std::size_t size, Batch::Skew skew, int distance, const std::optional<Pattern>& data = {}) {
        for (const Transfer::Kind kind : {Transfer::put, Transfer::get}) {
            if (batch.extent + size + 12 * kibibyte > window.memory.size())
                std::exchange(batch, {}).run(window, local.bytes());
            Transfer& added = batch.add(kind, size, skew, size < 64 && skew.local < 64 ? 64 : 4 * kibibyte);
            added.distance = distance;
            added.data = data;
        }
    };
    const std::vector<int> distances = transport.distances();
    std::set<std::size_t> sizes = transfer_sizes(transport, transport.is_quick() ? 128 * kibibyte : largest_by_all);
    sizes.insert(1'500'003);
    for (std::size_t turn = 0; const std::size_t size : sizes) {
        const int distance = distances[++turn % distances.size()];
        const bool is_edge =
            std::has_single_bit(size) || std::has_single_bit(size + 1) || std::has_single_bit(size - 1);
        if (!transport.is_quick() && (size <= 40 || (is_edge && size <= 128 * kibibyte + 1))) {
            for (const Batch::Skew skew : skews) add(size, skew, distance);
            continue;
        }
        if (!transport.is_quick() || std::has_single_bit(size)) add(size, {}, distance);
        add(size, some_skew(turn), distance);
    }
    for (const std::size_t size : {1U, 8U, 64U, 8192U, 70'000U}) {
        add(size, {}, 1, Pattern::constant(0));
        add(size, {}, 1, Pattern::constant(0xff));
        add(size, some_skew(size), 0);
    }
    batch.run(window, local.bytes());
}

/// Rank 0 puts to the last rank and gets from it, with each size in turn. Returns false if it declines the memory.
bool transfer_large(BareTransport& transport, MemoryKind kind, std::span<const std::size_t> sizes) {
    const std::size_t room = size_for_pair(transport, sizes.back() + 12 * kibibyte);
    transport.trying(fmt::format("to register {} bytes of {} memory", sizes.back(), name_of(kind)));
    const Pages pages(transport, kind, transport.rank == 0 ? 1 : room);
    const Window window(transport, pages);
    const FencedPages local(room);
    for (std::size_t turn = 0; window && turn < 2 * sizes.size(); ++turn) {
        const std::size_t size = sizes[turn / 2];
        Batch batch;
        batch.has_one_origin = true;
        batch.add(turn % 2 == 0 ? Transfer::put : Transfer::get, size, size % 2 == 0 ? Batch::Skew{} : some_skew(size))
            .distance = -1;
        batch.run(window, local.bytes());
    }
    transport.barrier();
    return static_cast<bool>(window);
}

/// Puts and gets of the size classes that transports treat differently, at the start and the very end of the buffer.
void use_buffer(const Window& window, std::span<std::byte> local, const char* kind, bool is_read_only = false) {
    Batch batch;
    batch.protects_buffer = is_read_only;
    for (const std::size_t size : {13U, 3001U, 40'000U, 300'001U}) {
        if (batch.extent + 2 * size + 12 * kibibyte > local.size()) break;
        batch.add(Transfer::put, size, {}, 1);
        if (!is_read_only) batch.add(Transfer::get, size, {}, 1);
    }
    batch.transfers.front().local_offset = 0;
    Transfer& last = batch.transfers.back();
    last.local_offset = local.size() - last.size;
    batch.run(window, local, kind);
}

void use_buffers_of_each_kind(Window& window) {
    const std::size_t size = window.memory.size() / 2;
    const FencedPages pages(size);
    const auto map_anew = [&](int flags, int descriptor) {
        if (::mmap(pages.bytes().data(), size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED)
            throw OutOfMemory("the check cannot map a buffer");
    };
    use_buffer(window, pages.bytes(), "a private mapping");
    map_anew(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    use_buffer(window, pages.bytes(), "a mapping that has replaced another at the same address");
    use_buffer(window, pages.bytes(), "a read-only mapping", true);
    if (window.transport.is_quick()) return;

    const utils::FileDescriptor file(::memfd_create("tenon-check", MFD_CLOEXEC));
    if (::ftruncate(file.get(), static_cast<off_t>(size)) == 0) {
        map_anew(MAP_SHARED, file.get());
        use_buffer(window, pages.bytes(), "a file's mapping");
    }
    use_buffer(window, window.memory.last(size), "a region that is registered");
    std::vector<std::byte> on_heap(size - 1);
    use_buffer(window, on_heap, "the heap");
    std::array<std::byte, 100 * kibibyte> on_stack;
    use_buffer(window, on_stack, "the stack");
}

}  // namespace

void check_transfers(BareTransport& transport) {
    require_window(for_each_window(transport, transport.is_quick() ? 2 * mebibyte : 6 * mebibyte, sweep_sizes));
}

void check_large_transfers(BareTransport& transport) {
    const std::vector<MemoryKind> kinds = memory_kinds(transport);
    if (transport.is_quick()) throw Skipped("--quick leaves out transfers of more than 1.5 MB");
    std::map<std::size_t, std::vector<std::size_t>> by_region;  // the sizes that share a region
    for (const std::size_t size : transfer_sizes(transport, 64 * mebibyte)) {
        if (size > largest_by_all + 1) by_region[std::bit_ceil(size - 1)].push_back(size);
    }
    if (transport.scope.depth == Depth::thorough && has_memory_for(transport, 4 * gibibyte + mebibyte)) {
        by_region[4 * gibibyte] = {2 * gibibyte + 1, 4 * gibibyte + 4099};
    } else {
        transport.scope.not_covered("puts and gets of more than 64 MiB, which need --thorough and 12 GiB of memory");
    }
    bool has_any = false;
    for (const MemoryKind kind : kinds) {
        for (const auto& [region, sizes] : by_region) {
            const bool fits = kind == MemoryKind::ordinary ||
                              transport.holds_on_all(sizes.back() + mebibyte <= transport.reserved().size());
            if (!fits || !transfer_large(transport, kind, sizes)) {
                transport.scope.not_covered(
                    fmt::format("puts and gets of {} bytes or more of {} memory, for which there is no region",
                                sizes.front(), name_of(kind)));
                break;
            }
            has_any = true;
        }
    }
    require_window(has_any);
}

void check_local_buffers(BareTransport& transport) {
    require_window(for_each_window(transport, 2 * mebibyte, use_buffers_of_each_kind));
}

void check_many_in_flight(BareTransport& transport) {
    const std::vector<int> distances = transport.distances();
    const auto mix_of = [&](std::size_t count, std::size_t largest, std::span<const Transfer::Kind> kinds) {
        Batch batch;
        batch.is_concurrent = true;
        for (std::size_t index = 0; index < count; ++index) {
            const Pattern draws = Pattern::random(index, largest);
            const Transfer::Kind kind = kinds[draws.word(0) % kinds.size()];
            const std::size_t size =
                kind == Transfer::exchange ? 8 : 1 + (draws.word(1) % largest >> draws.word(2) % 8);
            batch.add(kind, size, {}, 8).distance = distances[draws.word(3) % distances.size()];
        }
        return batch;
    };
    constexpr std::array kinds = {Transfer::put, Transfer::get, Transfer::exchange};
    std::vector<Batch> batches = {mix_of(transport.scope.by_depth(200U, 5000U, 70'000U), 600, kinds),
                                  mix_of(transport.scope.by_depth(20U, 200U, 1000U), 100'000, kinds)};
    for (std::size_t index = 0; !transport.is_quick() && index < kinds.size(); ++index)
        batches.push_back(mix_of(5000, 64, std::span(kinds).subspan(index, 1)));
    if (!transport.is_quick()) batches.push_back(mix_of(24, 3 * mebibyte, kinds));
    const std::size_t size = std::ranges::max(batches, {}, &Batch::extent).extent;
    require_window(for_each_window(transport, size, [&](Window& window) {
        const FencedPages local(size);
        for (const Batch& batch : batches) {
            transport.trying(
                fmt::format("{} operations at once on {} memory", batch.transfers.size(), name_of(window.kind)));
            batch.run(window, local.bytes());
        }
    }));
}

}  // namespace tenon::check::bare
