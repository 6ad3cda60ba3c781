#include "tools/run/first_failure.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "tools/exit_status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace tenon::tools {
namespace {

int most_starts_in(const JobState::Job& job) {
    return std::ranges::max(job.ranks, {}, &JobState::Rank::started).started;
}

/// Returns the exit status that this rank gives the job, and the text that follows "rank N" in the message.
std::pair<int, std::string> judge(const JobState::Rank& rank, bool is_alone, int most_starts) {
    if (rank.abort)
        return {(rank.abort->status & 0xff) == 0 ? failure : rank.abort->status & 0xff,
                "aborted the job: " + rank.abort->message};
    if (!rank.ending) return {};
    const int number = rank.ending->number;
    if (rank.ending->by_signal)
        return {128 + number, fmt::format("was killed by signal {} ({})", number, ::strsignal(number))};
    if (number != 0) return {number, fmt::format("exited with status {}", number)};
    if (!is_alone && rank.finished < rank.started) return {failure, "exited without shutting Tenon down"};
    if (rank.started < most_starts) return {failure, "exited without starting Tenon, which the others wait for"};
    return {};
}

}  // namespace

// An abort with no message is a program's way to end the job on purpose. Among failures, the rank that others blame
// comes first. Next comes a rank that has ended without shutting Tenon down, since a rank that did shut it down may
// have been reacting to another's failure.
std::optional<FirstFailure> find_failure(const JobState::Job& job, const std::function<bool(int)>& is_expected) {
    for (int rank = 0; const JobState::Rank& record : job.ranks) {
        if (record.abort && record.abort->message.empty())
            return FirstFailure{rank, record.abort->status & 0xff, "", true};
        ++rank;
    }
    const int most_starts = most_starts_in(job);
    std::optional<FirstFailure> first;
    int highest_weight = -1;
    for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
        const JobState::Rank& record = job.ranks[static_cast<std::size_t>(rank)];
        const auto [status, words] = judge(record, job.ranks.size() == 1, most_starts);
        const bool is_sudden = record.abort || record.finished == 0 || record.finished < record.started;
        const int weight = job.blamed == rank ? 2 : static_cast<int>(is_sudden);
        if (status == success || weight <= highest_weight) continue;
        highest_weight = weight;
        const bool is_quiet = !record.abort && record.ending->by_signal && is_expected(record.ending->number);
        first = {rank, status, is_quiet ? "" : fmt::format("rank {} {}", rank, words)};
    }
    const bool has_any_ended =
        std::ranges::any_of(job.ranks, [](const JobState::Rank& rank) { return rank.ending.has_value(); });
    if (!first && job.blamed == base::stalled_job && has_any_ended)
        first = {-1, failure, "the job has reached its stall_timeout"};
    return first;
}

std::vector<int> late_ranks_of(const JobState::Job& job) {
    const int most_starts = most_starts_in(job);
    std::vector<int> ranks;
    for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
        if (job.ranks[static_cast<std::size_t>(rank)].started < most_starts) ranks.push_back(rank);
    }
    return ranks;
}

}  // namespace tenon::tools
