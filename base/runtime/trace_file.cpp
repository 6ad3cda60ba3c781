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

constexpr std::size_t fragment_size = 65536;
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

// Appends one event, with the comma that precedes it. Event names are Tenon's own literals, so they need no escaping.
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

std::string metadata_event(const char* kind, int rank, int thread, const std::string& name) {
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
          std::move(world), WireTag::trace_id,
          [this](int /*from*/, const std::string& fragment) { on_packet(fragment); })),
      origin_(trace.now()) {
    if (rank() != 0) return;
    file_.open(path_);
    if (!file_) throw SettingError(fmt::format("{} cannot be written: {}", parameter.describe(), utils::errno_text()));
    file_ << "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          << metadata_event("process_name", 0, 0, "rank 0") << std::flush;
    // Write the closing brackets at once, so that the file is valid JSON even if this rank is killed. The events will
    // overwrite them.
    if (const std::streampos events = file_.tellp(); events > 0) (file_ << ending << std::flush).seekp(events);
}

template <class Use>
void TraceFile::for_each_fragment(Use use) {
    const Trace::Record record = trace_.take();
    if (record.dropped != 0) {
        utils::report(fmt::format("the trace lacks the last {} events of rank {}. Raise trace_event_limit.",
                                  record.dropped, rank()));
    }
    std::string text =
        rank() == 0 ? "" : ",\n" + metadata_event("process_name", rank(), 0, fmt::format("rank {}", rank()));
    std::set<int> threads;
    for (const Trace::Event& event : record.events) {
        if (threads.insert(event.thread).second) {
            std::string name = event.worker == 0 ? "thread" : fmt::format("worker {}", event.worker);
            if (event.thread >= Trace::first_track_of_fibers) name = "tasks that were suspended";
            text += ",\n" + metadata_event("thread_name", rank(), event.thread, name);
        }
        add_event(text, event, rank(), origin_);
        if (text.size() >= fragment_size) use(std::exchange(text, {}));
    }
    if (!text.empty()) use(text);
}

void TraceFile::write_all() {
    const int size = mailbox_.team_epoch->group.size();
    if (rank() != 0) {
        for_each_fragment(
            [this](const std::string& fragment) { mailbox_.outbox.send(0, std::as_bytes(std::span(fragment))); });
        mailbox_.outbox.send(0, {});
        return engine_.wait({Activity::shutdown}, [this] { return end_markers_ == 1; });
    }
    for_each_fragment([this](const std::string& fragment) { write(fragment); });
    engine_.wait({Activity::shutdown}, [&] { return end_markers_ == size - 1; });
    finish();
    for (int other = 1; other < size; ++other) mailbox_.outbox.send(other, {});
    engine_.wait({Activity::shutdown}, [this] { return !mailbox_.outbox.is_stalled(); });
}

void TraceFile::write_own() noexcept {
    if (rank() != 0 || is_finished_) return;
    try {
        for_each_fragment([this](const std::string& fragment) { write(fragment); });
        finish();
        if (mailbox_.team_epoch->group.size() > 1)
            utils::report("the job has failed, so the trace may have only rank 0");
    } catch (...) {
        report_lost("writing the trace", std::current_exception());
    }
}

void TraceFile::on_packet(const std::string& fragment) {
    if (fragment.empty()) ++end_markers_;
    write(fragment);
}

void TraceFile::write(const std::string& fragment) {
    const std::scoped_lock lock(mutex_);
    if (rank() == 0 && !is_finished_) file_ << fragment;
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
