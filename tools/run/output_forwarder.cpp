#include "tools/run/output_forwarder.hpp"

#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/text.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

namespace tenon::tools {
namespace {

// Beyond it, a line is passed on in pieces, so that output with no line ends cannot fill memory.
constexpr std::size_t longest_line = std::size_t{1} << 20;

// On a terminal, an unfinished line that this much silence follows is shown, since it may be a prompt.
constexpr int prompt_delay_ms = 100;

}  // namespace

utils::FileDescriptor OutputForwarder::add(Origin origin, const std::string& copy) {
    utils::FileDescriptor file(copy.empty() ? -1
                                            : ::open(copy.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!copy.empty() && !file) {
        const std::string why = utils::errno_text();
        throw UsageError("cannot write " + utils::quote(copy) + ": " + why);
    }
    Pipe pipe;
    streams_.push_back({origin, std::move(pipe.reader), std::move(file), copy});
    return std::move(pipe.writer);
}

void OutputForwarder::start() {
    thread_ = utils::quiet_thread("tenon-output", [this] { run(); });
}

std::string OutputForwarder::finish() {
    stop_.writer = {};
    if (thread_.joinable()) thread_.join();
    return error_;
}

void OutputForwarder::run() {
    const bool is_terminal = ::isatty(target_) != 0;
    std::vector<pollfd> watched(streams_.size() + 1, {stop_.reader.get(), POLLIN, 0});
    while (watched.back().revents == 0) {
        for (std::size_t i = 0; i < streams_.size(); ++i) watched[i] = {streams_[i].source.get(), POLLIN, 0};
        const bool may_hold_prompt =
            is_terminal && !std::ranges::all_of(streams_, &std::string::empty, &Stream::unfinished_line);
        if (::poll(watched.data(), watched.size(), may_hold_prompt ? prompt_delay_ms : -1) == 0) {
            for (Stream& stream : streams_) pass_on(stream.origin, std::exchange(stream.unfinished_line, {}));
        }
        for (std::size_t i = 0; i < streams_.size(); ++i) {
            if (watched[i].revents != 0 && streams_[i].source) forward_some(streams_[i]);
        }
    }
    // A rank's child may live on and hold its pipe open, so take what is there, and do not wait for the end.
    for (Stream& stream : streams_) {
        int left = 0;
        if (stream.source) ::ioctl(stream.source.get(), FIONREAD, &left);
        while (left > 0 && stream.source) left -= static_cast<int>(forward_some(stream));
        pass_on(stream.origin, stream.unfinished_line);
    }
}

std::size_t OutputForwarder::forward_some(Stream& stream) {
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(stream.source.get(), buffer.data(), buffer.size());
    std::string& pending = stream.unfinished_line;
    if (count <= 0) {
        stream.source = {};
        pass_on(stream.origin, std::exchange(pending, {}));
        return 0;
    }
    const std::string_view fresh(buffer.data(), static_cast<std::size_t>(count));
    if (stream.copy && !utils::write_all(stream.copy.get(), fresh)) {
        const std::string why = utils::errno_text();
        if (error_.empty()) error_ = utils::quote(stream.copy_name) + ": " + why;
        stream.copy = {};
    }
    const std::size_t last_end = fresh.rfind('\n');
    pending += fresh;
    if (last_end != std::string_view::npos || pending.size() > longest_line) {
        const std::size_t kept = last_end == std::string_view::npos ? 0 : fresh.size() - last_end - 1;
        pass_on(stream.origin, std::string_view(pending).substr(0, pending.size() - kept));
        pending.erase(0, pending.size() - kept);
    }
    return fresh.size();
}

void OutputForwarder::pass_on(Origin origin, std::string_view text) {
    if (text.empty()) return;
    tap_(origin, text);
    const bool continues = open_line_ == origin || (open_line_ && style_.is_plain() && open_line_->rank == origin.rank);
    if (open_line_ && !continues) write("\n");
    if (style_.is_plain()) {
        write(text);
    } else {
        write(style_.dress(text, origin, continues, std::chrono::system_clock::now()));
    }
    open_line_ = style_.xml || text.ends_with('\n') ? std::nullopt : std::optional(origin);
}

void OutputForwarder::write(std::string_view text) {
    if (utils::write_all(target_, text)) return;
    if (errno != EPIPE && error_.empty()) error_ = utils::errno_text();
    has_lost_reader_ = true;
    // The ranks then get SIGPIPE, as they would in a pipeline of their own.
    for (Stream& stream : streams_) stream.source = {};
}

}  // namespace tenon::tools
