#pragma once

#include "tools/check/cases/case.hpp"
#include "tools/check/command/check.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <cstdint>

namespace tenon::check {

enum class Outcome : std::uint8_t { passed, failed, skipped, not_run };

/// The report of `tenon check`. It prints each result as it comes, or all of them as JSON at the end.
class Report {
public:
    /// `is_shown` is true on only one rank of a job. The other ranks print nothing.
    Report(const tools::CheckOptions& options, Cases cases, bool is_shown);

    void describe_module(const tools::Json& facts);

    /// Whether the module's facts say that it runs only under `tenon mpi`, where no case can.
    [[nodiscard]] bool needs_mpi() const;

    /// `ranks` is 0 for a case that needs no job.
    void add(const std::string& name, int ranks, Outcome outcome, const std::string& detail,
             const std::vector<std::string>& output = {});

    [[nodiscard]] int count(Outcome outcome) const { return counts_.at(static_cast<std::size_t>(outcome)); }

    /// Prints the summary, and returns the command's exit status.
    int conclude();

private:
    [[nodiscard]] std::string clause_of(const std::string& name) const;
    [[nodiscard]] std::vector<std::string> passed_cases_of(const std::string& entry) const;
    [[nodiscard]] std::string why_unchecked() const;
    void list_optional_entries();
    void print(const std::string& text) const;

    const tools::CheckOptions& options_;
    Cases cases_;
    bool is_shown_;
    tools::Json json_;
    std::array<int, 4> counts_{};
};

}  // namespace tenon::check
