#pragma once

#include "base/node/node_file.hpp"
#include "base/topology/limits.hpp"
#include "utils/mapping.hpp"

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

namespace tenon::base {

/// All memory that a node's ranks share, as named areas of one sparse file. host.h has the contracts.
class NodeMemory {
public:
    NodeMemory(NodeFile file, bool wants_huge_pages);

    [[nodiscard]] const std::string& location() const { return file_.location; }

    std::byte* map(const std::string& name, std::size_t size);

    /// What this rank may still take of the node's memory.
    [[nodiscard]] MemoryBudget& budget() const { return budget_; }

    /// Throws OutOfMemory, where touching the pages would raise SIGBUS.
    void commit(std::span<std::byte> range);
    void decommit(std::span<std::byte> pages) noexcept;

    /// A rank holds a lock on one byte of the file. The kernel drops it when the process ends, which tells the others
    /// even across process namespaces.
    void claim_presence(int local_rank) const;

    /// The process that holds another rank's lock, or 0 if it has no id in this namespace. Nothing if it has ended.
    [[nodiscard]] std::optional<pid_t> process_of(int other_local_rank) const;

    /// For a process outside the job: an area of a node's file, which it takes no lock on. Empty if there is none.
    static utils::Mapping peek(int file, const std::string& name);

private:
    struct Area {
        utils::Mapping mapping;
        std::size_t offset;
    };

    std::size_t find_or_create(const std::string& name, std::size_t size) const;
    void grow_to(std::size_t size) const;
    [[nodiscard]] std::size_t offset_of(const std::byte* address) const;
    [[noreturn]] void throw_shortage(std::size_t size, int error) const;

    NodeFile file_;
    bool wants_huge_pages_;
    mutable MemoryBudget budget_;
    mutable std::mutex mutex_;
    std::map<std::string, Area> areas_;
};

}  // namespace tenon::base
