// The C++ adapter: what the adapters of all frameworks share. Each framework's own header, such as barrier.hpp,
// turns a class into its framework's table. Optional entries are present where the class has the
// method, and an exception becomes a status with the exception's message as its reason.
#pragma once

#include <tenon/mca/component.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace tenon::mca {

/// Throw this from `query` or a constructor to decline. The host then tries the next candidate.
class Declined : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Throw this when the program's request is at fault. It becomes TENON_MISUSE.
class Misuse : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A host service has failed, and has given its own reason.
class HostFailure : public std::exception {
public:
    explicit HostFailure(tenon_status status) : status_(status) {}
    [[nodiscard]] tenon_status status() const noexcept { return status_; }
    [[nodiscard]] const char* what() const noexcept override { return "a host service failed"; }

private:
    tenon_status status_;
};

/// Throws HostFailure unless `status` is TENON_OK.
inline void check(tenon_status status) {
    if (status != TENON_OK) throw HostFailure(status);
}

/// The host's services (see host.h), with exceptions in place of statuses.
class Host {
public:
    explicit Host(const tenon_host* table) noexcept : table_(table) {}

    [[nodiscard]] const tenon_host* table() const noexcept { return table_; }
    [[nodiscard]] const tenon_job& job() const noexcept { return *table_->job; }

    void warn(const std::string& message) const { table_->log(table_, TENON_LOG_WARNING, message.c_str()); }
    void log_detail(const std::string& message) const { table_->log(table_, TENON_LOG_DETAIL, message.c_str()); }

    [[nodiscard]] tenon_value parameter(const char* name) const {
        tenon_value value{};
        check(table_->parameter(table_, name, &value));
        return value;
    }

    [[nodiscard]] int local_rank_of(int rank) const noexcept { return table_->local_rank_of(table_, rank); }
    void bind_worker(int index) const { check(table_->bind_worker(table_, index)); }
    [[nodiscard]] int worker_distance(int first, int second) const noexcept {
        return table_->worker_distance(table_, first, second);
    }
    void worker_idle() const noexcept { table_->worker_idle(table_); }
    void wake(int rank) const noexcept { table_->wake(table_, rank); }
    [[nodiscard]] bool has_failed() const noexcept { return table_->has_failed(table_) != 0; }
    void lose_peer(int rank, const std::string& reason) const noexcept {
        table_->lose_peer(table_, rank, reason.c_str());
    }

    template <class T>
        requires std::is_trivially_copyable_v<T>
    void publish(const char* key, const T& value) const {
        check(table_->publish(table_, key, &value, sizeof value));
    }

    template <class T>
        requires std::is_trivially_copyable_v<T>
    [[nodiscard]] T lookup(int rank, const char* key) const {
        T value{};
        std::size_t size = sizeof value;
        check(table_->lookup(table_, rank, key, &value, &size));
        if (size != sizeof value) throw std::runtime_error(std::string("a peer published a shorter value for ") + key);
        return value;
    }

    /// As `publish` and `lookup`, for a value of any length.
    void publish_bytes(const char* key, const std::string& value) const {
        check(table_->publish(table_, key, value.data(), value.size()));
    }
    [[nodiscard]] std::string lookup_bytes(int rank, const char* key) const {
        std::string value;
        for (std::size_t size = 1024;;) {
            value.resize(size);
            const tenon_status status = table_->lookup(table_, rank, key, value.data(), &size);
            if (size > value.size()) continue;
            check(status);
            value.resize(size);
            return value;
        }
    }

    [[nodiscard]] std::span<const std::byte> job_blob() const {
        const void* data = nullptr;
        std::size_t size = 0;
        check(table_->job_blob(table_, &data, &size));
        return {static_cast<const std::byte*>(data), size};
    }

    [[nodiscard]] tenon_region* acquire_region(void* address, std::size_t size) const {
        tenon_region* region = nullptr;
        check(table_->acquire_region(table_, address, size, &region));
        return region;
    }
    void release_region(tenon_region* region) const noexcept { table_->release_region(table_, region); }

    [[nodiscard]] std::byte* map_node_memory(const char* name, std::size_t size) const {
        void* address = nullptr;
        check(table_->map_node_memory(table_, name, size, &address));
        return static_cast<std::byte*>(address);
    }
    void commit_node_memory(void* address, std::size_t size) const {
        check(table_->commit_node_memory(table_, address, size));
    }
    void decommit_node_memory(void* address, std::size_t size) const noexcept {
        table_->decommit_node_memory(table_, address, size);
    }

    /// `Table` begins with a tenon_table_header. If no transport has the extension, the component declines.
    template <class Table>
    [[nodiscard]] const Table& find_extension(const char* name, std::uint16_t major) const {
        const tenon_table_header* found = nullptr;
        check(table_->find_extension(table_, name, major, &found));
        return *reinterpret_cast<const Table*>(found);
    }

private:
    const tenon_host* table_;
};

/// A class that has `static constexpr bool wraps = true` is a wrapper: see TENON_COMPONENT_WRAPS in component.h.
template <class T>
concept Wrapper = requires { requires T::wraps; };

/// What a wrapper delegates to, unless that is a barrier or coll. Construct it in the wrapper's constructor.
template <class Table>
class Next {
public:
    explicit Next(Host host) {
        if (!TENON_HAS_ENTRY(host.table(), next)) throw Declined("this Tenon has no wrappers");
        check(host.table()->next(host.table(), &next_));
    }

