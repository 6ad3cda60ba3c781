#include "base/node/node_memory.hpp"

#include "base/node/huge_pages.hpp"
#include "base/node/short_text.hpp"
#include "base/topology/limits.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdint>
#include <functional>

namespace tenon::base {
namespace {

// The file begins with a directory of its areas. Each area starts on a huge-page boundary after that directory.
constexpr std::size_t area_alignment = utils::huge_page;
constexpr std::size_t most_areas = 1024;
constexpr off_t directory_lock = 0;
constexpr off_t first_liveness_lock = 1;

struct DirectoryEntry {
    ShortText<112> name;
    std::uint64_t offset;
    std::uint64_t size;
};

std::optional<DirectoryEntry> read_entry(int file, std::size_t index) {
    DirectoryEntry entry{};
    const bool is_there = ::pread(file, &entry, sizeof entry, static_cast<off_t>(index * sizeof entry)) == sizeof entry;
    return is_there && entry.size != 0 ? std::optional(entry) : std::nullopt;
}

struct flock byte_lock(short type, off_t byte) {
    struct flock lock{};
    lock.l_type = type;
    lock.l_start = byte;
    lock.l_len = 1;
    return lock;
}

void set_lock(int file, short type, off_t byte) {
    struct flock lock = byte_lock(type, byte);
    while (::fcntl(file, F_SETLKW, &lock) != 0) {
        if (errno != EINTR) throw Error("cannot lock the node's shared memory: " + utils::errno_text());
    }
}

/// Guards the directory of areas and the file's size against the node's other processes. It is a file lock, so the
/// kernel releases it if its holder dies. It is taken under NodeMemory::mutex_, and no lock is taken under it.
class DirectoryLock {
public:
    explicit DirectoryLock(int file) : file_(file) { set_lock(file, F_WRLCK, directory_lock); }
    DirectoryLock(const DirectoryLock&) = delete;
    DirectoryLock& operator=(const DirectoryLock&) = delete;
    ~DirectoryLock() {
        struct flock lock = byte_lock(F_UNLCK, directory_lock);
        ::fcntl(file_, F_SETLK, &lock);
    }

private:
    int file_;
};

}  // namespace

NodeMemory::NodeMemory(NodeFile file, bool wants_huge_pages)
    : file_(std::move(file)), wants_huge_pages_(wants_huge_pages) {}

std::byte* NodeMemory::map(const std::string& name, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const std::size_t offset = find_or_create(name, size);
    if (const auto mapped = areas_.find(name); mapped != areas_.end()) return mapped->second.mapping.data();

    utils::Mapping mapping =
        utils::Mapping::aligned(size, MAP_SHARED, file_.descriptor.get(), static_cast<off_t>(offset));
    if (!mapping) {
        const std::string why = why_not_mapped();
        throw OutOfMemory(
            fmt::format("cannot reserve {} of address space for {}: {}. Raise that limit, or lower memory_limit",
                        utils::describe_size(size), name, why));
    }
    ::madvise(mapping.data(), size, MADV_DONTFORK);
    ::madvise(mapping.data(), size, MADV_DONTDUMP);  // a core dump would commit every page
    return areas_.emplace(name, Area{std::move(mapping), offset}).first->second.mapping.data();
}

std::size_t NodeMemory::find_or_create(const std::string& name, std::size_t size) const {
    DirectoryEntry wanted{.name = decltype(wanted.name)::of(name), .offset = area_alignment, .size = size};
    if (wanted.name.view() != name) throw Error("the name of a node memory area is too long: " + name);
    if (size == 0) throw Error("a node memory area cannot be empty: " + name);

    const int file = file_.descriptor.get();
    const DirectoryLock lock(file);
    for (std::size_t index = 0; index < most_areas; ++index) {
        const std::optional<DirectoryEntry> entry = read_entry(file, index);
        if (!entry) {
            grow_to(wanted.offset + utils::round_up(size, area_alignment));
            if (::pwrite(file, &wanted, sizeof wanted, static_cast<off_t>(index * sizeof wanted)) != sizeof wanted)
                throw_shortage(sizeof wanted, errno);
            return wanted.offset;
        }
        if (entry->name.view() == name) {
            if (entry->size == size) return entry->offset;
            throw Error(fmt::format("the ranks of a node ask for {} and {} bytes for {}", entry->size, size, name));
        }
        wanted.offset = entry->offset + utils::round_up(entry->size, area_alignment);
    }
    throw Error(fmt::format("a node has at most {} areas of shared memory", most_areas));
}

void NodeMemory::grow_to(std::size_t size) const {
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    // Past that limit, ftruncate would kill the process with SIGXFSZ.
    if (size <= limit.rlim_cur && ::ftruncate(file_.descriptor.get(), static_cast<off_t>(size)) == 0) return;
    const std::string why = size > limit.rlim_cur ? fmt::format("`ulimit -f` is {}. Raise it, or lower",
                                                                utils::describe_size(limit.rlim_cur))
                                                  : utils::errno_text() + ". Lower";
    throw OutOfMemory(fmt::format("cannot grow the node's sparse shared memory file to {}: {} memory_limit",
                                  utils::describe_size(size), why));
}

void NodeMemory::commit(std::span<std::byte> range) {
    const std::span<std::byte> pages = utils::pages_around(range.data(), range.size());
    if (const std::scoped_lock lock(mutex_); lazy_.contains(pages.data())) return;
    if (wants_huge_pages_) populate_huge_pages(pages);
    // Try madvise first, because ranks can populate pages in parallel, whereas fallocate serialises them. If that
    // fails, use fallocate, since only its error says what is wrong.
    if (::madvise(pages.data(), pages.size(), populate_write) == 0) return;
    const std::optional<std::size_t> offset = offset_of(pages.data());
    if (!offset) throw Error("an address to commit is not in node memory");
    while (::fallocate(file_.descriptor.get(), 0, static_cast<off_t>(*offset), static_cast<off_t>(pages.size())) != 0) {
        if (errno != EINTR) throw_shortage(pages.size(), errno);
    }
}

bool NodeMemory::may_commit_lazily() const {
    struct statvfs space{};
    return ::fstatvfs(descriptor(), &space) == 0 && space.f_blocks == 0 && !is_overcommit_strict();
}

void NodeMemory::commit_lazily(std::span<std::byte> pages, const std::function<void()>& action) {
    {
        const std::scoped_lock lock(mutex_);
        lazy_.insert(pages.data());
    }
    const utils::AtScopeExit done([&] {
        const std::scoped_lock lock(mutex_);
        lazy_.erase(pages.data());
    });
    action();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the pages must be this object's
void NodeMemory::decommit(std::span<std::byte> pages) noexcept { ::madvise(pages.data(), pages.size(), MADV_REMOVE); }

const NodeMemory::Area* NodeMemory::find_area(const std::byte* address) const {
    for (const auto& [name, area] : areas_) {
        const std::byte* start = area.mapping.data();
        if (std::less_equal()(start, address) && std::less()(address, start + area.mapping.size())) return &area;
    }
    return nullptr;
}

std::optional<std::size_t> NodeMemory::offset_of(const std::byte* address) const {
    const std::scoped_lock lock(mutex_);
    const Area* const area = find_area(address);
    if (area == nullptr) return std::nullopt;
    return area->offset + static_cast<std::size_t>(address - area->mapping.data());
}

std::span<std::byte> NodeMemory::area_of(const std::byte* address) const {
    const std::scoped_lock lock(mutex_);
    const Area* const area = find_area(address);
    return area == nullptr ? std::span<std::byte>() : std::span(area->mapping.data(), area->mapping.size());
}

void NodeMemory::throw_shortage(std::size_t size, int error) const {
    std::string room = why_not_mapped(error);
    struct statvfs space{};
    if (::fstatvfs(file_.descriptor.get(), &space) == 0 && space.f_blocks != 0) {
        room = fmt::format("it holds {} in all. Enlarge it, or set memory_directory to a larger one",
                           utils::describe_size(space.f_blocks * space.f_frsize));
    }
    throw OutOfMemory(fmt::format("no room for {} more in {}: {}", utils::describe_size(size), file_.location, room));
}

void NodeMemory::prepare_fork() noexcept {
    mutex_.lock();
    for (const auto& [name, area] : areas_) ::madvise(area.mapping.data(), area.mapping.size(), MADV_DOFORK);
}

void NodeMemory::finish_fork_in_parent() noexcept {
    for (const auto& [name, area] : areas_) ::madvise(area.mapping.data(), area.mapping.size(), MADV_DONTFORK);
    mutex_.unlock();
}

utils::FileDescriptor NodeMemory::finish_fork_in_child() noexcept {
    for (auto& [name, area] : areas_) area.mapping = {};
    mutex_.unlock();
    return std::move(file_.descriptor);
}

void NodeMemory::take_liveness_lock(int local_rank) const {
    set_lock(file_.descriptor.get(), F_WRLCK, first_liveness_lock + local_rank);
}

std::optional<pid_t> NodeMemory::process_of(int other_local_rank) const {
    struct flock lock = byte_lock(F_WRLCK, first_liveness_lock + other_local_rank);
    if (::fcntl(file_.descriptor.get(), F_GETLK, &lock) != 0) return 0;
    return lock.l_type == F_UNLCK ? std::nullopt : std::optional(lock.l_pid);
}

utils::Mapping NodeMemory::peek(int file, const std::string& name) {
    const auto file_size = static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(file, 0, SEEK_END)));
    for (std::size_t index = 0; index < most_areas; ++index) {
        const std::optional<DirectoryEntry> entry = read_entry(file, index);
        if (!entry || entry->offset > file_size || entry->size > file_size - entry->offset) break;
        if (entry->name.view() == name) return {entry->size, MAP_PRIVATE, file, static_cast<off_t>(entry->offset)};
    }
    return {};
}

}  // namespace tenon::base
