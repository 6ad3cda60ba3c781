#include "base/node/touched_pages.hpp"

#include "utils/file_descriptor.hpp"
#include "utils/pages.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

namespace tenon::base {
namespace {

// `entry` is a word of /proc/PID/pagemap. A private page that was only read is present, but not exclusive.
bool is_touched(std::uint64_t entry, PrivatePages kind) {
    constexpr std::uint64_t present = std::uint64_t{1} << 63;
    constexpr std::uint64_t swapped = std::uint64_t{1} << 62;
    constexpr std::uint64_t of_file = std::uint64_t{1} << 61;
    constexpr std::uint64_t exclusive = std::uint64_t{1} << 56;
    if (kind == PrivatePages::readable) return (entry & (present | swapped)) != 0;
    return (entry & of_file) == 0 && (entry & (exclusive | swapped)) != 0;
}

}  // namespace

void for_each_touched_in_file(int file, std::uint64_t start, std::size_t size, const VisitTouched& visit) {
    const auto end = static_cast<off_t>(start + size);
    for (auto from = static_cast<off_t>(start); from < end;) {
        const off_t data = ::lseek(file, from, SEEK_DATA);
        if (data >= end || (data < 0 && errno == ENXIO)) return;
        from = std::max(from, data);
        const off_t hole = data < 0 ? -1 : ::lseek(file, data, SEEK_HOLE);
        const off_t to = hole < 0 ? end : std::min(hole, end);
        if (from < to) visit(static_cast<std::size_t>(from) - start, static_cast<std::size_t>(to - from));
        from = to;
    }
}

void for_each_touched_in_process(pid_t process, std::uintptr_t start, std::size_t size, PrivatePages kind,
                                 const VisitTouched& visit) {
    const std::string path = "/proc/" + (process == 0 ? "self" : std::to_string(process)) + "/pagemap";
    const utils::FileDescriptor map(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const std::size_t page = utils::page_size();
    std::vector<std::uint64_t> entries(4096);
    const std::size_t bytes = entries.size() * sizeof(std::uint64_t);
    bool is_known = false;
    std::size_t run = 0;  // where the current run of touched pages began
    for (std::size_t at = 0; at < size; at += page) {
        const std::size_t index = at / page % entries.size();
        if (index == 0) {
            const auto position = static_cast<off_t>((start + at) / page * sizeof(std::uint64_t));
            is_known = ::pread(map.get(), entries.data(), bytes, position) == static_cast<ssize_t>(bytes);
        }
        if (!is_known || is_touched(entries[index], kind)) continue;
        if (run < at) visit(run, at - run);
        run = at + page;
    }
    if (run < size) visit(run, size - run);
}

}  // namespace tenon::base
