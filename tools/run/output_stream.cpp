#include "tools/run/output_stream.hpp"

#include "tools/run/rank_output.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

namespace tenon::tools {
namespace {

constexpr std::size_t piece_size = 65536;

}  // namespace

OutputStream::OutputStream(Origin origin, utils::FileDescriptor source, std::string file_name)
    : origin_(origin), file_name_(std::move(file_name)), source_(std::move(source)), open_source_(source_.get()) {
    if (file_name_.empty()) return;
    file_ = utils::FileDescriptor(::open(file_name_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    struct stat status{};
    if (!file_ || ::fstat(file_.get(), &status) != 0) {
        const std::string why = utils::errno_text();
        throw UsageError("cannot write " + utils::quote(file_name_) + ": " + why);
    }
    is_recorded_ = S_ISREG(status.st_mode);
}

bool OutputStream::record() {
    const std::scoped_lock lock(mutex_);
    return is_recorded_ && add_to_backlog();
}

void OutputStream::end() {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t limit = backlog_ + most_unread_output;
    while (backlog_ < limit && add_to_backlog()) continue;
    close_source();
    // NFS reports a full disk when a descriptor is closed.
    if (const int spare = file_ ? ::dup(file_.get()) : -1; spare >= 0 && ::close(spare) != 0)
        note_error(utils::errno_text());
}

std::string OutputStream::take() {
    const std::scoped_lock lock(mutex_);
    if (const std::uint64_t in_file = backlog_ - unrecorded_.size(); in_file > 0) {
        std::string bytes(std::min<std::uint64_t>(in_file, piece_size), '\0');
        const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(taken_));
        if (count <= 0) note_error(count < 0 ? utils::errno_text() : "another process has cut it short");
        bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
        const std::uint64_t passed = bytes.empty() ? in_file : bytes.size();
        taken_ += passed;
        backlog_ -= passed;
        return bytes;
    }
    if (backlog_.exchange(0) > 0) return std::exchange(unrecorded_, {});
    return is_recorded_ ? "" : read_and_copy();
}

bool OutputStream::is_exhausted() const {
    const std::scoped_lock lock(mutex_);
    return !source_ && backlog_ == 0;
}

void OutputStream::abandon() {
    const std::scoped_lock lock(mutex_);
    if (!file_) close_source();
}

bool OutputStream::release() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_released_, true)) return false;
    if (let_go_) let_go_();
    return true;
}

std::string OutputStream::error() const {
    const std::scoped_lock lock(mutex_);
    return error_;
}

// A pseudo-terminal reports its end as an error.
std::string OutputStream::read_and_copy() {
    if (!source_) return "";
    std::array<char, piece_size> buffer;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(source_.get(), buffer.data(), buffer.size()));
    if (count == 0 || (count < 0 && errno != EAGAIN)) close_source();
    if (count <= 0) return "";
    std::string bytes(buffer.data(), static_cast<std::size_t>(count));
    if (file_ && error_.empty() && !utils::write_all(file_.get(), bytes)) note_error(utils::errno_text());
    return bytes;
}

bool OutputStream::add_to_backlog() {
    const std::string bytes = read_and_copy();
    if (!is_recorded_) unrecorded_ += bytes;
    backlog_ += bytes.size();
    return !bytes.empty();
}

void OutputStream::close_source() {
    open_source_ = -1;
    source_ = {};
}

void OutputStream::note_error(const std::string& why) {
    if (error_.empty()) error_ = utils::quote(file_name_) + ": " + why;
    is_recorded_ = false;
}

}  // namespace tenon::tools
