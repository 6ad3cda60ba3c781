#pragma once

#include "base/bootstrap/bootstrap.hpp"

#include <tenon/mca/adapter.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tenon::check::bare {

/// Lets the ranks synchronise without the transport. In a job of one node it uses the node's memory. Otherwise it goes
/// through the launcher, whose exchanges get slower with each one.
class SideChannel {
public:
    /// Returns when its argument has returned true.
    using Wait = std::function<void(const std::function<bool()>& is_over)>;

    /// Collective.
    static std::unique_ptr<SideChannel> open(base::Bootstrap& bootstrap, mca::Host host);
    virtual ~SideChannel() = default;

    /// Collective. It blocks if `wait` is empty.
    virtual void barrier(const Wait& wait) = 0;

    /// Collective. An allgather.
    virtual std::vector<std::string> exchange(const std::string& own) = 0;

    /// Passes this rank's fault to rank 0, which writes the report under a launcher, where that is possible.
    virtual void pass_on_fault(const std::string& text) = 0;

    /// On rank 0, fails the case if another rank has passed on a fault. A blocked call does so too.
    virtual void check_for_fault() const = 0;
};

/// Fails the case with a text that names its step itself.
[[noreturn]] void give_up_verbatim(const std::string& text);

}  // namespace tenon::check::bare
