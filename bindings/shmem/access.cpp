#include "bindings/shmem/access.hpp"

#include "base/api/shmem_backend.hpp"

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

/// The default context is also that of the C++ API. No two other contexts ever have the same handle.
detail::RmaContext rma_context(shmem_ctx_t ctx) {
    return ctx == SHMEM_CTX_DEFAULT ? detail::default_context : reinterpret_cast<detail::RmaContext>(ctx);
}

/// Call it before reading mapped memory. A program may repeat a read of its own PE until another PE has written.
void note_read(const void* address, std::size_t size, int pe) {
    const Session& state = session();
    if (pe == state.polled_pe) [[unlikely]]
        detail::ShmemBackend::note_own_read(state.world.members, address, size);
}

}  // namespace

void put_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, bool waits) {
    pe = world_pe(ctx, pe);
    if (size == 0) return;
    if (std::byte* const there = memory().mapped(dest, size, pe))
        return utils::write_shared(there, own_source(source, size));
    const AddressSpace::Location location = memory().find("dest", dest, size);
    location.region.put(pe, location.offset, own_source(source, size), nullptr, {rma_context(ctx), waits});
}

void get_bytes(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, bool waits) {
    pe = world_pe(ctx, pe);
    if (size == 0) return;
    if (std::byte* const there = memory().mapped(source, size, pe)) {
        note_read(there, size, pe);
        return utils::read_shared(there, own_dest(dest, size));
    }
    if (memory().is_constant(source, size)) return utils::copy_bytes(not_null("dest", dest), own_source(source, size));
    const AddressSpace::Location location = memory().find("source", source, size);
    location.region.get(pe, location.offset, own_dest(dest, size), {rma_context(ctx), waits});
}

void put_with_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, std::uint64_t* sig_addr,
                     std::uint64_t signal, int sig_op, int pe, bool waits) {
    if (sig_op != SHMEM_SIGNAL_SET && sig_op != SHMEM_SIGNAL_ADD)
        throw_not("sig_op", sig_op, "SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
    const tenon_atomic atomic{sig_op == SHMEM_SIGNAL_SET ? TENON_ATOMIC_EXCHANGE : TENON_ATOMIC_ADD, sizeof signal,
                              signal, 0, nullptr};
    const int target = world_pe(ctx, pe);
    check_alignment("sig_addr", sig_addr, sizeof signal);
    if (void* const word = memory().mapped(sig_addr, 0, target)) {
        put_bytes(ctx, dest, source, size, pe);
        return utils::apply_atomic(word, atomic);
    }
    const AddressSpace::Location word = memory().find("sig_addr", sig_addr, sizeof signal);
    const AddressSpace::Location data = size == 0 ? word : memory().find("dest", dest, size);
    const detail::Region::Signal after{word.region, word.offset, atomic};
    data.region.put(target, data.offset, size == 0 ? utils::Bytes() : own_source(source, size), &after,
                    {rma_context(ctx), waits});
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
                        1, nullptr, {.context = rma_context(ctx)});
}

void get_strided(shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides, int pe) {
    pe = world_pe(ctx, pe);
    if (strides.count == 0) return;
    const std::size_t extent = extent_of("sst", strides.sst, strides.count, strides.element);
    const std::span<std::byte> own = own_dest(dest, extent_of("dst", strides.dst, strides.count, strides.element));
    if (const std::byte* const there = memory().mapped(source, extent, pe)) {
        note_read(there, strides.element, pe);
        return copy_strided(dest, there, strides);
    }
    if (memory().is_constant(source, extent)) return copy_strided(dest, source, strides);
    const AddressSpace::Location location = memory().find("source", source, extent);
    location.region.get(pe, layout_of(location.offset, strides.sst, strides), own, layout_of(0, strides.dst, strides),
                        1);
}

void* map_or_apply(shmem_ctx_t ctx, const char* argument, const void* word, const tenon_atomic& atomic, int pe,
                   void* fetch) {
    pe = world_pe(ctx, pe);
    check_alignment(argument, word, atomic.width);
    if (void* const there = memory().mapped(word, 0, pe)) {
        if (atomic.previous != nullptr || fetch != nullptr) note_read(there, atomic.width, pe);
        return there;
    }
    const AddressSpace::Location location = memory().find(argument, word, atomic.width);
    if (fetch != nullptr) {
        location.region.start_atomic(pe, location.offset, atomic, fetch, rma_context(ctx));
    } else {
        location.region.atomic(pe, location.offset, atomic, rma_context(ctx));
    }
    return nullptr;
}

void shmem_ctx_fence(shmem_ctx_t ctx) {
    if (is_live(ctx)) detail::ShmemBackend::fence(session().world.members, rma_context(ctx));
}

void shmem_ctx_quiet(shmem_ctx_t ctx) {
    if (is_live(ctx)) detail::ShmemBackend::flush(session().world.members, rma_context(ctx));
}

void shmem_ctx_pe_quiet(shmem_ctx_t ctx, const int* target_pes, std::size_t npes) {
    if (!is_live(ctx) || npes == 0) return;
    for (const int pe : std::span(not_null("target_pes", target_pes), npes))
        detail::ShmemBackend::flush(session().world.members, rma_context(ctx), world_pe(ctx, pe));
}

}  // namespace tenon::shmem
