#include "framework/validation/transport_validator.hpp"

#include "framework/validation/checksum.hpp"
#include "utils/hash.hpp"
#include "utils/pages.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace tenon::framework {
namespace {

constexpr std::size_t room_for_trailer = 64;  // keeps the largest message a multiple of a cache line

constexpr const char* delivery_clause = "transport.h, send: the message reaches the peer once, whole and in order";

std::uint64_t checksum_of_message(std::int32_t source, std::uint64_t tag, const void* data, std::size_t size) {
    return checksum(data, size, utils::mix(tag, static_cast<std::uint64_t>(source)));
}

}  // namespace

TransportValidator::TransportValidator(const Bound<Table>& below, const Component& component,
                                       tenon_transport_traits& traits, std::size_t least_size)
    : below_(below),
      component_(component),
      job_(*component.host().table()->job),
      largest_message_(traits.largest_message),
      has_trailers_(largest_message_ >= least_size + room_for_trailer),
      completions_(component) {
    if (has_trailers_) traits.largest_message -= room_for_trailer;
}

TransportValidator::Table TransportValidator::table() {
    using Self = TransportValidator;
    Table table{};
    table.send = member<&Self::send>;
    table.receive = member<&Self::receive>;
    table.register_region = member<&Self::register_region>;
    table.put = member<&Self::put>;
    table.get = member<&Self::get>;
    table.atomic = member<&Self::atomic>;
    table.flush = member<&Self::flush>;
    table.reserve = member<&Self::reserve>;
    table.prepare_sleep = member<&Self::prepare_sleep>;
    table.halt = member<&Self::halt>;
    table.send_data = member<&Self::send_data>;
    table.receive_data = member<&Self::receive_data>;
    table.cancel_data = member<&Self::cancel_data>;
    return table;
}

void TransportValidator::require(bool holds, const char* deed, const char* clause) const {
    if (!holds) component_.halt_for(deed, clause);
}

TransportValidator::Destination& TransportValidator::destination(void* endpoint) {
    const std::scoped_lock lock(mutex_);
    return destinations_[endpoint];
}

utils::Bytes TransportValidator::with_trailer(Destination& to, std::uint64_t tag, const void* data,
                                              std::size_t size) const {
    const utils::Bytes body(static_cast<const std::byte*>(data), size);
    if (!has_trailers_) return body;
    const Trailer trailer{to.sent + 1, checksum_of_message(job_.rank, tag, data, size)};
    to.message.assign(body.begin(), body.end());
    std::ranges::copy(utils::bytes_of(trailer), std::back_inserter(to.message));
    return to.message;
}

void TransportValidator::strip_trailer(tenon_message& message) {
    Trailer trailer{};
    const bool has_room = message.size >= sizeof trailer;
    if (has_room) {
        message.size -= sizeof trailer;
        std::memcpy(&trailer, static_cast<const std::byte*>(message.data) + message.size, sizeof trailer);
    }
    if (!has_room || trailer.checksum != checksum_of_message(message.source, message.tag, message.data, message.size)) {
        component_.halt_for(
            fmt::format("has changed the data, size, tag or source of a message, which it says is from rank {}",
                        message.source),
            delivery_clause);
    }
    if (const std::uint64_t due = ++received_[message.source]; trailer.number != due) {
        component_.halt_for(fmt::format("has delivered message {} from rank {} when message {} was due", trailer.number,
                                        message.source, due),
                            delivery_clause);
    }
}

tenon_status TransportValidator::send(void* endpoint, std::uint64_t tag, const void* data, std::size_t size) {
    Destination& to = destination(endpoint);
    const utils::Bytes message = with_trailer(to, tag, data, size);
    const tenon_status status = below_.call(&Table::send, endpoint, tag, message.data(), message.size());
    if (status == TENON_OK) ++to.sent;
    return status;
}

tenon_status TransportValidator::receive(tenon_message* message) {
    const tenon_status status = below_.call(&Table::receive, message);
    if (status != TENON_OK) return status;
    require(message->source >= 0 && message->source < job_.ranks,
            "has delivered a message from a rank that does not exist", delivery_clause);
    require(message->size <= largest_message_ && (message->data != nullptr || message->size == 0),
            "has delivered a message that is too large, or has no data", delivery_clause);
    if (has_trailers_) strip_trailer(*message);
    return status;
}

