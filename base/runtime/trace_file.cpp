#include "base/runtime/trace_file.hpp"

#include "base/progress/lost_errors.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>
#include <iterator>
#include <set>

namespace tenon::base {
namespace {

constexpr std::size_t piece_size = 65536;
constexpr std::string_view ending = "\n]}\n";

std::string microseconds(std::int64_t nanoseconds) {
    return fmt::format("{:.3f}", static_cast<double>(nanoseconds) / 1000);
}

std::string arguments_of(const Trace::Chunk& chunk) {
    std::vector<std::string> names;
    std::ranges::transform(chunk.names, std::back_inserter(names), utils::json_string);
    return fmt::format(R"(,"tensors":[{}],"bytes":{},"compressed":{})", utils::join(names, ","), chunk.bytes,
                       chunk.is_compressed);
}

// Each of these begins with its comma. Names are Tenon's own literals, which need no escapes.
void add_event(std::string& text, const Trace::Event& event, int rank, std::int64_t origin) {
    constexpr std::array categories = {"task", "wait", "collective", "collective"};
    const auto open = [&](char phase, std::int64_t time) {
        text += fmt::format(",\n{{\"name\":\"{}\",\"cat\":\"{}\",\"ph\":\"{}\",\"pid\":{},\"tid\":{},\"ts\":{}",
                            event.name, categories.at(static_cast<std::size_t>(event.category)), phase, rank,
                            event.thread, microseconds(time - origin));
    };
    if (event.category == Trace::Category::overlapped) {
        const std::string id = fmt::format(R"(,"id":"{}.{}.{}")", rank, event.team, event.number);
        open('b', event.begin);
        text += id + '}';
        open('e', event.end);
        text += id;
    } else {
        open('X', event.begin);
        text += ",\"dur\":" + microseconds(event.end - event.begin);
    }
    if (event.number != 0) {
        text += fmt::format(R"(,"args":{{"team":{},"call":{}{}}})", event.team, event.number,
                            event.chunk ? arguments_of(*event.chunk) : "");
    }
    text += '}';
}

std::string wire_tag(const char* kind, int rank, int thread, const std::string& name) {
    return fmt::format(R"({{"name":"{}","ph":"M","pid":{},"tid":{},"args":{{"name":"{}"}}}})", kind, rank, thread,
                       name);
}

}  // namespace

TraceFile::TraceFile(const params::Parameter& parameter, std::filesystem::path path, Trace& trace,
                     MailboxTable& mailbox_table, Engine& engine, Group world)
    : path_(std::move(path)),
      trace_(trace),
      engine_(engine),
      mailbox_(mailbox_table.add_own<std::string>(
          std::move(world), WireTag::trace_id, [this](int /*from*/, const std::string& piece) { on_packet(piece); })),
      origin_(trace.now()) {
    if (rank() != 0) return;
    file_.open(path_);
    if (!file_) throw SettingError(fmt::format("{} cannot be written: {}", parameter.describe(), utils::errno_text()));
    file_ << "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          << wire_tag("process_name", 0, 0, "rank 0") << std::flush;
    // So that the file opens even if this rank is killed. The events are written over that end.
    if (const std::streampos events = file_.tellp(); events > 0) (file_ << ending << std::flush).seekp(events);
}

template <class Use>
void TraceFile::for_each_piece(Use use) {
    const Trace::Record record = trace_.take();
    if (record.dropped != 0) {
        utils::report(fmt::format("the trace lacks the last {} events of rank {}. Raise trace_event_limit.",
                                  record.dropped, rank()));
    }
    std::string text = rank() == 0 ? "" : ",\n" + wire_tag("process_name", rank(), 0, fmt::format("rank {}", rank()));
    std::set<int> threads;
    for (const Trace::Event& event : record.events) {
        if (threads.insert(event.thread).second) {
            text += ",\n" + wire_tag("thread_name", rank(), event.thread,
                                     event.worker == 0 ? "thread" : fmt::format("worker {}", event.worker));
        }
        add_event(text, event, rank(), origin_);
        if (text.size() >= piece_size) use(std::exchange(text, {}));
    }
    if (!text.empty()) use(text);
}

// An empty message ends a rank's part, and from rank 0 it lets a rank go.
void TraceFile::write_all() {
    const int size = mailbox_.team_epoch->group.size();
    if (rank() != 0) {
        for_each_piece([this](const std::string& piece) { mailbox_.outbox.send(0, std::as_bytes(std::span(piece))); });
        mailbox_.outbox.send(0, {});
        return engine_.wait({Activity::shutdown}, [this] { return ends_heard_ == 1; });
    }
    for_each_piece([this](const std::string& piece) { write(piece); });
    engine_.wait({Activity::shutdown}, [&] { return ends_heard_ == size - 1; });
    finish();
    for (int other = 1; other < size; ++other) mailbox_.outbox.send(other, {});
    engine_.wait({Activity::shutdown}, [this] { return !mailbox_.outbox.is_stalled(); });
}

void TraceFile::write_own() noexcept {
    if (rank() != 0 || is_finished_) return;
    try {
        for_each_piece([this](const std::string& piece) { write(piece); });
        finish();
        if (mailbox_.team_epoch->group.size() > 1)
            utils::report("the job has failed, so the trace may have only rank 0");
    } catch (...) {
        report_lost("writing the trace", std::current_exception());
    }
}

void TraceFile::on_packet(const std::string& piece) {
    if (piece.empty()) ++ends_heard_;
    write(piece);
}

void TraceFile::write(const std::string& piece) {
    const std::scoped_lock lock(mutex_);
    if (rank() == 0 && !is_finished_) file_ << piece;
}

void TraceFile::finish() {
    const std::scoped_lock lock(mutex_);
    is_finished_ = true;
    file_ << ending;
    file_.close();
    if (!file_)
        utils::report(
            fmt::format("the trace in {} is incomplete: {}", utils::quote(path_.string()), utils::errno_text()));
}

}  // namespace tenon::base
