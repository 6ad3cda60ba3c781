#include "tools/run/input_feeder.hpp"

#include "utils/quiet_thread.hpp"

#include <poll.h>

namespace tenon::tools {
namespace {

constexpr std::size_t most_waiting_bytes = std::size_t{16} << 20;

}  // namespace

utils::FileDescriptor InputFeeder::add() {
    Pipe pipe;
    ::fcntl(pipe.writer.get(), F_SETFL, O_NONBLOCK);
    pipes_.push_back(std::move(pipe.writer));
    return std::move(pipe.reader);
}

void InputFeeder::start() {
    if (pipes_.empty()) return;
    const std::scoped_lock lock(mutex_);
    is_running_ = true;
    thread_ = utils::quiet_thread("tenon-input", [this] { run(); });
}

void InputFeeder::stop() {
    {
        const std::scoped_lock lock(mutex_);
        is_running_ = false;
    }
    changed_.notify_one();
    stop_.writer = {};
    if (thread_.joinable()) thread_.join();
}

bool InputFeeder::push(Push push) {
    const std::scoped_lock lock(mutex_);
    if (!is_running_ || waiting_bytes_ >= most_waiting_bytes) return false;
    waiting_bytes_ += push.bytes.size();
    queue_.push_back(std::move(push));
    changed_.notify_one();
    return true;
}

void InputFeeder::run() {
    for (;;) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return !is_running_ || !queue_.empty(); });
        if (queue_.empty()) return;
        const Push push = std::move(queue_.front());
        queue_.pop_front();
        waiting_bytes_ -= push.bytes.size();
        lock.unlock();

        bool was_taken = true;
        for (const int rank : push.ranks) {
            utils::FileDescriptor& pipe = pipes_.at(static_cast<std::size_t>(rank));
            was_taken &= write(pipe.get(), push.bytes);
            if (push.closes) pipe = {};
        }
        push.done(was_taken);
    }
}

bool InputFeeder::write(int pipe, std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(pipe, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(written));
            continue;
        }
        if (errno != EAGAIN) return false;
        std::array<pollfd, 2> watched = {{{stop_.reader.get(), POLLIN, 0}, {pipe, POLLOUT, 0}}};
        ::poll(watched.data(), watched.size(), -1);
        if (watched.front().revents != 0) return false;
    }
    return true;
}

}  // namespace tenon::tools
