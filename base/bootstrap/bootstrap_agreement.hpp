// One round of agreement, through the bootstrap's key-value store. A vote holds the first error, the warnings and the
// merged contributions of a range of ranks. The ranges begin as single ranks, and each level joins four of them:
//
//     the first rank of each range          put(its vote)
//     all                                   fence
//     the first rank of each four ranges    get the other three votes, and merge them into its own
//
// At the last level, which has at most four ranges, every rank gets and merges their votes. So a round takes log4 P
// fences, and at each a rank puts at most one vote and gets at most four.
#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "utils/string_list.hpp"

#include <exception>
#include <functional>
#include <set>
#include <string>

namespace tenon::base {

/// Keeps the ranks in step during start-up, so that a failure on one rank becomes the same exception on all ranks, and
/// never a hang.
class BootstrapAgreement {
public:
    /// Merges the contribution of a range of ranks into that of the range just below, and must be associative. The
    /// higher range begins at `first_of_higher`.
    using Merge = std::function<void(utils::StringList& lower, const utils::StringList& higher, int first_of_higher)>;

    explicit BootstrapAgreement(Bootstrap& bootstrap) : bootstrap_(bootstrap) {}

    [[nodiscard]] const Bootstrap& bootstrap() const { return bootstrap_; }

    /// Runs `step`, unless an earlier step has failed. If `step` throws, the exception is kept for the next `agree`.
    void attempt(const std::function<void()>& step);
    void keep_error(std::exception_ptr error);

    /// Rank 0 prints the warning during the next `agree`, once for the whole job.
    void warn(const std::string& warning) { warnings_.push_back(warning); }
    void take_as_printed(const utils::StringList& warnings) { printed_.insert(warnings.begin(), warnings.end()); }

    /// Collective, and includes a fence. If any rank has kept an error, all ranks throw that of the lowest such rank.
    /// Otherwise they return the merged contributions.
    utils::StringList agree(const utils::StringList& contribution = {}, const Merge& merge = nullptr);

private:
    void print_new(const utils::StringList& warnings);

    Bootstrap& bootstrap_;
    int levels_ = 0;  // of all rounds so far, since each needs a new key
    std::exception_ptr error_;
    utils::StringList warnings_;
    std::set<std::string> printed_;
};

}  // namespace tenon::base
