#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace tenon::base {

std::string message_of(const std::exception_ptr& error);

/// Prints an exception that has nobody to go to.
void report_lost(std::string_view source, const std::exception_ptr& error) noexcept;

}  // namespace tenon::base
