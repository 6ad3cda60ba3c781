#include "base/team/experiment_log.hpp"

#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <ctime>
#include <stdexcept>
#include <vector>

namespace tenon::base {
namespace {

std::string json_of_side(const Side& side) {
    std::vector<std::string> members;
    for (const auto& [key, value] : side) members.push_back(utils::json_string(key) + ':' + utils::json_string(value));
    return '{' + utils::join(members, ",") + '}';
}

}  // namespace

BlockLog::BlockLog(const ExperimentTerms& terms, const ExperimentContext& context)
    : run_(fmt::format("{:016x}", utils::random_token())), path_(terms.log) {
    std::error_code error;
    const bool is_own_file = std::filesystem::is_directory(path_, error);
    if (is_own_file) path_ /= log_name_of(run_);
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (is_own_file ? O_EXCL : 0);
    file_ = utils::FileDescriptor(::open(path_.c_str(), flags, 0666));
    struct stat status{};
    if (!file_ || ::fstat(file_.get(), &status) != 0) fail(utils::errno_text());
    if (terms.is_the_sites && !S_ISREG(status.st_mode)) fail("it is not a regular file");
    if (terms.is_the_sites && is_own_file) ::fchmod(file_.get(), 0644);  // for the operator, whatever the umask is

    // An earlier job may have been killed in the middle of a line.
    append(fmt::format(
        R"({}{{"format":{},"kind":"blocks","run":"{}","time":{},"a":{},"b":{},"command":[{}],"ranks":{},)"
        R"("site":{},"job":{},"settings":{},"selected":{{"a":{},"b":{}}}}})",
        status.st_size > 0 ? "\n" : "", trial_log_format, run_, std::time(nullptr), json_of_side(terms.sides[0]),
        json_of_side(terms.sides[1]), utils::json_string(program_invocation_name), context.ranks, terms.is_the_sites,
        terms.job, json_of_side(context.beneath), utils::json_string(context.selected[0]),
        utils::json_string(context.selected[1])));
}

void BlockLog::fail(const std::string& why) const {
    throw std::runtime_error(fmt::format("cannot write {}: {}", utils::quote(path_.native()), why));
}

void BlockLog::append(const std::string& line) {
    struct stat status{};
    if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && ::fstat(file_.get(), &status) == 0 &&
                        static_cast<rlim_t>(status.st_size) + line.size() >= limit.rlim_cur)
        fail("it would exceed the limit on the size of files (ulimit -f)");
    if (!utils::write_all(file_.get(), line + '\n')) fail(utils::errno_text());
}

void BlockLog::add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds) {
    append(fmt::format(R"({{"run":"{}","pair":{},"side":"{}","status":"ok","value":{},"calls":{}}})", run_, pair,
                       side_names.at(side), seconds / static_cast<double>(calls), calls));
}

}  // namespace tenon::base
