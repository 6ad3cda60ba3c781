#pragma once

#include "base/coll/collective.hpp"

#include <exception>
#include <utility>

namespace tenon::base {

/// Stands in for a call whose arguments are wrong on this rank. The peers may have made theirs, so it takes its place
/// in the order and fails there, on all ranks. Otherwise their call would pair up with this rank's next.
class InvalidCall final : Call, public Collective {
public:
    InvalidCall(const char* its_name, std::exception_ptr error)
        : Call{.name = its_name}, Collective(static_cast<const Call&>(*this)), cause_(std::move(error)) {}

    bool start(const CallId& /*call_id*/) override { std::rethrow_exception(cause_); }
    bool test() override { return false; }

private:
    std::exception_ptr cause_;
};

}  // namespace tenon::base
