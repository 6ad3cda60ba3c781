// Cross-memory attach: the kernel copies between two processes' ordinary memory in one step.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::shm {

/// Moves all of `local` with `call`, which is process_vm_readv or process_vm_writev. One call moves at most 0x7ffff000
/// bytes and may stop anywhere, so it is resumed. Returns 0 or an errno.
template <class Call>
int transfer_all(Call call, pid_t process, std::span<std::byte> local, std::uintptr_t remote) {
    while (!local.empty()) {
        const iovec here{.iov_base = local.data(), .iov_len = local.size()};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
        const iovec there{.iov_base = reinterpret_cast<void*>(remote), .iov_len = local.size()};
        const ssize_t moved = call(process, &here, 1, &there, 1, 0);
        if (moved < 0 && errno == EINTR) continue;
        if (moved <= 0) return moved == 0 ? EFAULT : errno;
        local = local.subspan(static_cast<std::size_t>(moved));
        remote += static_cast<std::size_t>(moved);
    }
    return 0;
}

}  // namespace tenon::shm
