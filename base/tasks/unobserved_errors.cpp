#include "base/tasks/unobserved_errors.hpp"

#include "base/progress/engine.hpp"
#include "base/progress/lost_errors.hpp"
#include "utils/log.hpp"

#include <fmt/core.h>

#include <utility>

namespace tenon::base {
namespace {

constexpr std::uint64_t most_printed = 20;

}  // namespace

bool UnobservedErrors::add(const void* future, const char* source, const std::exception_ptr& error) noexcept {
    const std::scoped_lock lock(mutex_);
    try {
        return !is_closed_ && entries_.emplace(future, Entry{source, error}).second;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

void UnobservedErrors::remove(const void* future, bool is_collected) noexcept {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.extract(future);
    if (entry && !is_collected) report_locked(entry.mapped());
}

void UnobservedErrors::report(const char* source, const std::exception_ptr& error) noexcept {
    const std::scoped_lock lock(mutex_);
    report_locked({source, error});
}

void UnobservedErrors::close() noexcept {
    const std::scoped_lock lock(mutex_);
    for (const auto& [future, entry] : std::exchange(entries_, {})) report_locked(entry);
    if (lost_ > most_printed) utils::report(fmt::format("nobody collected {} more exceptions", lost_ - most_printed));
    is_closed_ = true;
}

void UnobservedErrors::report_locked(const Entry& entry) noexcept {
    const bool is_first_fatal = fails_job(entry.error) && !std::exchange(has_failed_job_, true);
    if (is_first_fatal || ++lost_ <= most_printed || is_closed_) report_lost(entry.source, entry.error);
}

}  // namespace tenon::base
