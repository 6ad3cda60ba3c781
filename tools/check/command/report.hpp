#pragma once

#include "tools/check/cases/case.hpp"
#include "tools/check/command/check.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <cstdint>

namespace tenon::check {

enum class Outcome : std::uint8_t { passed, failed, skipped, not_run };

/// What has come of one case.
struct Result {
    std::string name;
    int ranks;  ///< 0 for a case that needs no job
    Outcome outcome;
    std::string detail = {};
    std::string setting = {};  ///< "NAME = VALUE", if a parameter was varied
    std::string repeat = {};   ///< the command that repeats a failure
    std::vector<std::string> output = {};
};

/// The report of `tenon check`. It prints each result as it comes, or all of them as JSON at the end.
class Report {
public:
    /// `is_shown` is true on only one rank of a job. The other ranks print nothing.
    Report(const tools::CheckOptions& options, Cases cases, bool is_shown);

    void describe_module(const tools::Json& facts);

    /// Whether the module's facts say that it runs only under `tenon mpi`, where no case can.
    [[nodiscard]] bool needs_mpi() const;

    void add(const Result& result);
    void add_not_covered(const std::string& what);

    [[nodiscard]] int count(Outcome outcome) const { return counts_.at(static_cast<std::size_t>(outcome)); }

    /// Prints the summary, and returns the command's exit status.
    int conclude();

private:
    [[nodiscard]] std::string clause_of(const std::string& name) const;
    [[nodiscard]] std::vector<std::string> passed_cases_of(const std::string& entry) const;
    [[nodiscard]] std::string why_unchecked() const;
    void list_optional_entries();
    void list_not_covered();
    void print(const std::string& text) const;

    const tools::CheckOptions& options_;
    Cases cases_;
    bool is_shown_;
    tools::Json json_;
    std::array<int, 4> counts_{};
};

}  // namespace tenon::check
