#pragma once

#include "framework/job_services.hpp"
#include "mca_params/registry.hpp"

#include <tenon/mca/host.h>

#include <atomic>
#include <stdexcept>
#include <string>

namespace tenon::framework {

class Rcache;

/// Implements the tenon_host table (host.h) for one component. Until `join`, only `log`, `fail` and `parameter` exist.
class Host {
public:
    /// While it exists, the service `next` gives that on this thread.
    class NextScope {
    public:
        explicit NextScope(const tenon_next& next);
        NextScope(const NextScope&) = delete;
        NextScope& operator=(const NextScope&) = delete;
        ~NextScope();
    };

    /// `owner` is FRAMEWORK_NAME.
    Host(std::string owner, const params::Registry& registry);
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;
    ~Host() = default;

    [[nodiscard]] const tenon_host* table() const { return &table_; }
    [[nodiscard]] const std::string& owner() const { return owner_; }

    /// Whether mca_validate is set.
    [[nodiscard]] bool validates() const;

    /// Adds the services that need a running job.
    void join(JobServices& job);
    void use_rcache(Rcache* rcache) { rcache_ = rcache; }

    /// The regions that a transport has acquired and not released. They are counted only under mca_validate.
    [[nodiscard]] std::int64_t regions_held() const { return regions_held_; }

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
    mutable std::atomic<std::int64_t> regions_held_ = 0;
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

/// Whether `take_reason` has one to give.
bool has_reason();

/// Thrown when a component declines to run, or fails to start. `what` is its reason.
class Declined : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Throws Declined, with the component's reason, for any status but TENON_OK.
void accept_or_decline(tenon_status status);

}  // namespace tenon::framework
