// The host's side of the transport framework.
#pragma once

#include "framework/rcache/rcache.hpp"
#include "framework/stack.hpp"
#include "utils/bytes.hpp"

#include <tenon/mca/transport.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace tenon::framework {

const Framework& transport_framework();

/// An open transport. This class takes no lock: callers must follow the threading rules of transport.h.
class Transport {
    using T = tenon_transport_table;

public:
    /// Returns a cached region to the rcache, or deregisters an uncached one.
    struct Releaser {
        Transport* transport;
        bool is_cached;
        void operator()(tenon_region* region) const noexcept;
    };
    using Region = std::unique_ptr<tenon_region, Releaser>;

    /// A peer's registered region, attached from its remote key.
    class Remote {
    public:
        Remote(Transport& transport, tenon_remote remote) : transport_(transport), remote_(remote) {}
        Remote(const Remote&) = delete;
        Remote& operator=(const Remote&) = delete;
        ~Remote() { transport_.stack_.call(&T::detach, &remote_); }

        [[nodiscard]] std::byte* mapped() const { return static_cast<std::byte*>(remote_.mapped); }

        /// `put`, `get` and `atomic` return the entry's status. The caller handles a retry, a decline or a pending
        /// completion.
        tenon_status put(std::uint64_t offset, utils::Bytes source, tenon_completion* completion) const noexcept;
        tenon_status get(std::uint64_t offset, std::span<std::byte> target,
                         tenon_completion* completion) const noexcept;
        tenon_status atomic(std::uint64_t offset, const tenon_atomic& atomic,
                            tenon_completion* completion) const noexcept;

    private:
        Transport& transport_;
        tenon_remote remote_;
    };

    /// Opens the transport. Throws Declined if that fails.
    explicit Transport(Component& component);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    ~Transport();

    /// Puts a wrapper on top, or throws Declined. `unwrap` undoes that. Call them before any other function.
    void wrap(Component& wrapper);
    void unwrap();

    /// The transport itself, and the wrappers on top of it.
    [[nodiscard]] const Component& component() const { return component_; }
    [[nodiscard]] std::vector<const Component*> components() const;
    [[nodiscard]] const tenon_transport_traits& traits() const { return traits_; }

    [[nodiscard]] bool declares(std::uint32_t flag) const { return (traits_.flags & flag) != 0; }
    [[nodiscard]] bool reaches_memory() const { return component_.table().has("put"); }

    /// Creates the transport's registration cache. Throws Declined if that fails.
    void use_rcache(Component& rcache);
    [[nodiscard]] Rcache& rcache() const { return *rcache_; }

    /// Returns the endpoint, or nothing if this transport cannot reach the rank. `take_reason` then says why.
    std::optional<void*> connect(int rank);

    bool try_send(void* endpoint, std::uint64_t tag, utils::Bytes payload) {
        const tenon_status status = metered(Meter::send, payload.size(), [=, this] {
            return stack_.call(&T::send, endpoint, tag, payload.data(), payload.size());
        });
        return component_.ok_unless(TENON_RETRY, status, "send");
    }
    /// Returns TENON_OK, TENON_RETRY or TENON_PENDING.
    tenon_status receive(tenon_message& message) {
        const tenon_status status = stack_.call(&T::receive, &message);
        if (status != TENON_RETRY && status != TENON_PENDING) component_.expect_ok(status, "receive");
        return status;
    }
    void consume() noexcept { stack_.call(&T::consume); }

    /// Whether the transport has the next three entries.
    [[nodiscard]] bool moves_data() const { return moves_data_; }
    tenon_status send_data(void* endpoint, const tenon_message* announcement, std::uint64_t id, utils::Bytes data,
                           tenon_completion* completion) noexcept {
        return metered(Meter::send, data.size(), [=, this] {
            return stack_.call(&T::send_data, endpoint, announcement, id, data.data(), data.size(), completion);
        });
    }
    tenon_status receive_data(void* endpoint, std::uint64_t id, std::byte* target, std::size_t size,
                              tenon_completion* completion) noexcept {
        return stack_.call(&T::receive_data, endpoint, id, target, size, completion);
    }
    void cancel_data(void* endpoint, tenon_completion* completion) noexcept {
        stack_.call(&T::cancel_data, endpoint, completion);
    }

    tenon_status prepare_sleep(int& descriptor) noexcept { return stack_.call(&T::prepare_sleep, &descriptor); }
    void halt() noexcept { stack_.call(&T::halt); }

    /// Returns null if the transport has no such extension.
    [[nodiscard]] const tenon_table_header* extension(const char* name, std::uint16_t major) const noexcept {
        return stack_.call(&T::extension, name, major);
    }

    /// The next three return null if the transport declines. `register_cached` goes through the rcache, and its region
    /// may cover more than `memory`.
    Region register_cached(utils::Bytes memory);
    Region register_uncached(std::span<std::byte> memory);
    std::unique_ptr<Remote> attach(void* endpoint, utils::Bytes key);

    tenon_status flush(void* endpoint, tenon_completion* completion) noexcept {
        return metered(Meter::flush, 0, [=, this] { return stack_.call(&T::flush, endpoint, completion); });
    }

    [[nodiscard]] bool provides_memory() const { return component_.table().has("reserve"); }
    std::byte* reserve(std::size_t size);
    void commit(std::span<std::byte> pages);
    void decommit(std::span<std::byte> pages) noexcept { stack_.call(&T::decommit, pages.data(), pages.size()); }

private:
    struct Wrapping {
        const Component* wrapper;
        tenon_transport_traits traits_before;
    };

    tenon_status open(const T& table, const tenon_host* host, void** transport);
    void vet_traits(const Component& top);
    [[nodiscard]] bool is_registered(tenon_status status) const;

    template <class Entry>
    tenon_status metered(Meter::Use use, std::size_t bytes, Entry entry) const noexcept {
        if (meter_ != nullptr) [[unlikely]]
            return meter_->time(use, bytes, entry);
        return entry();
    }

    Component& component_;
    Meter* const meter_ = component_.meter();
    tenon_transport_traits traits_{
        .struct_size = sizeof traits_, .flags = 0, .largest_message = 0, .eager_size = 0, .largest_announced = 0};
    Stack<T, &T::close> stack_;
    bool moves_data_ = component_.table().has("send_data");
    std::vector<Wrapping> wrappings_;
    std::unique_ptr<Rcache> rcache_;
};

}  // namespace tenon::framework
