#include "framework/host.hpp"

#include "framework/rcache/rcache.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>
#include <tenon/mca/adapter.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace tenon::framework {
namespace {

// The reason that was last given to `fail` on this thread. It is a plain array with no destructor, because a Runtime
// with static storage is destroyed after its thread's thread_local objects. `dlopen` of the library fails if all its
// thread_local variables together exceed about 1.6 KiB: see `this_thread` in base/progress/thread_state.hpp.
thread_local std::array<char, 1024> last_reason;

thread_local const tenon_next* offered_next = nullptr;

tenon_status fail(const tenon_host* /*host*/, tenon_status status, const char* reason) {
    const std::string_view text = reason == nullptr ? "" : reason;
    last_reason.at(text.copy(last_reason.data(), last_reason.size() - 1)) = '\0';
    return status;
}

std::span<std::byte> range_of(void* address, std::size_t size) { return {static_cast<std::byte*>(address), size}; }

}  // namespace

Host::Host(std::string owner, const params::Registry& registry) : owner_(std::move(owner)), registry_(registry) {
    table_.header = {sizeof(tenon_host), TENON_HOST_MAJOR, TENON_HOST_MINOR};
    table_.context = this;
    table_.fail = fail;
    table_.log = [](const tenon_host* host, std::int32_t level, const char* message) {
        serve(host, [&] {
            of(host).log(level, message);
            return TENON_OK;
        });
    };
    table_.parameter = [](const tenon_host* host, const char* name, tenon_value* value) {
        return serve(host, [&] {
            *value = of(host).parameter(name);
            return TENON_OK;
        });
    };
}

Host::NextScope::NextScope(const tenon_next& next) { offered_next = &next; }
Host::NextScope::~NextScope() { offered_next = nullptr; }

bool Host::validates() const {
    const params::Parameter* const parameter = registry_.find("mca_validate");
    return parameter != nullptr && parameter->value.boolean();
}

void Host::join(JobServices& job) {
    job_ = &job;
    table_.job = &job.job();
    table_.next = [](const tenon_host* host, const tenon_next** next) -> tenon_status {
        *next = offered_next;
        if (*next != nullptr) return TENON_OK;
        return fail(host, TENON_ERROR, "it has asked for `next` outside the `create` or `open` of a wrapper");
    };
    add_topology_services();
    add_exchange_services();
    add_memory_services();
}

void Host::add_topology_services() {
    table_.local_rank_of = [](const tenon_host* host, std::int32_t rank) { return of(host).job_->local_rank_of(rank); };
    table_.wake = [](const tenon_host* host, std::int32_t rank) { of(host).job_->wake(rank); };
    table_.lose_peer = [](const tenon_host* host, std::int32_t rank, const char* reason) {
        of(host).job_->lose_peer(rank, reason == nullptr ? "" : reason);
    };
    table_.has_failed = [](const tenon_host* host) -> std::int32_t { return of(host).job_->has_failed() ? 1 : 0; };
    table_.may_be_stopped = [](const tenon_host* host, std::int32_t rank) -> std::int32_t {
        return of(host).job_->may_be_stopped(rank) ? 1 : 0;
    };
    table_.worker_distance = [](const tenon_host* host, std::int32_t first, std::int32_t second) {
        return of(host).job_->worker_distance(first, second);
    };
    table_.worker_idle = [](const tenon_host* host) { of(host).job_->worker_idle(); };
    table_.bind_worker = [](const tenon_host* host, std::int32_t index) {
        return serve(host, [&] {
            of(host).job_->bind_worker(index);
            return TENON_OK;
        });
    };
}

