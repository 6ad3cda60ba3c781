#include "base/progress/lost_errors.hpp"

#include "utils/log.hpp"

#include <fmt/core.h>

namespace tenon::base {

std::string message_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& caught) {
        return caught.what();
    } catch (...) {
        return "it is not a std::exception";
    }
}

void report_lost(std::string_view source, const std::exception_ptr& error) noexcept {
    utils::report(fmt::format("nobody collected an exception from {}: {}", source, message_of(error)));
}

}  // namespace tenon::base
