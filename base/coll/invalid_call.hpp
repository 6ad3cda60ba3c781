#pragma once

#include "base/coll/collective.hpp"

#include <exception>
#include <utility>

namespace tenon::base {

/// Replaces a call whose arguments are invalid on this rank. The peers may have made valid calls, so this one takes the
/// same place in the order of calls and fails there, on all ranks. Otherwise the peers' call would be matched with this
/// rank's next one.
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
