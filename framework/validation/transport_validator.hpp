// What mca_validate checks of a transport.
#pragma once

#include "framework/stack.hpp"
#include "framework/validation/completion_validator.hpp"
#include "utils/bytes.hpp"

#include <tenon/mca/transport.h>

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace tenon::framework {

/// Checks what the entries give back, and follows completions. It appends a number and a checksum to each message,
/// which show the receiver one that is lost, repeated, overtaken or changed.
class TransportValidator {
public:
    using Table = tenon_transport_table;

    /// Takes the room for that trailer from `traits`. If the largest message would fall below `least_size`, messages go
    /// without one.
    TransportValidator(const Bound<Table>& below, const Component& component, tenon_transport_traits& traits,
                       std::size_t least_size);

    static Table table();

private:
    struct Trailer {
        std::uint64_t number;
        std::uint64_t checksum;
    };

    // One thread at a time sends to an endpoint.
    struct Destination {
        std::uint64_t sent = 0;
        std::vector<std::byte> message;
    };

    Destination& destination(void* endpoint);
    utils::Bytes with_trailer(Destination& to, std::uint64_t tag, const void* data, std::size_t size) const;
    void strip_trailer(tenon_message& message);
    void require(bool holds, const char* deed, const char* clause) const;

    tenon_status send(void* endpoint, std::uint64_t tag, const void* data, std::size_t size);
    tenon_status receive(tenon_message* message);
    tenon_status register_region(tenon_region* region);
    tenon_status put(const tenon_remote* remote, std::uint64_t offset, const void* source, std::size_t size,
                     tenon_completion* completion);
    tenon_status get(const tenon_remote* remote, std::uint64_t offset, void* target, std::size_t size,
                     tenon_completion* completion);
    tenon_status atomic(const tenon_remote* remote, std::uint64_t offset, const tenon_atomic* operation,
                        tenon_completion* completion);
    tenon_status flush(void* endpoint, tenon_completion* completion);
    tenon_status reserve(std::size_t size, void** address);
    tenon_status prepare_sleep(int* descriptor);
    void halt();
    tenon_status send_data(void* endpoint, const tenon_message* announcement, std::uint64_t id, const void* data,
                           std::size_t size, tenon_completion* completion);
    tenon_status receive_data(void* endpoint, std::uint64_t id, void* target, std::size_t size,
                              tenon_completion* completion);
    void cancel_data(void* endpoint, tenon_completion* completion);

    const Bound<Table>& below_;
    const Component& component_;
    const tenon_job& job_;
    const std::size_t largest_message_;
    const bool has_trailers_;
    CompletionValidator completions_;

    std::mutex mutex_;  // guards the map, but not its elements; no other lock is taken under it
    std::unordered_map<void*, Destination> destinations_;

    // One thread at a time receives.
    std::unordered_map<std::int32_t, std::uint64_t> received_;  // by source
};

}  // namespace tenon::framework
