// One round of agreement, through the bootstrap's key-value store:
//
//     every rank    put(its error, warnings and contribution)
//     all           fence
//     rank 0        get every rank's entry, print the new warnings, put(the first error, or the reduced result)
//     all           fence
//     every rank    get rank 0's entry, then throw the error or return the result
//
// Only rank 0 reads every rank's entry, so the total work is linear in the size of the job.
#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "utils/string_list.hpp"

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace tenon::base {

/// Keeps the ranks in step during start-up, so that a failure on one rank becomes the same exception on all ranks, and
/// never a hang.
class BootstrapAgreement {
public:
    using Reduce = std::function<utils::StringList(const std::vector<utils::StringList>& contributions)>;

    explicit BootstrapAgreement(Bootstrap& bootstrap) : bootstrap_(bootstrap) {}

    /// Runs `step`, unless an earlier step has failed. If `step` throws, the exception is kept for the next `agree`.
    void attempt(const std::function<void()>& step);
    void keep_error(std::exception_ptr error);

    /// Rank 0 prints the warning during the next `agree`, once for the whole job.
    void warn(const std::string& warning) { warnings_.push_back(warning); }
    void take_as_printed(const utils::StringList& warnings) { printed_.insert(warnings.begin(), warnings.end()); }

    /// Collective, and includes a fence. If any rank has kept an error, all ranks throw that of the lowest such rank.
    /// Otherwise rank 0 applies `reduce` to all contributions, and all ranks return the result.
    utils::StringList agree(const utils::StringList& contribution = {}, const Reduce& reduce = nullptr);

private:
    std::string reduce_at_root(const std::string& key, const Reduce& reduce);
    void print_new(const utils::StringList& warnings);

    Bootstrap& bootstrap_;
    int rounds_ = 0;
    std::exception_ptr error_;
    utils::StringList warnings_;
    std::set<std::string> printed_;
};

}  // namespace tenon::base
