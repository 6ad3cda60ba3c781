#include "base/team/experiment_log.hpp"

#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fcntl.h>
#include <fmt/core.h>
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

std::string header_of(const std::string& run, const ExperimentTerms& terms, const ExperimentContext& context) {
    return fmt::format(R"({{"format":{},"kind":"blocks","run":"{}","time":{},"a":{},"b":{},"command":[{}],"ranks":{},)"
                       R"("site":{},"job":{},"settings":{},"selected":{{"a":{},"b":{}}}}})"
                       "\n",
                       trial_log_format, run, std::time(nullptr), json_of_side(terms.sides[0]),
                       json_of_side(terms.sides[1]), utils::json_string(program_invocation_name), context.ranks,
                       terms.is_the_sites, terms.job, json_of_side(context.beneath),
                       utils::json_string(context.selected[0]), utils::json_string(context.selected[1]));
}

/// If `path` is a folder, it becomes that of a new file there.
utils::FileDescriptor begin_log(std::filesystem::path& path, const std::string& run, const std::string& header,
                                bool is_the_sites) {
    std::error_code error;
    const bool is_own_file = std::filesystem::is_directory(path, error);
    if (is_own_file) path /= log_name_of(run);
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (is_own_file ? O_EXCL : 0);
    utils::FileDescriptor file(::open(path.c_str(), flags, 0666));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) throw std::runtime_error(utils::errno_text());
    if (is_the_sites && !S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
    if (is_the_sites && is_own_file) ::fchmod(file.get(), 0644);  // for the operator, whatever the umask is
    // An earlier job may have been killed in the middle of a line.
    if (!utils::write_all(file.get(), (status.st_size > 0 ? "\n" : "") + header))
        throw std::runtime_error(utils::errno_text());
    return file;
}

}  // namespace

BlockLog::BlockLog(const ExperimentTerms& terms, const ExperimentContext& context)
    : run_(fmt::format("{:016x}", utils::random_token())),
      path_(std::make_shared<std::filesystem::path>(terms.log)),
      writer_([path = path_, run = run_, header = header_of(run_, terms, context),
               is_the_sites = terms.is_the_sites] { return begin_log(*path, run, header, is_the_sites); },
              std::chrono::seconds(terms.is_the_sites ? 2 : 10)) {}

void BlockLog::add(std::uint64_t pair, std::size_t side, std::uint64_t calls, double seconds) {
    writer_.append(fmt::format(R"({{"run":"{}","pair":{},"side":"{}","status":"ok","value":{},"calls":{}}})"
                               "\n",
                               run_, pair, side_names.at(side), seconds / static_cast<double>(calls), calls));
}

}  // namespace tenon::base
