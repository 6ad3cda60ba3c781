#include "base/team/experiment_log.hpp"

#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <ctime>
#include <string>
#include <vector>

namespace tenon::base {

BlockLog::BlockLog(const params::Parameter& parameter, const std::filesystem::path& launch_folder, const Sides& sides,
                   int ranks)
    : run_(fmt::format("{:016x}", utils::random_token())),
      path_(parameter.value.text.empty() ? std::filesystem::path() : launch_folder / parameter.value.text) {
    if (std::error_code error; std::filesystem::is_directory(path_, error))
        path_ /= "tenon-experiment-" + run_ + ".jsonl";
    path_ = path_.lexically_normal();
    file_ = utils::FileDescriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!file_) {
        const std::string why = utils::errno_text();
        throw SettingError(
            fmt::format("{}: cannot write {}: {}", parameter.describe(), utils::quote(path_.native()), why));
    }
    std::array<std::vector<std::string>, 2> members;
    for (std::size_t index = 0; index < sides.size(); ++index) {
        for (const auto& [name, value] : sides.at(index))
            members.at(index).push_back(utils::json_string(name) + ':' + utils::json_string(value));
    }
    // An earlier job may have been killed in the middle of a line.
    append(fmt::format(
        R"({}{{"format":{},"kind":"blocks","run":"{}","time":{},"a":{{{}}},"b":{{{}}},"command":[{}],"ranks":{}}})",
        ::lseek(file_.get(), 0, SEEK_END) > 0 ? "\n" : "", trial_log_format, run_, std::time(nullptr),
        utils::join(members[0], ","), utils::join(members[1], ","), utils::json_string(program_invocation_name),
        ranks));
}

void BlockLog::append(const std::string& line) {
    if (!file_ || utils::write_all(file_.get(), line + '\n')) return;
    const std::string why = utils::errno_text();
    utils::report(fmt::format("cannot write {}: {}. The job goes on, and logs no more blocks.",
                              utils::quote(path_.native()), why));
    file_ = {};
}

void BlockLog::add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds) {
    append(fmt::format(R"({{"run":"{}","pair":{},"side":"{}","status":"ok","value":{},"calls":{}}})", run_, pair,
                       side_names.at(side), seconds / static_cast<double>(calls), calls));
}

}  // namespace tenon::base
