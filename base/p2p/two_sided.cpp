#include "base/p2p/two_sided.hpp"

#include "utils/log.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <array>
#include <optional>
#include <vector>

namespace tenon::base {
namespace {

/// Describes the first few of many things, and counts the rest.
class Sample {
public:
    explicit Sample(std::size_t most) : most_(most) {}

    template <class Describe>
    void add(Describe describe) {
        if (count_++ < most_) shown_.push_back(describe());
    }

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::string text() const {
        return utils::join(shown_, ", ") + (count_ > most_ ? fmt::format(" and {} more", count_ - most_) : "");
    }

private:
    std::size_t most_;
    std::size_t count_ = 0;
    std::vector<std::string> shown_;
};

TagSender::Sizes sender_sizes(const params::Registry& parameters) {
    const params::Value& eager = parameters["send_eager_size"];
    const params::Value& single_copy = parameters["send_single_copy_size"];
    return {eager.is_set ? std::optional(eager.size()) : std::nullopt,
            single_copy.is_set ? single_copy.size() : SIZE_MAX, parameters["send_window"].size()};
}

}  // namespace

std::string describe(detail::ElementType element, std::size_t bytes) {
    constexpr std::array kinds = {"", "floating-point ", "signed ", "unsigned ", "complex ", "boolean "};
    const std::size_t count = bytes / element.size;
    return fmt::format("{} {}element{} of {} byte{}", count, element.kind < kinds.size() ? kinds.at(element.kind) : "",
                       count == 1 ? "" : "s", element.size, element.size == 1 ? "" : "s");
}

std::string describe(const Envelope& envelope) {
    return fmt::format("{} with {}{}", envelope.rank == any_rank ? "any rank" : fmt::format("rank {}", envelope.rank),
                       envelope.tag == any_tag ? "any tag" : fmt::format("tag {}", envelope.tag),
                       envelope.context == 0 ? "" : fmt::format(" on team #{}", envelope.context));
}

TwoSided::TwoSided(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, Engine& engine,
                   const params::Registry& parameters)
    : rendezvous_(rendezvous),
      engine_(engine),
      sender_(am_dispatcher, rendezvous, sender_sizes(parameters), engine.may_spin()),
      receiver_(am_dispatcher, rendezvous, engine, parameters["send_window"].size()) {}

// A tick is requested only if the ticker has stopped looking. A program that keeps starting requests and waiting for
// them therefore lets the ticker slow down, and is not interrupted by it every millisecond.
void TwoSided::note_future_begun() {
    ++futures_;
    if (!is_ticking_ && !is_ticking_.exchange(true)) engine_.request_tick();
}

bool TwoSided::needs_ticks() {
    is_ticking_ = false;
    if (futures_ == 0) return false;
    is_ticking_ = true;
    return true;
}

bool TwoSided::may_resume_program() {
    if (futures_ == 0) return false;
    bool is_awaited = false;
    sender_.for_each([&](const TagRequest& send, bool /*is_queued*/) { is_awaited |= send.is_awaited(); });
    receiver_.for_each_posted([&](const TagRequest& receive) { is_awaited |= receive.is_awaited(); });
    return is_awaited || receiver_.is_fetching();
}

void TwoSided::fail(const std::exception_ptr& error) noexcept {
    sender_.fail(error);
    receiver_.close(error);
    rendezvous_.fail(error);
}

std::string TwoSided::describe_unmatched() {
    std::array samples = {Sample(2), Sample(2), Sample(2)};
    receiver_.for_each_posted([&](const TagRequest& receive) {
        samples[0].add([&] { return "a receive from " + describe(receive.arguments.envelope); });
    });
    sender_.for_each([&](const TagRequest& send, bool /*is_queued*/) {
        samples[1].add([&] { return "a send to " + describe(send.arguments.envelope); });
    });
    receiver_.for_each_unexpected([&](const TagReceiver::Message& message) {
        samples[2].add([&] { return "a message from " + describe(message.envelope); });
    });
    std::vector<std::string> parts;
    for (const Sample& sample : samples) {
        if (sample.count() != 0) parts.push_back(sample.text());
    }
    return utils::join(parts, "; ");
}

void TwoSided::report_unreceived(int rank) {
    Sample arrived(4);
    receiver_.for_each_unexpected([&](const TagReceiver::Message& message) {
        arrived.add([&] { return describe(message.element, message.bytes) + " from " + describe(message.envelope); });
    });
    Sample queued(4);
    sender_.for_each([&](const TagRequest& send, bool is_queued) {
        const TagRequest::Arguments& message = send.arguments;
        if (is_queued)
            queued.add(
                [&] { return describe(message.element, message.buffer.size()) + " to " + describe(message.envelope); });
    });
    for (const auto& [sample, what] : {std::pair(&arrived, "received"), {&queued, "been able to send"}}) {
        if (sample->count() == 0) continue;
        utils::report(fmt::format("rank {} has not {} {} message{} at the end of the job: {}", rank, what,
                                  sample->count(), sample->count() == 1 ? "" : "s", sample->text()));
    }
}

}  // namespace tenon::base
