#include "bindings/shmem/heap.hpp"

#include "base/api/shmem_backend.hpp"
#include "bindings/shmem/arguments.hpp"
#include "bindings/shmem/failed_allocation.hpp"

#include <algorithm>
#include <bit>

namespace tenon::shmem {
namespace {

/// `old` is a block whose contents it takes over, or null.
void* allocate(std::size_t size, std::size_t alignment, void* old = nullptr) {
    AddressSpace& space = memory();
    if (size == 0) return nullptr;
    const std::size_t old_size = old == nullptr ? 0 : space.size_of_block(old);
    void* block = nullptr;
    try {
        block = space.allocate(size, alignment, old_size);
        publish_heap_size();
    } catch (const OutOfMemory& error) {
        explain("an allocation", error);
        note_failed_allocation(error.what(), shmem_my_pe());
    }
    if (block != nullptr && old != nullptr) {
        detail::ShmemBackend::copy(session().world.members, static_cast<std::byte*>(block),
                                   {static_cast<const std::byte*>(old), std::min(size, old_size)});
        space.free(old);
    }
    session().world.members.barrier();
    return block;
}

}  // namespace

void* shmem_malloc(std::size_t size) { return allocate(size, 1); }

void* shmem_malloc_with_hints(std::size_t size, long /*hints*/) { return allocate(size, 1); }

void* shmem_calloc(std::size_t count, std::size_t size) {
    return allocate(size != 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size, 1);
}

void* shmem_align(std::size_t alignment, std::size_t size) {
    if (size != 0 && !std::has_single_bit(alignment))
        throw_not("alignment", static_cast<long long>(alignment), "a power of two");
    return allocate(size, alignment);
}

void* shmem_realloc(void* ptr, std::size_t size) {
    if (size == 0) {
        shmem_free(ptr);
        return nullptr;
    }
    if (ptr != nullptr) session().world.members.barrier();
    return allocate(size, 1, ptr);
}

void shmem_free(void* ptr) {
    if (ptr == nullptr || exiting != nullptr) return;
    session().world.members.barrier();
    memory().free(ptr);
}

int shmem_pe_accessible(int pe) { return pe >= 0 && pe < shmem_n_pes() ? 1 : 0; }

int shmem_addr_accessible(const void* addr, int pe) {
    return memory().is_symmetric(addr) || memory().is_constant(addr, 1) ? shmem_pe_accessible(pe) : 0;
}

void* shmem_ptr(const void* dest, int pe) {
    if (shmem_addr_accessible(dest, pe) == 0) return nullptr;
    if (pe == shmem_my_pe() || memory().is_constant(dest, 1)) return const_cast<void*>(dest);
    detail::ShmemBackend::map(session().world.members, pe);
    return memory().mapped(dest, 0, pe);
}

void* shmem_team_ptr(shmem_team_t team, const void* dest, int pe) {
    if (team == SHMEM_TEAM_INVALID || pe >= team_of(team).members.size() || pe < 0) return nullptr;
    return shmem_ptr(dest, *team_of(team).members.translate(pe, session().world.members));
}

}  // namespace tenon::shmem
