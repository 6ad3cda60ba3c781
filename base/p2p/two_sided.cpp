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
    template <class Describe>
    void add(Describe describe) {
        if (count_++ < most) shown_.push_back(describe());
    }

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::string text() const {
        return utils::join(shown_, ", ") + (count_ > most ? fmt::format(" and {} more", count_ - most) : "");
    }

private:
    static constexpr std::size_t most = 2;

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

const char* adjective_of(detail::ElementType::Kind kind) {
    constexpr std::array kinds = {"",         "floating-point ", "signed ",  "unsigned ",
                                  "complex ", "boolean ",        "float16 ", "bfloat16 "};
    return kind < kinds.size() ? kinds.at(kind) : "";
}

std::string describe(detail::ElementType element, std::size_t bytes) {
    const std::size_t count = bytes / element.size;
    return fmt::format("{} {}element{} of {} byte{}", count, adjective_of(element.kind), count == 1 ? "" : "s",
                       element.size, element.size == 1 ? "" : "s");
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
    recently_begun_.store(recently_begun_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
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
    sender_.for_each([&](const TagRequest& send) { is_awaited |= send.is_awaited(); });
    receiver_.for_each_posted([&](const TagRequest& receive) { is_awaited |= receive.is_awaited(); });
    return is_awaited || receiver_.is_fetching();
}

void TwoSided::fail(const std::exception_ptr& error) noexcept {
    sender_.fail(error);
    receiver_.close(error);
    rendezvous_.fail(error);
}

std::string TwoSided::describe_unmatched() {
    std::array<Sample, 3> samples;
    receiver_.for_each_posted([&](const TagRequest& receive) {
        samples[0].add([&] { return "a receive from " + describe(receive.arguments.envelope); });
    });
    sender_.for_each([&](const TagRequest& send) {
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
    const TagReceiver::Dropped dropped = receiver_.dropped();
    if (dropped.count == 0) return;
    std::string text = fmt::format("rank {} has ended without receiving {} message{}", rank, dropped.count,
                                   dropped.count == 1 ? "" : "s");
    for (const char* separator = ":"; const TagReceiver::Message& message : dropped.first) {
        text += fmt::format("{} {} from {}", std::exchange(separator, ";"), describe(message.element, message.bytes),
                            describe(message.envelope));
    }
    utils::report(dropped.count > dropped.first.size() ? text + "; and others" : text);
}

}  // namespace tenon::base
