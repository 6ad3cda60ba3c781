#include "base/team/log_writer.hpp"

#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace tenon::base {
namespace {

constexpr std::size_t most_unwritten = std::size_t{1} << 20;
constexpr const char* no_answer = "its file system does not answer";

}  // namespace

struct LogWriter::Shared {
    std::mutex mutex;  // guards all below; no other lock is taken under it
    std::condition_variable changed;
    std::string unwritten;
    std::string error;
    bool is_open = false;
    bool is_closing = false;
    bool has_ended = false;
};

LogWriter::LogWriter(std::function<utils::FileDescriptor()> open, std::chrono::seconds patience)
    : shared_(std::make_shared<Shared>()),
      patience_(patience),
      thread_(utils::quiet_thread("tenon-log", [shared = shared_, open = std::move(open)] { run(*shared, open); })) {
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait_for(lock, patience, [this] { return shared_->is_open || shared_->has_ended; });
    if (shared_->is_open) return;
    const std::string why = shared_->has_ended ? shared_->error : no_answer;
    lock.unlock();
    stop({});
    throw std::runtime_error(why);
}

LogWriter::~LogWriter() { stop(patience_); }

void LogWriter::stop(std::chrono::seconds patience) {
    std::unique_lock lock(shared_->mutex);
    shared_->is_closing = true;
    shared_->changed.notify_all();
    const bool has_ended = shared_->changed.wait_for(lock, patience, [this] { return shared_->has_ended; });
    lock.unlock();
    has_ended ? thread_.join() : thread_.detach();
}

void LogWriter::append(const std::string& text) {
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->has_ended) throw std::runtime_error(shared_->error);
    if (shared_->unwritten.size() > most_unwritten) throw std::runtime_error(no_answer);
    shared_->unwritten += text;
    shared_->changed.notify_all();
}

void LogWriter::run(Shared& shared, const std::function<utils::FileDescriptor()>& open) {
    std::string error;
    try {
        const utils::FileDescriptor file = open();
        for (std::string text;;) {
            if (!utils::write_all(file.get(), text)) throw std::runtime_error(utils::errno_text());
            std::unique_lock lock(shared.mutex);
            if (!std::exchange(shared.is_open, true)) shared.changed.notify_all();
            shared.changed.wait(lock, [&] { return !shared.unwritten.empty() || shared.is_closing; });
            if (shared.unwritten.empty()) break;
            text = std::exchange(shared.unwritten, {});
        }
    } catch (const std::exception& caught) {
        error = caught.what();
    }
    const std::scoped_lock lock(shared.mutex);
    shared.error = std::move(error);
    shared.has_ended = true;
    shared.changed.notify_all();
}

}  // namespace tenon::base
