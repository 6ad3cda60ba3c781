/* A program may have macros with the names of these headers' parameters and variables. Each public header includes this
 * file first, and restores the macros at its end, with TENON_SHMEM_OWN_NAMES(TENON_SHMEM_RESTORE). So there is no
 * guard. */

/* clang-format off */
#ifndef TENON_SHMEM_OWN_NAMES
#define TENON_SHMEM_PRAGMA(text) _Pragma(#text)
#define TENON_SHMEM_SAVE(word) TENON_SHMEM_PRAGMA(push_macro(#word))
#define TENON_SHMEM_RESTORE(word) TENON_SHMEM_PRAGMA(pop_macro(#word))
#define TENON_SHMEM_OWN_NAMES(F) \
    F(Complex) F(Runtime) F(addr) F(address) F(ahead) F(alignment) F(all) F(allgather) F(cmp) F(cmp_value) F(comm) \
    F(cond) F(config) F(config_mask) F(context) F(count) F(ctx) F(dest) F(dest_team) F(dst) F(fetch) F(from) F(heap) \
    F(heap_size) F(hints) F(indices) F(ivar) F(ivars) F(level) F(limit) F(lock) F(log_pe_stride) F(major) F(mem) F(mem_nbi) F(minor) \
    F(name) F(nelems) F(new_team) F(npes) F(nreduce) F(of) F(offset) F(options) F(own) F(p_sync) F(p_wrk) \
    F(parent_team) F(pe) F(pe_root) F(pe_size) F(pe_start) F(piece) F(provided) F(ptr) F(ranges) F(rank) \
    F(requested) F(sig_addr) F(sig_op) F(signal) F(size) F(source) F(src_pe) F(src_team) F(sst) F(start) F(status) \
    F(stride) F(tag) F(target) F(target_pes) F(team) F(there) F(to) F(value) F(variables) F(variables_offset) \
    F(variables_size) F(window) F(windows) F(xaxis_config) F(xaxis_mask) F(xaxis_team) F(xrange) F(yaxis_config) \
    F(yaxis_mask) F(yaxis_team)
#endif

TENON_SHMEM_OWN_NAMES(TENON_SHMEM_SAVE)
#undef Complex
#undef Runtime
#undef addr
#undef address
#undef ahead
#undef alignment
#undef all
#undef allgather
#undef cmp
#undef cmp_value
#undef comm
#undef cond
#undef config
#undef config_mask
#undef context
#undef count
#undef ctx
#undef dest
#undef dest_team
#undef dst
#undef fetch
#undef from
#undef heap
#undef heap_size
#undef hints
#undef indices
#undef ivar
#undef ivars
#undef level
#undef limit
#undef lock
#undef log_pe_stride
#undef major
#undef mem
#undef mem_nbi
#undef minor
#undef name
#undef nelems
#undef new_team
#undef npes
#undef nreduce
#undef of
#undef offset
#undef options
#undef own
#undef p_sync
#undef p_wrk
#undef parent_team
#undef pe
#undef pe_root
#undef pe_size
#undef pe_start
#undef piece
#undef provided
#undef ptr
#undef ranges
#undef rank
#undef requested
#undef sig_addr
#undef sig_op
#undef signal
#undef size
#undef source
#undef src_pe
#undef src_team
#undef sst
#undef start
#undef status
#undef stride
#undef tag
#undef target
#undef target_pes
#undef team
#undef there
#undef to
#undef value
#undef variables
#undef variables_offset
#undef variables_size
#undef window
#undef windows
#undef xaxis_config
#undef xaxis_mask
#undef xaxis_team
#undef xrange
#undef yaxis_config
#undef yaxis_mask
#undef yaxis_team
/* clang-format on */
