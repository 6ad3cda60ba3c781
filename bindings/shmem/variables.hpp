#pragma once

#include "base/node/fd_handle.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tenon::shmem {

/// The global and static variables of the main program. They move into a file, in place, so that other processes can
/// map them. A write from another thread would be lost during the move, so it is made when the library loads.
class Variables {
public:
    static Variables& of_process();

    /// Whole pages. Empty if they could not be moved safely.
    [[nodiscard]] std::span<std::byte> range() const { return may_move_ ? range_ : std::span<std::byte>(); }

    /// Equal in processes that run the same program.
    [[nodiscard]] std::uint64_t identity() const { return identity_; }

    /// The file that holds `range`. Throws Error.
    int file();

    /// Moves them into those shared pages instead. Throws Error, also if they were shared already and another thread's
    /// write has been lost.
    void move_to(std::byte* pages);

    /// Whether that is read-only data of the main program.
    [[nodiscard]] bool is_constant(const void* address, std::size_t size) const;

private:
    Variables();

    /// The program may have closed the descriptor, and the number may be another file's by now.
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