    [[nodiscard]] const char* name() const noexcept { return next_->name; }

    /// Calls an entry, and returns what that does: `next.call(&tenon_scheduler_table::submit, &task)`.
    template <class Result, class... Parameters>
    Result call(Result (*Table::*entry)(void*, Parameters...), std::type_identity_t<Parameters>... arguments) const {
        return (reinterpret_cast<const Table*>(next_->table)->*entry)(next_->object, arguments...);
    }

private:
    const tenon_next* next_ = nullptr;
};

/// True for TENON_OK and false for `not_yet`. Throws HostFailure otherwise.
inline bool ok_unless(tenon_status not_yet, tenon_status status) {
    if (status == not_yet) return false;
    check(status);
    return true;
}

/// The members of the descriptor (component.h) that a component's author fills in.
struct Identity {
    const char* name;
    const char* version;
    const char* description;
    std::span<const tenon_parameter> parameters = {};
    const char* variables = nullptr;
    std::uint64_t flags = 0;
};

namespace detail {

/// Copies `answer` into the host's struct, which may be an older or a newer version than the component's.
template <class Counts>
void fill_in(Counts* of_host, Counts answer) noexcept {
    answer.struct_size = of_host->struct_size;
    std::memcpy(of_host, &answer, std::min<std::size_t>(answer.struct_size, sizeof answer));
}

/// Converts the exception being handled into a status and a reason. Call it only inside a catch block.
[[gnu::cold]] inline tenon_status status_of_current_exception(const tenon_host* host) noexcept {
    try {
        throw;
    } catch (const HostFailure& failure) {
        return failure.status();
    } catch (const Declined& declined) {
        return host->fail(host, TENON_DECLINED, declined.what());
    } catch (const Misuse& misuse) {
        return host->fail(host, TENON_MISUSE, misuse.what());
    } catch (const std::bad_alloc&) {
        return host->fail(host, TENON_NO_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return host->fail(host, TENON_ERROR, error.what());
    } catch (...) {
        return host->fail(host, TENON_ERROR, "an exception that is not a std::exception");
    }
}

/// Runs `body`, which returns a status or nothing, and converts an exception into a status.
template <class Body>
tenon_status guard(const tenon_host* host, Body&& body) noexcept {
    try {
        if constexpr (std::is_void_v<std::invoke_result_t<Body>>) {
            std::forward<Body>(body)();
            return TENON_OK;
        } else {
            return std::forward<Body>(body)();
        }
    } catch (...) {
        return status_of_current_exception(host);
    }
}

/// What the `void*` of a table's entries points to.
template <class T>
struct Instance {
    template <class... Arguments>
    explicit Instance(const tenon_host* table, Arguments&&... arguments)
        : host(table), object(Host(table), std::forward<Arguments>(arguments)...) {}

    template <class... Arguments>
    static tenon_status create(const tenon_host* table, void** instance, Arguments&&... arguments) noexcept {
        // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `guard` handles it
        return guard(table, [&] { *instance = new Instance(table, std::forward<Arguments>(arguments)...); });
    }

    static void destroy(void* instance) noexcept { delete static_cast<Instance*>(instance); }

    static tenon_status query(const tenon_host* table, std::int32_t* priority) noexcept {
        return guard(table, [&] { *priority = T::query(Host(table)); });
    }

    /// Calls the method for an entry that returns a status.
    template <class Method>
    static tenon_status call(void* instance, Method&& method) noexcept {
        auto& self = *static_cast<Instance*>(instance);
        return guard(self.host, [&] { return std::forward<Method>(method)(self.object); });
    }

    /// Calls the method for an entry that returns nothing, and so can only log a failure.
    template <class Method>
    static void notify(void* instance, Method&& method) noexcept {
        auto& self = *static_cast<Instance*>(instance);
        try {
            std::forward<Method>(method)(self.object);
        } catch (const std::exception& error) {
            self.host->log(self.host, TENON_LOG_WARNING, error.what());
        } catch (...) {
            self.host->log(self.host, TENON_LOG_WARNING, "an exception that is not a std::exception");
        }
    }

    const tenon_host* host;
    T object;
};

template <class T>
constexpr tenon_component describe(const char* framework, const Identity& identity, const tenon_table_header& table) {
    return {.header = TENON_COMPONENT_HEADER,
            .framework = framework,
            .name = identity.name,
            .version = identity.version,
            .description = identity.description,
            .table = &table,
            .parameters = identity.parameters.data(),
            .parameter_count = static_cast<std::uint32_t>(identity.parameters.size()),
            .parameter_size = sizeof(tenon_parameter),
            .variables = identity.variables,
            .flags = identity.flags | (Wrapper<T> ? std::uint64_t{TENON_COMPONENT_WRAPS} : 0)};
}

}  // namespace detail
}  // namespace tenon::mca

/// Defines the module's entry, given a descriptor such as `tenon::mca::barrier<MyBarrier>({...})`.
#define TENON_EXPORT_COMPONENT(...)                                                       \
    extern "C" const tenon_component* tenon_component_entry(const tenon_host* /*host*/) { \
        static constexpr tenon_component descriptor = __VA_ARGS__;                        \
        return &descriptor;                                                               \
    }
