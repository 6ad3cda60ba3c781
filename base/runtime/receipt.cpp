#include "base/runtime/receipt.hpp"

#include "base/runtime/explain.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

namespace tenon::base {

void leave_receipt(const Job& job, const std::filesystem::path& folder) {
    using utils::json_string;
    const Choices::Record choices = job.choices().record();
    std::vector<std::string> selected;
    for (const auto& [framework, names] : choices.components) {
        std::vector<std::string> quoted;
        std::ranges::transform(names, std::back_inserter(quoted), json_string);
        selected.push_back(fmt::format(R"("{}":[{}])", framework, utils::join(quoted, ",")));
    }
    std::vector<std::string> settings;
    for (const auto& [state, setting, shadowed_by] : fates_of_settings(job)) {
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
                        job.place().size, job.world()->shape().nodes, job.age().count(), utils::join(selected, ","),
                        utils::join(settings, ",")));
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("the job leaves no receipt: {}.", error.what()));
    }
}

}  // namespace tenon::base
