#include "base/coll/control_collectives.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace tenon::base {

// Recursive doubling among the first `core` ranks, where `core` is the largest power of two that fits in the team. Each
// remaining rank sends its words to rank - core beforehand, and gets the result from that rank afterwards.
utils::PolledCoroutine control_allreduce(Transfers& transfers, const Group& group, std::span<std::uint64_t> words,
                                         CombineWords combine) {
    const int rank = group.rank();
    const int core = static_cast<int>(std::bit_floor(static_cast<unsigned>(group.size())));
    if (rank >= core) {
        transfers.send(rank - core, std::as_bytes(words));
        transfers.receive(rank - core, std::as_writable_bytes(words));
        co_await transfers;
        co_return;
    }
    std::vector<std::uint64_t> theirs(words.size());
    const std::span<std::byte> arrival = std::as_writable_bytes(std::span(theirs));
    const bool has_extra = rank + core < group.size();
    if (has_extra) {
        transfers.receive(rank + core, arrival);
        co_await transfers;
        std::ranges::transform(words, theirs, words.begin(), combine);
    }
    for (int distance = 1; distance < core; distance *= 2) {
        transfers.send(rank ^ distance, std::as_bytes(words));
        transfers.receive(rank ^ distance, arrival);
        co_await transfers;
        std::ranges::transform(words, theirs, words.begin(), combine);
    }
    if (has_extra) transfers.send(rank + core, std::as_bytes(words));
    co_await transfers;
}

// Bruck's algorithm. The blocks are rotated so that this rank's is the first, and each round doubles those that it has.
utils::PolledCoroutine control_allgather(Transfers& transfers, const Group& group, std::span<std::uint64_t> words) {
    const int rank = group.rank();
    const int size = group.size();
    const std::size_t block = words.size() / static_cast<std::size_t>(size);
    const std::ptrdiff_t own = static_cast<std::ptrdiff_t>(block) * rank;
    std::ranges::rotate(words, words.begin() + own);
    for (int distance = 1; distance < size; distance *= 2) {
        const std::size_t known = block * static_cast<std::size_t>(distance);
        const std::size_t count = std::min(known, words.size() - known);
        transfers.send((rank - distance + size) % size, std::as_bytes(words.first(count)));
        transfers.receive((rank + distance) % size, std::as_writable_bytes(words.subspan(known, count)));
        co_await transfers;
    }
    std::ranges::rotate(words, words.end() - own);
}

}  // namespace tenon::base
