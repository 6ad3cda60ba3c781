#pragma once

#include "base/team/experiment_side.hpp"
#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <set>

namespace tenon::tools {

/// What the jobs of one trial have left in a folder.
class RunRecords {
public:
    RunRecords() = default;
    explicit RunRecords(const std::filesystem::path& folder);

    [[nodiscard]] bool empty() const { return receipts_.empty(); }
    [[nodiscard]] std::set<std::string> selected(const std::string& framework) const;
    [[nodiscard]] int most(const char* ranks_or_nodes) const;

    /// "barrier tree; coll direct,ring; ..."
    [[nodiscard]] std::string describe_selected() const;

    /// A sentence for each of the side's settings that has had no effect in any job.
    [[nodiscard]] std::vector<std::string> complaints_about(const base::Side& side) const;

private:
    [[nodiscard]] std::string why_no_effect(const Json& receipt, const std::string& name,
                                            const std::string& value) const;

    std::vector<Json> receipts_;
};

}  // namespace tenon::tools
