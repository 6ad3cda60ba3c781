#pragma once

#include "framework/job_services.hpp"
#include "mca_params/registry.hpp"

#include <tenon/mca/host.h>

#include <string>

namespace tenon::framework {

class Rcache;

/// Implements the tenon_host table (host.h) for one component. Until `join`, only `log`, `fail` and `parameter` exist.
class Host {
public:
    /// `owner` is FRAMEWORK_NAME.
    Host(std::string owner, const params::Registry& registry);
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;
    ~Host() = default;

    [[nodiscard]] const tenon_host* table() const { return &table_; }
    [[nodiscard]] const std::string& owner() const { return owner_; }

    /// Adds the services that need a running job.
    void join(JobServices& job);
    void use_rcache(Rcache* rcache) { rcache_ = rcache; }

private:
    static Host& of(const tenon_host* table) { return *static_cast<Host*>(table->context); }

    void log(int level, const char* message) const;
    [[nodiscard]] tenon_value parameter(const char* name) const;
    [[nodiscard]] std::string own_key(const char* key) const { return owner_ + "." + key; }
    [[nodiscard]] Rcache& rcache() const;

    void add_topology_services();
    void add_exchange_services();
    void add_memory_services();

    std::string owner_;
    const params::Registry& registry_;
    JobServices* job_ = nullptr;
    Rcache* rcache_ = nullptr;
    tenon_host table_{};
};

/// Converts the exception being handled into a status, and stores its message as the reason. Call it in a catch block.
[[gnu::cold]] tenon_status status_of_current_exception(const tenon_host* host) noexcept;

/// Runs a service for a component. An exception becomes a status, with its message as the reason.
template <class Body>
tenon_status serve(const tenon_host* host, Body body) noexcept {
    try {
        return body();
    } catch (...) {
        return status_of_current_exception(host);
    }
}

/// Returns and clears the reason for the status that an entry has just returned on this thread.
std::string take_reason();

/// Throws the exception that matches `status` (OutOfMemory, UsageError or Error), with the text of `take_reason`.
[[noreturn]] void throw_failure(tenon_status status, const Host& host, const char* entry);

}  // namespace tenon::framework
