#pragma once

#include "components/common/network/limits.hpp"
#include "utils/pages.hpp"

#include <tenon/mca/adapter.hpp>

#include <cerrno>
#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <string>

namespace tenon::network {

/// Keeps one rail's registrations within the limit of locked memory, less what its library pins for itself. A library
/// registers its buffers only as it needs them, and tries forever if it cannot. Only the calls that register and
/// deregister memory change it.
class PinBudget {
public:
    /// Counts the pages of one registration for as long as it lives. Throws std::bad_alloc if they do not fit.
    class Share {
    public:
        Share(PinBudget& budget, std::span<std::byte> bytes)
            : budget_(budget), size_(budget.left_ ? utils::pages_around(bytes.data(), bytes.size()).size() : 0) {
            if (size_ > budget.left_.value_or(0)) throw std::bad_alloc();
            if (size_ != 0) *budget.left_ -= size_;
        }
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() {
            if (size_ != 0) *budget_.left_ += size_;
        }

    private:
        PinBudget& budget_;
        std::size_t size_;
    };

    /// Sets that much aside on each link. Throws mca::Declined if the limit is too low, which is while another
    /// transport can still take over. Without this call, or without a limit, all registrations fit.
    void set_aside(mca::Host host, std::size_t for_library) {
        constexpr std::size_t least_left = std::size_t{2} << 20;
        const std::optional<std::size_t> limit = pin_limit();
        if (!limit) return;
        const auto links = static_cast<std::size_t>(host.parameter("transport_links").integer);
        if (*limit / links < for_library + least_left) {
            throw mca::Declined("it needs " + std::to_string(links * (for_library + least_left) >> 10) +
                                " KiB of locked memory" + advice_on(ENOMEM));
        }
        left_ = *limit / links - for_library;
    }

    /// Any thread may call it, since it does not change once the rail is open.
    [[nodiscard]] bool is_limited() const { return left_.has_value(); }

private:
    std::optional<std::size_t> left_;
};

}  // namespace tenon::network
