#pragma once

#include <tenon/error.hpp>

#include <exception>
#include <string>
#include <string_view>

namespace tenon::base {

/// The ranks have disagreed on a collective call. Unlike other errors, one that nobody collects fails the job.
class Disagreement : public UsageError {
public:
    using UsageError::UsageError;
};

std::string message_of(const std::exception_ptr& error);
bool is_disagreement(const std::exception_ptr& error) noexcept;

/// Prints an exception that has nobody to go to. After a Disagreement, the process cannot exit with 0.
void report_lost(std::string_view source, const std::exception_ptr& error) noexcept;

}  // namespace tenon::base
