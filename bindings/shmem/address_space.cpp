#include "bindings/shmem/address_space.hpp"

#include "base/api/shmem_backend.hpp"
#include "bindings/shmem/variables.hpp"
#include "utils/pages.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <bit>
#include <mutex>

namespace tenon::shmem {
namespace {

using detail::ShmemBackend;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

AddressSpace::AddressSpace(Team world, std::size_t limit)
    : world_(std::move(world)), limit_(world_.allreduce(limit, min)) {
    ranges_.heap = number_of(ShmemBackend::heap(world_).data());
    heaps_ = {ShmemBackend::heaps(world_), static_cast<std::size_t>(world_.size())};
    largest_alignment_ = std::size_t{1} << std::countr_zero(world_.allreduce(
                             ranges_.heap | utils::alignment_for(ShmemBackend::heap(world_).size()), bit_or));
    ShmemBackend::map(world_, world_.rank());
    share_variables();
}

// Makes the global and static variables symmetric. If the PEs run different programs, or some PE cannot move its
// variables, only a placeholder of one byte is allocated.
void AddressSpace::share_variables() {
    Variables& variables = Variables::of_process();
    const std::size_t size = variables.range().size();
    is_one_program_ = world_.allreduce(variables.identity(), min) == world_.allreduce(variables.identity(), max);
    if (!is_one_program_ || world_.allreduce(size, min) == 0) {
        variables_ = ShmemBackend::allocate(world_, 1, 1);
        return;
    }
    if (std::optional<detail::Region> adopted = ShmemBackend::adopt(world_, variables.file(), size)) {
        variables_ = std::move(*adopted);
    } else {
        variables_ = ShmemBackend::allocate(world_, size, utils::page_size());
        variables.move_to(variables_.local());
    }
    ranges_.variables = number_of(variables.range().data());
    ranges_.variables_size = size;
    ranges_.variables_offset = number_of(variables_.local()) - ranges_.heap;
}

const detail::Region* AddressSpace::region_around(const void* address, std::size_t& offset) const {
    offset = number_of(address) - ranges_.variables;
    if (offset < ranges_.variables_size) return &variables_;
    const std::shared_lock lock(mutex_);
    auto block = blocks_.upper_bound(number_of(address));
    if (block == blocks_.begin()) return nullptr;
    offset = number_of(address) - (--block)->first;
    return offset < block->second.count() ? &block->second : nullptr;
}

bool AddressSpace::is_symmetric(const void* address) const {
    std::size_t offset = 0;
    return region_around(address, offset) != nullptr;
}

bool AddressSpace::is_constant(const void* address, std::size_t size) const {
    return is_one_program_ && Variables::of_process().is_constant(address, size);
}

AddressSpace::Location AddressSpace::find(const char* argument, const void* address, std::size_t size) const {
    std::size_t offset = 0;
    const detail::Region* const region = region_around(address, offset);
    if (region == nullptr) {
        throw UsageError(fmt::format("{} ({}) is not symmetric. It must be from shmem_malloc{}", argument, address,
                                     ranges_.variables_size != 0
                                         ? ", or a global or static variable of the main program that is not constant"
                                         : ". Global variables are not, since the PEs run different programs, or one "
                                           "loaded this library while it had threads"));
    }
    if (size > region->count() - offset) {
        throw UsageError(fmt::format("{} ({}) is symmetric for {} bytes, and {} are asked for", argument, address,
                                     region->count() - offset, size));
    }
    return {*region, offset};
}

std::byte* AddressSpace::find_in_heap(const char* argument, const void* address, std::size_t size) const {
    if (std::byte* const place = mapped(address, size, world_.rank())) return place;
    const Location location = find(argument, address, size);
    return location.region.local() + location.offset;
}

const std::byte* AddressSpace::find_source(const void* source, std::size_t size) const {
    const bool stays = mapped(source, size, world_.rank()) == nullptr && is_constant(source, size);
    return stays ? static_cast<const std::byte*>(source) : in_heap("source", source, size);
}

void* AddressSpace::allocate(std::size_t size, std::size_t alignment, std::size_t released) {
    if (alignment > largest_alignment_)
        throw OutOfMemory(fmt::format("the alignment is {}, and the largest is {}", alignment, largest_alignment_));
    if (size > limit_ - (used_ - released))
        throw OutOfMemory(
            fmt::format("{} bytes are asked for, {} are in use, and SHMEM_SYMMETRIC_SIZE is {}", size, used_, limit_));
    detail::Region region = ShmemBackend::allocate(world_, size, alignment);
    std::byte* const address = region.local();
    used_ += size;
    const std::size_t end = utils::round_up(number_of(address) + size - ranges_.heap, utils::false_sharing_size);
    __atomic_store_n(&ranges_.heap_size, std::max(ranges_.heap_size, end), __ATOMIC_RELAXED);
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(number_of(address), std::move(region));
    return address;
}

std::size_t AddressSpace::size_of_block(const void* address) const {
    const std::shared_lock lock(mutex_);
    const auto block = blocks_.find(number_of(address));
    if (block == blocks_.end())
        throw UsageError(fmt::format("ptr ({}) is not from shmem_malloc, or has been freed", address));
    return block->second.count();
}

// The region's destructor may wait, so it runs after the mutex has been unlocked.
void AddressSpace::free(const void* address) {
    used_ -= size_of_block(address);
    std::unique_lock lock(mutex_);
    const auto block = blocks_.extract(number_of(address));
    lock.unlock();
}

}  // namespace tenon::shmem