tenon_status TransportValidator::register_region(tenon_region* region) {
    const tenon_region before = *region;
    const tenon_status status = below_.call(&Table::register_region, region);
    require(status != TENON_OK || (region->address == before.address && region->size == before.size &&
                                   (region->key != nullptr || region->key_size == 0)),
            "has changed the range of a region, or given it no key",
            "rcache.h, tenon_region: whoever registers sets `address` and `size`, and the transport fills in the rest");
    return status;
}

tenon_status TransportValidator::put(const tenon_remote* remote, std::uint64_t offset, const void* source,
                                     std::size_t size, tenon_completion* completion) {
    return completions_.follow("put", completion, [&](tenon_completion* done) {
        return below_.call(&Table::put, remote, offset, source, size, done);
    });
}

tenon_status TransportValidator::get(const tenon_remote* remote, std::uint64_t offset, void* target, std::size_t size,
                                     tenon_completion* completion) {
    return completions_.follow("get", completion, [&](tenon_completion* done) {
        return below_.call(&Table::get, remote, offset, target, size, done);
    });
}

tenon_status TransportValidator::atomic(const tenon_remote* remote, std::uint64_t offset, const tenon_atomic* operation,
                                        tenon_completion* completion) {
    return completions_.follow("remote atomic", completion, [&](tenon_completion* done) {
        return below_.call(&Table::atomic, remote, offset, operation, done);
    });
}

tenon_status TransportValidator::flush(void* endpoint, tenon_completion* completion) {
    return completions_.follow("flush", completion,
                               [&](tenon_completion* done) { return below_.call(&Table::flush, endpoint, done); });
}

tenon_status TransportValidator::reserve(std::size_t size, void** address) {
    const tenon_status status = below_.call(&Table::reserve, size, address);
    require(status != TENON_OK ||
                (*address != nullptr && reinterpret_cast<std::uintptr_t>(*address) % utils::page_size() == 0),
            "has reserved memory that does not begin on a page", "transport.h, reserve: page-aligned address space");
    return status;
}

tenon_status TransportValidator::prepare_sleep(int* descriptor) {
    const tenon_status status = below_.call(&Table::prepare_sleep, descriptor);
    require(status != TENON_OK || ::fcntl(*descriptor, F_GETFD) != -1, "has given a descriptor that is not open",
            "transport.h, prepare_sleep: returns a descriptor that turns readable when `receive` has anything to do");
    return status;
}

void TransportValidator::halt() {
    below_.call(&Table::halt);
    if (component_.table().has("halt")) completions_.note_halt();
}

tenon_status TransportValidator::send_data(void* endpoint, const tenon_message* announcement, std::uint64_t id,
                                           const void* data, std::size_t size, tenon_completion* completion) {
    tenon_message numbered{};
    if (announcement != nullptr) {
        Destination& to = destination(endpoint);
        const utils::Bytes message = with_trailer(to, announcement->tag, announcement->data, announcement->size);
        numbered = {announcement->source, announcement->tag, message.data(), message.size()};
        ++to.sent;
    }
    return completions_.follow("send_data", completion, [&](tenon_completion* done) {
        return below_.call(&Table::send_data, endpoint, announcement == nullptr ? nullptr : &numbered, id, data, size,
                           done);
    });
}

tenon_status TransportValidator::receive_data(void* endpoint, std::uint64_t id, void* target, std::size_t size,
                                              tenon_completion* completion) {
    const auto start = [&](tenon_completion* done) {
        return below_.call(&Table::receive_data, endpoint, id, target, size, done);
    };
    return target == nullptr ? start(completion) : completions_.follow("receive_data", completion, start);
}

void TransportValidator::cancel_data(void* endpoint, tenon_completion* completion) {
    completions_.cancel(completion, [&](tenon_completion* done) { below_.call(&Table::cancel_data, endpoint, done); });
}

}  // namespace tenon::framework
