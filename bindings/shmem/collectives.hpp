// OpenSHMEM's collectives, on teams and on active sets. Those on active sets never use pWrk, and use pSync only in the
// first call on each set, to create its team.
#pragma once

#include "bindings/shmem/access.hpp"
#include "bindings/shmem/teams.hpp"

#include <complex>

namespace tenon::shmem {

/// Sizes are in bytes, for or from each PE.
void alltoall(const Team& team, void* dest, const void* source, std::size_t size);
void collect(const Team& team, void* dest, const void* source, std::size_t size);
void fcollect(const Team& team, void* dest, const void* source, std::size_t size);
void alltoalls(const Team& team, void* dest, const void* source, const Strides& strides);
void broadcast(const Team& team, void* dest, const void* source, std::size_t size, int pe_root, bool root_gets_it);

template <class T>
struct InCxx : std::type_identity<T> {};
template <>
struct InCxx<tenon_shmem_complexf> : std::type_identity<std::complex<float>> {};
template <>
struct InCxx<tenon_shmem_complexd> : std::type_identity<std::complex<double>> {};

template <class T, class Operation>
[[gnu::always_inline]] inline void reduce(const Team& team, void* dest, const void* source, std::size_t count) {
    const AddressSpace& space = memory();
    const std::size_t size = bytes_in(count, sizeof(T));
    team.allreduce(std::span(reinterpret_cast<const T*>(space.source_in_heap(source, size)), count),
                   std::span(reinterpret_cast<T*>(space.in_heap("dest", dest, size)), count), Operation());
}

template <class T, class Operation>
int reduce_on_team(shmem_team_t team, T* dest, const T* source, std::size_t nreduce) {
    reduce<typename InCxx<T>::type, Operation>(team_of(team).members, dest, source, nreduce);
    return 0;
}
template <class T, class Operation>
void reduce_on_set(T* dest, const T* source, int nreduce, int start, int log_stride, int pes, T* /*p_wrk*/,
                   long* p_sync) {
    if (nreduce < 0) throw_not("nreduce", nreduce, "at least 0");
    reduce<typename InCxx<T>::type, Operation>(active_set(start, log_stride, pes, p_sync), dest, source,
                                               static_cast<std::size_t>(nreduce));
}

template <class T, auto exchange>
int exchange_on_team(shmem_team_t team, void* dest, const void* source, std::size_t nelems) {
    exchange(team_of(team).members, dest, source, bytes_in(nelems, sizeof(T)));
    return 0;
}
template <class T, auto exchange>
void exchange_on_set(void* dest, const void* source, std::size_t nelems, int start, int log_stride, int pes,
                     long* p_sync) {
    exchange(active_set(start, log_stride, pes, p_sync), dest, source, bytes_in(nelems, sizeof(T)));
}

template <class T>
int shmem_alltoalls(shmem_team_t team, void* dest, const void* source, std::ptrdiff_t dst, std::ptrdiff_t sst,
                    std::size_t nelems) {
    alltoalls(team_of(team).members, dest, source, {dst, sst, nelems, sizeof(T)});
    return 0;
}
template <class T>
void shmem_alltoalls_on_set(void* dest, const void* source, std::ptrdiff_t dst, std::ptrdiff_t sst, std::size_t nelems,
                            int start, int log_stride, int pes, long* p_sync) {
    alltoalls(active_set(start, log_stride, pes, p_sync), dest, source, {dst, sst, nelems, sizeof(T)});
}

template <class T>
int shmem_broadcast(shmem_team_t team, void* dest, const void* source, std::size_t nelems, int pe_root) {
    broadcast(team_of(team).members, dest, source, bytes_in(nelems, sizeof(T)), pe_root, true);
    return 0;
}
template <class T>
void shmem_broadcast_on_set(void* dest, const void* source, std::size_t nelems, int pe_root, int start, int log_stride,
                            int pes, long* p_sync) {
    broadcast(active_set(start, log_stride, pes, p_sync), dest, source, bytes_in(nelems, sizeof(T)), pe_root, false);
}

template <class T>
inline constexpr auto shmem_alltoall = exchange_on_team<T, alltoall>;
template <class T>
inline constexpr auto shmem_alltoall_on_set = exchange_on_set<T, alltoall>;
template <class T>
inline constexpr auto shmem_collect = exchange_on_team<T, collect>;
template <class T>
inline constexpr auto shmem_collect_on_set = exchange_on_set<T, collect>;
template <class T>
inline constexpr auto shmem_fcollect = exchange_on_team<T, fcollect>;
template <class T>
inline constexpr auto shmem_fcollect_on_set = exchange_on_set<T, fcollect>;
template <class T>
inline constexpr auto shmem_and_reduce = reduce_on_team<T, BitAnd>;
template <class T>
inline constexpr auto shmem_and_to_all = reduce_on_set<T, BitAnd>;
template <class T>
inline constexpr auto shmem_or_reduce = reduce_on_team<T, BitOr>;
template <class T>
inline constexpr auto shmem_or_to_all = reduce_on_set<T, BitOr>;
template <class T>
inline constexpr auto shmem_xor_reduce = reduce_on_team<T, BitXor>;
template <class T>
inline constexpr auto shmem_xor_to_all = reduce_on_set<T, BitXor>;
template <class T>
inline constexpr auto shmem_max_reduce = reduce_on_team<T, Max>;
template <class T>
inline constexpr auto shmem_max_to_all = reduce_on_set<T, Max>;
template <class T>
inline constexpr auto shmem_min_reduce = reduce_on_team<T, Min>;
template <class T>
inline constexpr auto shmem_min_to_all = reduce_on_set<T, Min>;
template <class T>
inline constexpr auto shmem_sum_reduce = reduce_on_team<T, Sum>;
template <class T>
inline constexpr auto shmem_sum_to_all = reduce_on_set<T, Sum>;
template <class T>
inline constexpr auto shmem_prod_reduce = reduce_on_team<T, Product>;
template <class T>
inline constexpr auto shmem_prod_to_all = reduce_on_set<T, Product>;

inline void shmem_barrier_all() { session().world.members.barrier(); }

inline void shmem_barrier(int start, int log_stride, int pes, long* p_sync) {
    active_set(start, log_stride, pes, p_sync).barrier();
}

inline int shmem_team_sync(shmem_team_t team) {
    team_of(team).members.barrier();
    return 0;
}

}  // namespace tenon::shmem