void Host::add_exchange_services() {
    table_.publish = [](const tenon_host* host, const char* key, const void* data, std::size_t size) {
        return serve(host, [&] {
            of(host).job_->publish(of(host).own_key(key), std::string(static_cast<const char*>(data), size));
            return TENON_OK;
        });
    };
    table_.find_extension = [](const tenon_host* host, const char* name, std::uint16_t major,
                               const tenon_table_header** table) {
        return serve(host, [&]() -> tenon_status {
            *table = of(host).job_->find_extension(name, major);
            if (*table != nullptr && (*table)->major == major) return TENON_OK;
            return fail(host, TENON_DECLINED,
                        fmt::format("no transport in use has the extension '{}' {}", name, major).c_str());
        });
    };
    table_.job_blob = [](const tenon_host* host, const void** data, std::size_t* size) {
        return serve(host, [&] {
            const std::string_view blob = of(host).job_->job_blob(of(host).owner_);
            *data = blob.data();
            *size = blob.size();
            return TENON_OK;
        });
    };
    table_.lookup = [](const tenon_host* host, std::int32_t rank, const char* key, void* data, std::size_t* size) {
        return serve(host, [&]() -> tenon_status {
            const std::string value = of(host).job_->lookup(rank, of(host).own_key(key));
            if (std::exchange(*size, value.size()) < value.size()) {
                return fail(host, TENON_NO_MEMORY, "a published value is longer than the room for it");
            }
            value.copy(static_cast<char*>(data), value.size());
            return TENON_OK;
        });
    };
}

void Host::add_memory_services() {
    table_.map_node_memory = [](const tenon_host* host, const char* name, std::size_t size, void** address) {
        return serve(host, [&] {
            *address = of(host).job_->map_node_memory(of(host).own_key(name), size);
            return TENON_OK;
        });
    };
    table_.commit_node_memory = [](const tenon_host* host, void* address, std::size_t size) {
        return serve(host, [&] {
            of(host).job_->commit_node_memory(range_of(address, size));
            return TENON_OK;
        });
    };
    table_.decommit_node_memory = [](const tenon_host* host, void* address, std::size_t size) {
        of(host).job_->decommit_node_memory(range_of(address, size));
    };
    table_.acquire_region = [](const tenon_host* host, void* address, std::size_t size, tenon_region** region) {
        const tenon_status status = serve(host, [&] { return of(host).rcache().acquire(address, size, region); });
        if (status == TENON_OK && of(host).validates()) ++of(host).regions_held_;
        return status;
    };
    table_.release_region = [](const tenon_host* host, tenon_region* region) {
        if (of(host).validates()) --of(host).regions_held_;
        of(host).rcache_->release(region);
    };
}

void Host::log(int level, const char* message) const {
    if (level == TENON_LOG_WARNING) {
        utils::report(fmt::format("{}: {}", owner_, message));
    } else if (registry_["mca_verbose"].boolean()) {
        utils::report(job_ == nullptr ? fmt::format("{}: {}", owner_, message)
                                      : fmt::format("{} on rank {}: {}", owner_, job_->job().rank, message));
    }
}

tenon_value Host::parameter(const char* name) const {
    const params::Parameter* own = registry_.find(owner_ + "_" + name);
    const params::Value& value = own != nullptr ? own->value : registry_[name];
    return {.is_set = value.is_set ? 1 : 0, .integer = value.integer, .real = value.real, .text = value.text.c_str()};
}

Rcache& Host::rcache() const {
    if (rcache_ == nullptr) throw Error("only an open transport has a registration cache");
    return *rcache_;
}

tenon_status status_of_current_exception(const tenon_host* host) noexcept {
    try {
        throw;
    } catch (const OutOfMemory& error) {
        return fail(host, TENON_NO_MEMORY, error.what());
    } catch (const UsageError& error) {
        return fail(host, TENON_MISUSE, error.what());
    } catch (...) {
        return mca::detail::status_of_current_exception(host);
    }
}

std::string take_reason() {
    const std::string reason = last_reason.data();
    last_reason.front() = '\0';
    return reason.empty() ? "it gave no reason" : reason;
}

bool has_reason() { return last_reason.front() != '\0'; }

void accept_or_decline(tenon_status status) {
    if (status != TENON_OK) throw Declined(take_reason());
}

}  // namespace tenon::framework
