#include "base/runtime/record_folder.hpp"

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdio>
#include <future>

namespace tenon::base {
namespace {

// How long a job waits for a file system that does not answer. A user who has asked for the record needs it more.
constexpr std::chrono::seconds patience_for_site{1};
constexpr std::chrono::seconds patience_for_user{10};

// Returns why it has failed, or an empty string. A record is not worth the delay of an fsync.
std::string write_record_file(const std::filesystem::path& folder, const std::string& text, bool is_public) {
    const std::filesystem::path draft = folder / fmt::format(".tenon-{:016x}", utils::random_token());
    const std::filesystem::path target = folder / fmt::format("receipt.{:016x}.json", utils::random_token());
    const utils::FileDescriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file && is_public) ::fchmod(file.get(), 0644);
    if (file && utils::write_all(file.get(), text) && std::rename(draft.c_str(), target.c_str()) == 0) return {};
    const std::string why = utils::errno_text();
    if (file) ::unlink(draft.c_str());
    return fmt::format("cannot write {}: {}", utils::quote(target.native()), why);
}

}  // namespace

// A thread writes the file, so that the job can go on without it. That thread also blocks SIGXFSZ, so a limit on the
// size of files is only an error.
void leave_in_record_folder(const std::filesystem::path& folder, std::string text, params::Source source) {
    const bool is_the_sites = params::is_the_sites(source);
    std::string failure;
    try {
        std::packaged_task<std::string()> write(
            [=, text = std::move(text)] { return write_record_file(folder, text, is_the_sites); });
        std::future<std::string> written = write.get_future();
        std::thread writer = utils::quiet_thread("tenon-record", std::move(write));
        if (written.wait_for(is_the_sites ? patience_for_site : patience_for_user) == std::future_status::ready) {
            writer.join();
            failure = written.get();
        } else {
            writer.detach();
            failure = utils::quote(folder.native()) + " does not answer";
        }
    } catch (const std::exception& error) {
        failure = error.what();
    }
    if (!failure.empty() && !is_the_sites) utils::report(fmt::format("the job leaves no receipt: {}.", failure));
}

}  // namespace tenon::base
