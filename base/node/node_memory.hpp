#pragma once

#include "base/node/node_file.hpp"
#include "utils/mapping.hpp"

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>

namespace tenon::base {

/// All the memory that the ranks of a node share, as named areas of one sparse file. <tenon/mca/host.h> states the
/// contracts of `map`, `commit` and `decommit`.
class NodeMemory {
public:
    NodeMemory(NodeFile file, bool wants_huge_pages);

    [[nodiscard]] const std::string& location() const { return file_.location; }
    [[nodiscard]] int descriptor() const { return file_.descriptor.get(); }
    [[nodiscard]] bool wants_huge_pages() const { return wants_huge_pages_; }

    std::byte* map(const std::string& name, std::size_t size);

    /// Where an address lies in the file, or nothing if it is in no area.
    [[nodiscard]] std::optional<std::size_t> offset_of(const std::byte* address) const;

    /// The area that holds an address, or an empty span.
    [[nodiscard]] std::span<std::byte> area_of(const std::byte* address) const;

    /// Allocates the pages of `range`. A shortage throws OutOfMemory here, whereas touching the pages would raise
    /// SIGBUS.
    void commit(std::span<std::byte> range);
    void decommit(std::span<std::byte> pages) noexcept;

    /// Whether only a lack of memory can keep a touched page from being allocated, and no limit of the file system.
    [[nodiscard]] bool may_commit_lazily() const;

    /// Runs `action`, during which a `commit` of `pages` allocates nothing. They are allocated when they are touched.
    void commit_lazily(std::span<std::byte> pages, const std::function<void()>& action);

    /// A child of fork() keeps neither the areas nor the file, which would keep all the node's memory alive. It
    /// inherits the areas only to unmap them itself. So another library's fork handler cannot map something at their
    /// addresses, and valgrind learns that they are gone. The object is locked between `prepare_fork` and either other
    /// call.
    void prepare_fork() noexcept;
    void finish_fork_in_parent() noexcept;
    [[nodiscard]] utils::FileDescriptor finish_fork_in_child() noexcept;

    /// Takes this rank's liveness lock, a lock on one byte of the file that guards no data and is never unlocked. The
    /// kernel releases it when the process ends, which the other ranks can detect even across PID namespaces.
    void take_liveness_lock(int local_rank) const;

    /// Returns the id of the process that holds another rank's liveness lock, or 0 if that process has no id in this
    /// PID namespace. Returns nothing if the process has ended.
    [[nodiscard]] std::optional<pid_t> process_of(int other_local_rank) const;

    /// Maps an area of a node's file for a process outside the job, without taking any lock. The mapping is empty if
    /// there is no such area.
    static utils::Mapping peek(int file, const std::string& name);

private:
    struct Area {
        utils::Mapping mapping;
        std::size_t offset;
    };

    [[nodiscard]] const Area* find_area(const std::byte* address) const;  // under the lock
    std::size_t find_or_create(const std::string& name, std::size_t size) const;
    void grow_to(std::size_t size) const;
    [[noreturn]] void throw_shortage(std::size_t size, int error) const;

    NodeFile file_;
    bool wants_huge_pages_;
    // Guards `areas_` and `lazy_`. It also keeps this process's threads apart in the file's directory of areas, since
    // the DirectoryLock excludes only other processes. That file lock is the only lock taken under it.
    mutable std::mutex mutex_;
    std::map<std::string, Area> areas_;
    std::set<const std::byte*> lazy_;  // the first page of each `commit_lazily` that is under way
};

}  // namespace tenon::base
