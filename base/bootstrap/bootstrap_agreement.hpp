#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "utils/string_list.hpp"

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace tenon::base {

/// Keeps the ranks together through start-up, so that a failure on one is the same error on all and never a hang.
/// Only rank 0 reads every rank's ballot, so the work in all is linear in the size of the job.
class BootstrapAgreement {
public:
    using Reduce = std::function<utils::StringList(const std::vector<utils::StringList>& contributions)>;

    explicit BootstrapAgreement(Bootstrap& bootstrap) : bootstrap_(bootstrap) {}

    /// Runs `step` unless an earlier one has failed. An exception is kept for the next vote.
    void attempt(const std::function<void()>& step);
    void keep_error(std::exception_ptr error);

    /// Rank 0 prints it at the next vote, once for the job.
    void warn(const std::string& warning) { warnings_.push_back(warning); }
    void take_as_printed(const utils::StringList& warnings) { printed_.insert(warnings.begin(), warnings.end()); }

    /// Collective, and a fence. Throws the kept error of the lowest rank that has one. Otherwise returns what `reduce`,
    /// which runs on rank 0, makes of the ballots.
    utils::StringList agree(const utils::StringList& contribution = {}, const Reduce& reduce = nullptr);

private:
    std::string count(const std::string& key, const Reduce& reduce);
    void print_new(const utils::StringList& warnings);

    Bootstrap& bootstrap_;
    int votes_ = 0;
    std::exception_ptr error_;
    utils::StringList warnings_;
    std::set<std::string> printed_;
};

}  // namespace tenon::base
