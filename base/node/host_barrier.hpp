#pragma once

#include "utils/file_descriptor.hpp"

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tenon::base {

/// A barrier, for one use, with the ranks in this host's other nodes. It needs neither shared memory nor the launcher.
/// Each rank holds a Unix socket in the abstract namespace, which belongs to the network that they have in common, and
/// closes it when it arrives. So a rank that has died has arrived too. No data is ever read from these sockets.
class HostBarrier {
public:
    /// Returns the name that the other ranks `add`.
    std::string open();
    void add(std::string name) { others_.push_back(std::move(name)); }

    /// Also returns after `timeout`, or once `has_failure` is true.
    void arrive_and_wait(std::chrono::nanoseconds timeout, const std::function<bool()>& has_failure) noexcept;

private:
    utils::FileDescriptor own_;
    std::string own_name_;
    std::vector<std::string> others_;
};

}  // namespace tenon::base
