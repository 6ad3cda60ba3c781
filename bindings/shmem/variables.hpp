#pragma once

#include "base/node/fd_handle.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tenon::shmem {

/// Makes the main program's global and static variables symmetric. Their pages are replaced, at the same addresses, by
/// pages of a shared file that other processes can map. Another thread's write during that move would be lost, so the
/// move is made when the library loads.
class Variables {
public:
    static Variables& of_process();

    /// The whole pages that hold the variables. Empty if they cannot be moved safely.
    [[nodiscard]] std::span<std::byte> range() const { return may_move_ ? range_ : std::span<std::byte>(); }

    /// A hash that is equal in processes that run the same program.
    [[nodiscard]] std::uint64_t identity() const { return identity_; }

    /// The descriptor of the file that holds `range`. If there is none, this creates it and moves the variables. Throws
    /// Error.
    int file();

    /// Moves the variables into the shared memory at `pages`, in place of the file. Throws Error if that fails, or if
    /// they were shared already and another thread's write has been lost. `file_of_pages` is the file that begins with
    /// those pages, if there is one.
    void move_to(std::byte* pages, int file_of_pages = -1);

    /// Whether the range is read-only data of the main program.
    [[nodiscard]] bool is_constant(const void* address, std::size_t size) const;

private:
    Variables();

    /// Whether `file_` is still open. The program may have closed the descriptor, and its number may have been reused.
    [[nodiscard]] bool has_file() const;
    void drop_file();

    void prepare_fork() const noexcept;
    void make_private() noexcept;

    std::span<std::byte> range_;
    std::vector<std::span<std::byte>> writable_;  // a large code model leaves gaps between these
    std::vector<std::span<std::byte>> constant_;
    bool may_move_ = false;
    bool is_shared_ = false;
    std::uint64_t identity_ = 0;
    std::optional<base::FdHandle> file_;
};

}  // namespace tenon::shmem
