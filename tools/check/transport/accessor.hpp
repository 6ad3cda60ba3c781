// The work that the cases of threads and of long runs repeat on a window.
#pragma once

#include "tools/check/transport/pattern.hpp"
#include "tools/check/transport/window.hpp"

#include <array>

namespace tenon::check::bare {

/// Writes and reads back a slice of the last rank's window, with several operations in flight.
class Accessor {
public:
    static constexpr std::size_t in_flight = 32;

    /// `largest` is a multiple of 8, and a slice has `in_flight` cells of that size.
    Accessor(const Window& window, std::size_t slice, std::size_t largest)
        : window_(window),
          transport_(window.transport),
          start_(slice * in_flight * largest),
          largest_(largest),
          buffer_(in_flight * largest) {}

    /// Makes `in_flight` puts, flushes, atomics and gets.
    void step() {
        ++steps_;
        for_each_cell([&](std::size_t cell) {
            data_of(cell).fill(buffer_of(cell));
            return window_.put(address_of(cell), buffer_of(cell), [this, cell] { guard.fill(buffer_of(cell)); });
        });
        const std::array is_written = is_done_;
        for_each_cell([&](std::size_t cell) {
            return flush_of(transport_, cell % 2 == steps_ % 2 ? nullptr : transport_.endpoint(peer_));
        });
        for_each_cell([&](std::size_t cell) {
            return window_.get(address_of(cell), buffer_of(cell), [&, cell] {
                if (is_written.at(cell)) expect(cell, "get", data_of(cell).difference(buffer_of(cell)));
            });
        });
        if (!transport_->declares(TENON_TRANSPORT_COHERENT_ATOMICS)) return;
        std::array<std::uint64_t, in_flight> previous{};
        for_each_cell([&](std::size_t cell) {
            return window_.atomic(address_of(cell), {TENON_ATOMIC_ADD, 8, 1, 0, &previous.at(cell)}, [&, cell] {
                if (is_written.at(cell))
                    expect(cell, "fetching atomic", data_of(cell).difference(utils::bytes_of(previous.at(cell))));
            });
        });
        flush_of(transport_).finish();
    }

private:
    [[nodiscard]] Pattern data_of(std::size_t cell) const { return Pattern::random(start_, steps_, cell); }
    [[nodiscard]] Window::Address address_of(std::size_t cell) const { return {peer_, start_ + cell * largest_}; }
    std::span<std::byte> buffer_of(std::size_t cell) {
        const std::uint64_t draw = data_of(cell).word(1);
        return std::span(buffer_).subspan(cell * largest_, 8 + (draw % (largest_ - 8) >> (draw >> 32) % 12));
    }

    void for_each_cell(const std::function<Operation(std::size_t)>& make) {
        std::vector<Operation> operations;
        for (std::size_t cell = 0; cell < in_flight; ++cell) operations.emplace_back(make(cell)).start();
        for (std::size_t cell = 0; cell < in_flight; ++cell) is_done_.at(cell) = operations[cell].finish();
    }

    void expect(std::size_t cell, const char* reader, const std::string& difference) {
        if (difference.empty()) return;
        transport_.fail(fmt::format("after put {} of {} bytes and a flush, a {} found other data: {}",
                                    (steps_ - 1) * in_flight + cell + 1, buffer_of(cell).size(), reader, difference));
    }

    const Window& window_;
    BareTransport& transport_;
    const int peer_ = transport_.size - 1;
    const std::size_t start_;
    const std::size_t largest_;
    std::vector<std::byte> buffer_;
    std::array<bool, in_flight> is_done_{};  // and not declined
    std::uint64_t steps_ = 0;
};

/// Registers a page and attaches a key, and undoes both. Returns false if the transport refuses either.
inline bool register_and_attach(const Window& window, std::size_t page) {
    BareTransport& transport = window.transport;
    const int peer = transport.size - 1;
    const auto region =
        transport->register_uncached(window.memory.subspan(page * utils::page_size(), utils::page_size()));
    return transport->attach(transport.endpoint(peer), window.key(peer)) != nullptr && region != nullptr;
}

}  // namespace tenon::check::bare
