#include "base/node/promised_memory.hpp"

#include "base/node/touched_pages.hpp"

#include <algorithm>

namespace tenon::base {

PromisedMemory::PromisedMemory(NodeMemory& memory, std::size_t local_rank, std::size_t local_ranks,
                               std::span<std::byte> heap)
    : memory_(memory),
      slots_(reinterpret_cast<Slot*>(memory.map("promised memory", local_ranks * sizeof(Slot))), local_ranks),
      own_(slots_[local_rank]) {
    memory.commit(std::as_writable_bytes(slots_));
    const std::optional<std::size_t> offset = memory.offset_of(heap.data());
    own_.start = offset.value_or(reinterpret_cast<std::uintptr_t>(heap.data()));
    own_.is_in_file = offset.has_value();
}

PromisedMemory::~PromisedMemory() { own_.lazy = 0; }

void PromisedMemory::add(std::size_t offset, std::size_t size, bool is_lazy) noexcept {
    own_.extent = std::max<std::uint64_t>(own_.extent, offset + size);
    own_.added += size;
    if (is_lazy) own_.lazy += size;
}

void PromisedMemory::remove(std::size_t size, bool is_lazy) noexcept {
    own_.removed += size;
    if (is_lazy) own_.lazy -= size;
}

// `added` is read last, so that it is not below the others.
std::uint64_t PromisedMemory::Slot::untouched() const noexcept {
    const std::uint64_t done = std::max(removed.load(), settled.load());
    return std::min(lazy.load(), added - done);
}

std::uint64_t PromisedMemory::at_most() const noexcept {
    std::uint64_t sum = 0;
    for (const Slot& slot : slots_) sum += slot.untouched() + (&slot == &own_ ? 0 : slot.copying.load());
    return sum;
}

// `removed` is read before the pages are counted, so that a block that is freed meanwhile does not count twice.
void PromisedMemory::measure() {
    for (Slot& slot : slots_) {
        if (slot.untouched() == 0) continue;
        const std::uint64_t added = slot.added;
        const std::uint64_t removed = slot.removed;
        const std::uint64_t settled = std::min(added, removed + touched_bytes(slot));
        for (std::uint64_t known = slot.settled; known < settled;) slot.settled.compare_exchange_weak(known, settled);
    }
}

// The private heap of a rank that has ended, or that is in another PID namespace, counts as touched.
std::uint64_t PromisedMemory::touched_bytes(const Slot& slot) const {
    std::uint64_t sum = 0;
    const auto count = [&](std::size_t /*offset*/, std::size_t size) { sum += size; };
    if (slot.is_in_file) {
        for_each_touched_in_file(memory_.descriptor(), slot.start, slot.extent, count);
        return sum;
    }
    const bool is_own = &slot == &own_;
    const pid_t process = is_own ? 0 : memory_.process_of(static_cast<int>(&slot - slots_.data())).value_or(0);
    if (!is_own && process == 0) return slot.extent;
    for_each_touched_in_process(process, slot.start, slot.extent, PrivatePages::owned, count);
    return sum;
}

}  // namespace tenon::base
