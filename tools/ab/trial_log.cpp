#include "tools/ab/trial_log.hpp"

#include "base/config/job_facts.hpp"
#include "base/team/experiment_log.hpp"
#include "tools/json_text.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <nlohmann/json.hpp>

namespace tenon::tools {

Json as_json(const Trial& trial) {
    Json line = {{"run", trial.run},
                 {"pair", trial.pair},
                 {"side", base::side_names.at(trial.side)},
                 {"status", name_of(trial.status)},
                 {"value", trial.is_ok() ? Json(trial.value) : Json()},
                 {"seconds", trial.seconds}};
    if (!trial.detail.empty()) line["detail"] = trial.detail;
    if (!trial.notes.empty()) line["notes"] = trial.notes;
    if (!trial.selected.empty()) line["selected"] = trial.selected;
    for (const params::JobFacts& job : trial.jobs) line["jobs"].push_back(parse_json(base::json_of(job)));
    return line;
}

Json as_json(const base::Side& side) {
    Json object = Json::object();
    for (const auto& [key, value] : side) object[key] = value;
    return object;
}

TrialLog::TrialLog(std::filesystem::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    const std::string why = utils::errno_text();
    if (!file_)
        throw UsageError(
            fmt::format("cannot write the log {}: {}. Name another with --log", utils::quote(path_.native()), why));
    std::error_code error;
    if (std::filesystem::is_regular_file(path_, error) && ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK)
        throw UsageError(fmt::format("another `tenon ab` is writing {}", utils::quote(path_.native())));
}

bool TrialLog::is_empty() const { return ::lseek(file_.get(), 0, SEEK_END) <= 0; }

std::string TrialLog::begin_run(const Comparison& comparison) {
    std::string run = fmt::format("{:016x}", utils::random_token());
    const Json header = {{"format", base::trial_log_format},
                         {"kind", "trials"},
                         {"run", run},
                         {"time", std::time(nullptr)},
                         {"a", as_json(comparison.sides[0])},
                         {"b", as_json(comparison.sides[1])},
                         {"settings", as_json(comparison.baseline)},
                         {"directory", comparison.folder},
                         {"command", comparison.measurement.command},
                         {"metric", comparison.measurement.metric},
                         {"higher_is_better", comparison.measurement.higher_is_better}};
    append((is_empty() ? "" : "\n") + json_line(header));  // the last line may be cut off
    return run;
}

void TrialLog::add(const Trial& trial) { append(json_line(as_json(trial))); }

void TrialLog::append(const std::string& line) {
    if (utils::write_all(file_.get(), line + '\n') && (::fdatasync(file_.get()) == 0 || errno == EINVAL)) return;
    const std::string why = utils::errno_text();
    throw Error(fmt::format("cannot write the log {}: {}", utils::quote(path_.native()), why));
}

}  // namespace tenon::tools
