#include "tools/usage/record_files.hpp"

#include "utils/file_descriptor.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <future>
#include <set>
#include <thread>

namespace tenon::tools {
namespace {

constexpr off_t largest_record = off_t{512} << 10;
constexpr std::size_t files_per_batch = 64;

// The file's owner may swap it for a link or a FIFO, or make it grow, between any two of these steps.
std::variant<JobRecord, Skip> read_record(const std::filesystem::path& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return Skip::unreadable;
    if (!S_ISREG(status.st_mode)) return Skip::special;
    const utils::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file || ::fstat(file.get(), &status) != 0) return Skip::unreadable;
    if (!S_ISREG(status.st_mode)) return Skip::special;
    if (status.st_size > largest_record) return Skip::huge;

    std::string text(static_cast<std::size_t>(status.st_size), '\0');
    for (std::size_t done = 0; done < text.size();) {
        const ssize_t count = ::read(file.get(), &text[done], text.size() - done);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return Skip::unreadable;
        done += static_cast<std::size_t>(count);
    }
    return parse_job_record(text);
}

/// Reads batches of files on several threads, since parsing takes most of the time, and a shared file system's latency
/// the rest. The visitor gets them in order, on the calling thread.
class ParallelReader {
public:
    explicit ParallelReader(const RecordVisitor& visit) : visit_(visit) {}

    void add(const std::filesystem::path& file) {
        next_.emplace_back(file, Skip::unreadable);
        if (next_.size() == files_per_batch) start_batch();
        if (running_.size() > most_threads_) visit_oldest();
    }

    void finish() {
        for (start_batch(); !running_.empty();) visit_oldest();
    }

private:
    using Batch = std::vector<std::pair<std::filesystem::path, std::variant<JobRecord, Skip>>>;

    void start_batch() {
        const auto read_all = [](Batch batch) {
            for (auto& [file, content] : batch) content = read_record(file);
            return batch;
        };
        running_.push_back(std::async(std::launch::async, read_all, std::exchange(next_, {})));
    }

    void visit_oldest() {
        for (const auto& [file, content] : running_.front().get()) visit_(file, content);
        running_.pop_front();
    }

    const RecordVisitor& visit_;
    const std::size_t most_threads_ = std::clamp(std::thread::hardware_concurrency(), 2U, 8U);
    Batch next_;
    std::deque<std::future<Batch>> running_;
};

void read_folder(const std::filesystem::path& folder, const RecordVisitor& visit) {
    ParallelReader reader(visit);
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
        if (!entry->path().filename().native().starts_with('.')) reader.add(entry->path());
    }
    reader.finish();
    if (!error) return;
    throw Error(fmt::format("cannot list {}: {}{}", utils::quote(folder.native()), error.message(),
                            error == std::errc::permission_denied ? ". Run this as the folder's owner" : ""));
}

}  // namespace

void read_records(const std::vector<std::string>& paths, const RecordVisitor& visit) {
    std::set<std::filesystem::path> distinct;
    std::error_code error;
    for (const std::string& path : paths) {
        distinct.insert(std::filesystem::canonical(path, error));
        if (error) throw UsageError(fmt::format("cannot read {}: {}", utils::quote(path), error.message()));
    }
    for (const std::filesystem::path& path : distinct) {
        if (std::filesystem::is_directory(path, error)) {
            read_folder(path, visit);
        } else if (!distinct.contains(path.parent_path())) {
            visit(path, read_record(path));
        }
    }
}

}  // namespace tenon::tools
