// The C++ adapter for transports. transport.h has the contract of each method.
//
//     using Endpoint = ...;
//     static int query(Host);
//     T(Host, tenon_transport_traits&);
//     Endpoint& connect(int rank);
//     bool send(Endpoint&, std::uint64_t tag, std::span<const std::byte>);   // false: no room yet
//     bool receive(tenon_message&);                                          // or it returns a tenon_status
//     void consume();
//     void register_region(tenon_region&);                                   // optional, with the next five
//     void deregister_region(tenon_region&);
//     tenon_remote attach(Endpoint&, std::span<const std::byte> key);
//     void detach(tenon_remote&);
//     tenon_status put(const tenon_remote&, std::uint64_t offset, std::span<const std::byte>, tenon_completion&);
//     tenon_status get(const tenon_remote&, std::uint64_t offset, std::span<std::byte>, tenon_completion&);
//
// Each of these is optional:
//
//     tenon_status atomic(const tenon_remote&, std::uint64_t offset, const tenon_atomic&, tenon_completion&);
//     tenon_status flush(Endpoint* or_all, tenon_completion&);
//     void* reserve(std::size_t);                                            // with the next two
//     void commit(void*, std::size_t);
//     void decommit(void*, std::size_t);
//     tenon_status prepare_sleep(int& descriptor);
//     void halt();
//     static std::size_t prepare_job(Host, std::span<std::byte> room);       // returns the length
//     const tenon_table_header* extension(const char* name, std::uint16_t major) noexcept;
//     tenon_status send_data(Endpoint&, const tenon_message* announcement, std::uint64_t id,   // with the next two
//                            std::span<const std::byte>, tenon_completion&);
//     tenon_status receive_data(Endpoint&, std::uint64_t id, std::byte* target, std::size_t, tenon_completion*);
//     void cancel_data(Endpoint&, tenon_completion&);
//
// A wrapper needs only `Endpoint`, `query` and the constructor. Without a `connect` of its own it sees the wrapped
// transport's endpoints, so it declares `struct Endpoint;` and passes on their addresses.
#pragma once

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::mca {
namespace detail {

inline std::span<const std::byte> bytes_at(const void* data, std::size_t size) {
    return {static_cast<const std::byte*>(data), size};
}

template <class T>
constexpr void add_message_entries(tenon_transport_table& table) {
    using Self = Instance<T>;
    if constexpr (!Wrapper<T> || requires { &T::send; }) {
        table.send = [](void* self, void* endpoint, std::uint64_t tag, const void* data, std::size_t size) {
            return Self::call(self, [&](T& transport) {
                auto& peer = *static_cast<typename T::Endpoint*>(endpoint);
                return transport.send(peer, tag, bytes_at(data, size)) ? TENON_OK : TENON_RETRY;
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::receive; }) {
        table.receive = [](void* self, tenon_message* message) {
            return Self::call(self, [&](T& transport) -> tenon_status {
                if constexpr (std::is_same_v<decltype(transport.receive(*message)), bool>) {
                    return transport.receive(*message) ? TENON_OK : TENON_RETRY;
                } else {
                    return transport.receive(*message);
                }
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::consume; }) {
        table.consume = [](void* self) { Self::notify(self, [](T& transport) { transport.consume(); }); };
    }
}

template <class T>
constexpr void add_region_entries(tenon_transport_table& table) {
    using Self = Instance<T>;
    if constexpr (!Wrapper<T> || requires { &T::register_region; }) {
        table.register_region = [](void* self, tenon_region* region) {
            return Self::call(self, [&](T& transport) { transport.register_region(*region); });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::deregister_region; }) {
        table.deregister_region = [](void* self, tenon_region* region) {
            Self::notify(self, [&](T& transport) { transport.deregister_region(*region); });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::attach; }) {
        table.attach = [](void* self, void* endpoint, const void* key, std::size_t key_size, tenon_remote* remote) {
            return Self::call(self, [&](T& transport) {
                *remote = transport.attach(*static_cast<typename T::Endpoint*>(endpoint), bytes_at(key, key_size));
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::detach; }) {
        table.detach = [](void* self, tenon_remote* remote) {
            Self::notify(self, [&](T& transport) { transport.detach(*remote); });
        };
    }
}

template <class T>
constexpr void add_optional_entries(tenon_transport_table& table) {
    using Self = Instance<T>;
    if constexpr (requires(T& transport, int& descriptor) { transport.prepare_sleep(descriptor); }) {
        // NOLINTNEXTLINE(readability-non-const-parameter): the method writes it
        table.prepare_sleep = [](void* self, int* descriptor) {
            return Self::call(self, [&](T& transport) { return transport.prepare_sleep(*descriptor); });
        };
    }
    if constexpr (requires(T& transport) { transport.halt(); }) {
        table.halt = [](void* self) { Self::notify(self, [](T& transport) { transport.halt(); }); };
    }
    if constexpr (requires(Host host, std::span<std::byte> room) { T::prepare_job(host, room); }) {
        // NOLINTNEXTLINE(readability-non-const-parameter): the inner function writes it
        table.prepare_job = [](const tenon_host* host, void* blob, std::size_t* size) {
            return guard(host,
                         [&] { *size = T::prepare_job(Host(host), std::span(static_cast<std::byte*>(blob), *size)); });
        };
    }
    if constexpr (requires(T& transport) { transport.extension("", std::uint16_t{}); }) {
        table.extension = [](void* self, const char* name, std::uint16_t major) noexcept -> const tenon_table_header* {
            return static_cast<Self*>(self)->object.extension(name, major);
        };
    }
    if constexpr (requires(T& transport) { transport.reserve(std::size_t{}); }) {
        table.reserve = [](void* self, std::size_t size, void** address) {
            return Self::call(self, [&](T& transport) { *address = transport.reserve(size); });
        };
    }
    if constexpr (requires(T& transport, void* address) { transport.commit(address, std::size_t{}); }) {
        table.commit = [](void* self, void* address, std::size_t size) {
            return Self::call(self, [&](T& transport) { transport.commit(address, size); });
        };
    }
    if constexpr (requires(T& transport, void* address) { transport.decommit(address, std::size_t{}); }) {
        table.decommit = [](void* self, void* address, std::size_t size) {
            Self::notify(self, [&](T& transport) { transport.decommit(address, size); });
        };
    }
}

template <class T>
constexpr void add_access_entries(tenon_transport_table& table) {
    using Self = Instance<T>;
    if constexpr (!Wrapper<T> || requires { &T::put; }) {
        table.put = [](void* self, const tenon_remote* remote, std::uint64_t offset, const void* source,
                       std::size_t size, tenon_completion* completion) {
            return Self::call(self, [&](T& transport) {
                return transport.put(*remote, offset, bytes_at(source, size), *completion);
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::get; }) {
        table.get = [](void* self, const tenon_remote* remote, std::uint64_t offset, void* target, std::size_t size,
                       tenon_completion* completion) {
            return Self::call(self, [&](T& transport) {
                return transport.get(*remote, offset, std::span(static_cast<std::byte*>(target), size), *completion);
            });
        };
    }
    if constexpr (requires(T& transport, tenon_completion& done) {
                      transport.atomic(tenon_remote{}, std::uint64_t{}, tenon_atomic{}, done);
                  }) {
        table.atomic = [](void* self, const tenon_remote* remote, std::uint64_t offset, const tenon_atomic* atomic,
                          tenon_completion* completion) {
            return Self::call(self,
                              [&](T& transport) { return transport.atomic(*remote, offset, *atomic, *completion); });
        };
    }
    if constexpr (requires(T& transport, typename T::Endpoint* peer, tenon_completion& done) {
                      transport.flush(peer, done);
                  }) {
        table.flush = [](void* self, void* endpoint, tenon_completion* completion) {
            return Self::call(self, [&](T& transport) {
                return transport.flush(static_cast<typename T::Endpoint*>(endpoint), *completion);
            });
        };
    }
}

template <class T>
constexpr void add_data_entries(tenon_transport_table& table) {
    using Self = Instance<T>;
    using Endpoint = typename T::Endpoint;
    if constexpr (!Wrapper<T> || requires { &T::send_data; }) {
        table.send_data = [](void* self, void* endpoint, const tenon_message* announcement, std::uint64_t id,
                             const void* data, std::size_t size, tenon_completion* completion) {
            return Self::call(self, [&](T& transport) {
                return transport.send_data(*static_cast<Endpoint*>(endpoint), announcement, id, bytes_at(data, size),
                                           *completion);
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::receive_data; }) {
        table.receive_data = [](void* self, void* endpoint, std::uint64_t id, void* target, std::size_t size,
                                tenon_completion* completion) {
            return Self::call(self, [&](T& transport) {
                return transport.receive_data(*static_cast<Endpoint*>(endpoint), id, static_cast<std::byte*>(target),
                                              size, completion);
            });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::cancel_data; }) {
        table.cancel_data = [](void* self, void* endpoint, tenon_completion* completion) {
            Self::notify(self,
                         [&](T& transport) { transport.cancel_data(*static_cast<Endpoint*>(endpoint), *completion); });
        };
    }
}

template <class T>
constexpr tenon_transport_table make_transport_table() {
    using Self = Instance<T>;
    tenon_transport_table table{};
    table.header = TENON_TRANSPORT_HEADER;
    table.query = Self::query;
    table.open = [](const tenon_host* host, tenon_transport_traits* traits, void** self) {
        return Self::create(host, self, *traits);
    };
    table.close = Self::destroy;
    if constexpr (!Wrapper<T> || requires { &T::connect; }) {
        table.connect = [](void* self, std::int32_t rank, void** endpoint) {
            return Self::call(self, [&](T& transport) { *endpoint = &transport.connect(rank); });
        };
    }
    add_message_entries<T>(table);
    if constexpr (Wrapper<T> || requires(T& transport, tenon_region& region) { transport.register_region(region); }) {
        add_region_entries<T>(table);
        add_access_entries<T>(table);
    }
    add_optional_entries<T>(table);
    if constexpr (Wrapper<T> || requires(T& transport, typename T::Endpoint& peer, tenon_completion& done) {
                      transport.cancel_data(peer, done);
                  }) {
        add_data_entries<T>(table);
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_transport_table transport_table = detail::make_transport_table<T>();

template <class T>
constexpr tenon_component transport(const Identity& identity) {
    return detail::describe<T>("transport", identity, transport_table<T>.header);
}

}  // namespace tenon::mca
