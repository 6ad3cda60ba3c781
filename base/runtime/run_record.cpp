#include "base/runtime/run_record.hpp"

#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

namespace tenon::base {

void write_run_record(const RunRecord& record, const std::filesystem::path& folder) {
    using utils::json_string;
    std::vector<std::string> selected;
    for (const auto& [framework, names] : record.selection_log.components) {
        std::vector<std::string> quoted;
        std::ranges::transform(names, std::back_inserter(quoted), json_string);
        selected.push_back(fmt::format(R"("{}":[{}])", framework, utils::join(quoted, ",")));
    }
    std::vector<std::string> settings;
    settings.reserve(record.settings.size());
    for (const auto& [state, setting, shadowed_by] : record.settings) {
        settings.push_back(
            fmt::format(R"({{"name":{},"value":{},"source":"{}","origin":{},"state":"{}","shadowed_by":{}}})",
                        json_string(setting.name), json_string(setting.value), name_of(setting.origin.source),
                        json_string(setting.origin.where), state, json_string(shadowed_by)));
    }
    try {
        utils::replace_file(
            folder / fmt::format("receipt.{:016x}.json", utils::random_token()),
            fmt::format(R"({{"format":1,"ranks":{},"nodes":{},"seconds":{},"selected":{{{}}},"settings":[{}]}})"
                        "\n",
                        record.ranks, record.nodes, record.seconds, utils::join(selected, ","),
                        utils::join(settings, ",")));
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("the job leaves no receipt: {}.", error.what()));
    }
}

}  // namespace tenon::base
