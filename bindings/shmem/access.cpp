#include "bindings/shmem/access.hpp"

namespace tenon::shmem {
namespace {

utils::Bytes own_source(const void* source, std::size_t size) {
    return {static_cast<const std::byte*>(not_null("source", source)), size};
}
std::span<std::byte> own_dest(void* dest, std::size_t size) {
    return {static_cast<std::byte*>(not_null("dest", dest)), size};
}

Layout layout_of(std::size_t offset, std::ptrdiff_t stride, const Strides& strides) {
    return Layout::strided(offset, strides.count, static_cast<std::size_t>(stride) * strides.element, strides.element);
}

template <std::size_t element>
void copy_elements(std::byte* dest, const std::byte* source, const Strides& strides) {
    const std::size_t size = element != 0 ? element : strides.element;
    const std::size_t dest_step = static_cast<std::size_t>(strides.dst) * size;
    const std::size_t source_step = static_cast<std::size_t>(strides.sst) * size;
    for (std::size_t index = 0, count = strides.count; index < count; ++index)
        std::memmove(dest + index * dest_step, source + index * source_step, size);
}

/// False for SHMEM_CTX_INVALID, which the routines that order and complete ignore. Throws if the context has been
/// destroyed.
bool is_live(shmem_ctx_t ctx) { return ctx != SHMEM_CTX_INVALID && context_of(ctx).team != nullptr; }

}  // namespace

void put_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe) {
    pe = world_pe(ctx, pe);
    if (size == 0) return;
    if (std::byte* const there = memory().mapped(dest, size, pe))
        return utils::write_shared(there, own_source(source, size));
    const AddressSpace::Location location = memory().find("dest", dest, size);
    location.region.put(pe, location.offset, own_source(source, size));
}

void get_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe) {
    pe = world_pe(ctx, pe);
    if (size == 0) return;
    if (std::byte* const there = memory().mapped(source, size, pe))
        return utils::read_shared(there, own_dest(dest, size));
    if (memory().is_constant(source, size)) return utils::copy_bytes(not_null("dest", dest), own_source(source, size));
    const AddressSpace::Location location = memory().find("source", source, size);
    location.region.get(pe, location.offset, own_dest(dest, size));
}

void put_with_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, std::uint64_t* sig_addr,
                     std::uint64_t signal, int sig_op, int pe) {
    if (sig_op != SHMEM_SIGNAL_SET && sig_op != SHMEM_SIGNAL_ADD)
        throw_not("sig_op", sig_op, "SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
    put_bytes(ctx, dest, source, size, pe);
    session().runtime.fence(world_pe(ctx, pe));
    const tenon_atomic atomic{sig_op == SHMEM_SIGNAL_SET ? TENON_ATOMIC_EXCHANGE : TENON_ATOMIC_ADD, sizeof signal,
                              signal, 0, nullptr};
    if (void* const word = map_or_apply(ctx, "sig_addr", sig_addr, atomic, pe)) utils::apply_atomic(word, atomic);
}

void copy_strided(void* dest, const void* source, const Strides& strides) {
    const auto copy = strides.element == 8   ? copy_elements<8>
                      : strides.element == 4 ? copy_elements<4>
                                             : copy_elements<0>;
    copy(static_cast<std::byte*>(dest), static_cast<const std::byte*>(source), strides);
}

void put_strided(shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides, int pe) {
    pe = world_pe(ctx, pe);
    if (strides.count == 0) return;
    const std::size_t extent = extent_of("dst", strides.dst, strides.count, strides.element);
    const utils::Bytes own = own_source(source, extent_of("sst", strides.sst, strides.count, strides.element));
    if (std::byte* const there = memory().mapped(dest, extent, pe)) return copy_strided(there, source, strides);
    const AddressSpace::Location location = memory().find("dest", dest, extent);
    location.region.put(pe, layout_of(location.offset, strides.dst, strides), own, layout_of(0, strides.sst, strides),
                        1);
}

void get_strided(shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides, int pe) {
    pe = world_pe(ctx, pe);
    if (strides.count == 0) return;
    const std::size_t extent = extent_of("sst", strides.sst, strides.count, strides.element);
    const std::span<std::byte> own = own_dest(dest, extent_of("dst", strides.dst, strides.count, strides.element));
    if (const std::byte* const there = memory().mapped(source, extent, pe)) return copy_strided(dest, there, strides);
    if (memory().is_constant(source, extent)) return copy_strided(dest, source, strides);
    const AddressSpace::Location location = memory().find("source", source, extent);
    location.region.get(pe, layout_of(location.offset, strides.sst, strides), own, layout_of(0, strides.dst, strides),
                        1);
}

void* map_or_apply(shmem_ctx_t ctx, const char* argument, const void* word, const tenon_atomic& atomic, int pe) {
    pe = world_pe(ctx, pe);
    check_alignment(argument, word, atomic.width);
    if (void* const there = memory().mapped(word, 0, pe)) return there;
    const AddressSpace::Location location = memory().find(argument, word, atomic.width);
    location.region.atomic(pe, location.offset, atomic);
    return nullptr;
}

void shmem_ctx_fence(shmem_ctx_t ctx) {
    if (is_live(ctx)) session().runtime.fence();
}

void shmem_ctx_quiet(shmem_ctx_t ctx) {
    if (is_live(ctx)) session().runtime.flush();
}

void shmem_ctx_pe_quiet(shmem_ctx_t ctx, const int* target_pes, std::size_t npes) {
    if (!is_live(ctx) || npes == 0) return;
    for (const int pe : std::span(not_null("target_pes", target_pes), npes)) session().runtime.flush(world_pe(ctx, pe));
}

}  // namespace tenon::shmem
