// Huge pages for shared memory. Most systems give it none, whatever MADV_HUGEPAGE says, except through MADV_COLLAPSE.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace tenon::base {

inline constexpr int populate_write = 23;  ///< MADV_POPULATE_WRITE, of Linux 5.14

/// The huge pages that lie wholly inside a range.
std::span<std::byte> huge_pages_in(std::span<std::byte> range);

/// Allocates those now, as far as the kernel has any.
void populate_huge_pages(std::span<std::byte> range);

/// Gives huge pages to blocks whose pages are allocated when they are touched. A thread merges the small pages of a
/// huge page once all of them have been touched, so a block never takes more memory for it. The thread starts with the
/// first block.
class HugePageCollapser {
public:
    /// `mapping` shows `file` from `offset` on, and holds all the blocks.
    HugePageCollapser(int file, std::size_t offset, std::byte* mapping)
        : file_(file), offset_(offset), mapping_(mapping) {}
    HugePageCollapser(const HugePageCollapser&) = delete;
    HugePageCollapser& operator=(const HugePageCollapser&) = delete;
    ~HugePageCollapser();

    void add(std::span<std::byte> block);
    void remove(std::span<std::byte> block);

private:
    using Lock = std::unique_lock<std::mutex>;

    void run();
    [[nodiscard]] std::vector<std::byte*> find_full_pages(Lock& lock) const;
    bool collapse(std::byte* huge_page);

    int file_;
    std::size_t offset_;
    std::byte* mapping_;
    std::mutex mutex_;  // guards the members below; no other lock is taken under it
    std::condition_variable changed_;
    // By each block's first huge page, the tries that are left for each of its huge pages. A merged one has none.
    std::map<std::byte*, std::vector<std::uint8_t>> blocks_;
    bool is_stopping_ = false;
    std::thread thread_;
};

}  // namespace tenon::base
