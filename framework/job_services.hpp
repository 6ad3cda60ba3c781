#pragma once

#include <tenon/mca/host.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace tenon::framework {

/// The services that a job, real or simulated, provides to its components through Host. host.h has the contracts.
/// Failures are thrown as exceptions, which Host converts to statuses.
class JobServices {
public:
    [[nodiscard]] virtual const tenon_job& job() const = 0;
    [[nodiscard]] virtual int local_rank_of(int rank) const noexcept = 0;
    virtual void bind_worker(int index) = 0;
    virtual int worker_distance(int first, int second) noexcept = 0;
    virtual void worker_idle() noexcept = 0;
    virtual void wake(int rank) noexcept = 0;
    virtual void lose_peer(int rank, std::string_view reason) noexcept = 0;
    [[nodiscard]] virtual bool has_failed() const noexcept = 0;
    virtual std::string_view job_blob(const std::string& owner) = 0;
    virtual void publish(const std::string& key, const std::string& value) = 0;
    virtual std::string lookup(int rank, const std::string& key) = 0;
    virtual std::byte* map_node_memory(const std::string& name, std::size_t size) = 0;
    virtual void commit_node_memory(std::span<std::byte> range) = 0;
    virtual void decommit_node_memory(std::span<std::byte> range) noexcept = 0;

    /// Returns null if no transport has the extension.
    virtual const tenon_table_header* find_extension(const char* name, std::uint16_t major) noexcept = 0;

    virtual bool may_be_stopped(int /*rank*/) noexcept { return false; }

protected:
    ~JobServices() = default;
};

}  // namespace tenon::framework
