#pragma once

#include "base/config/side.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <set>

namespace tenon::tools {

/// The run records that the jobs of one trial have written to a folder. A run record (a "receipt" in messages) is a
/// JSON file that says which components a job selected, and what became of each setting.
class RunRecords {
public:
    RunRecords() = default;
    explicit RunRecords(const std::filesystem::path& folder);

    [[nodiscard]] bool empty() const { return records_.empty(); }
    [[nodiscard]] std::set<std::string> selected(const std::string& framework) const;
    /// The largest value of the key "ranks" or "nodes" in any record.
    [[nodiscard]] int most(const char* ranks_or_nodes) const;

    /// The distinct jobs, as far as their records describe them.
    [[nodiscard]] std::vector<params::JobFacts> jobs() const;

    /// Lists the selected components, as in "barrier tree; coll direct,ring".
    [[nodiscard]] std::string describe_selected() const;

    /// Returns one message for each setting of `side` that had no effect in any of the jobs.
    [[nodiscard]] std::vector<std::string> ineffective_settings(const base::Side& side) const;

private:
    [[nodiscard]] std::string why_no_effect(const Json& record, const std::string& name,
                                            const std::string& value) const;

    std::vector<Json> records_;
};

}  // namespace tenon::tools
