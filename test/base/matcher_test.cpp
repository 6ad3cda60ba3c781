#include "base/p2p/matcher.hpp"

#include "test/support/matching_model.hpp"
#include "test/support/property.hpp"

namespace tenon::base {
namespace {

RC_GTEST_PROP(Matcher, MatchesAsTwoListsWould, ()) {
    using Entry = test::MatchingModel::Entry;
    const auto id_of = [](const std::optional<Entry>& entry) { return entry ? entry->id : 0; };
    test::MatchingModel model;
    Matcher<int, int> matcher;
    for (int id = 1; id <= 80; ++id) {
        const bool is_receive = *rc::gen::element(false, true);
        const int rank = *rc::gen::element(0, 1, 2, is_receive ? any_rank : 0);
        const int tag = *rc::gen::element(0, 1, 2, is_receive ? any_tag : 0);
        const Entry entry{*rc::gen::element(0, 1), rank, tag, id};
        const Envelope envelope{static_cast<std::uint64_t>(entry.team), rank, tag};
        if (!model.receives.empty() && *rc::gen::inRange(0, 8) == 0) {
            const Entry withdrawn = *rc::gen::elementOf(model.receives);
            const Envelope its{static_cast<std::uint64_t>(withdrawn.team), withdrawn.rank, withdrawn.tag};
            RC_ASSERT(matcher.withdraw(its, withdrawn.id));
            RC_ASSERT(!matcher.withdraw(its, withdrawn.id));
            std::erase_if(model.receives, [&](const Entry& one) { return one.id == withdrawn.id; });
        } else if (is_receive) {
            const auto* const seen = matcher.peek(envelope);
            RC_ASSERT((seen == nullptr ? 0 : seen->message) == id_of(model.probe(entry)));
            const auto taken = matcher.take_message(envelope);
            RC_ASSERT((taken ? taken->message : 0) == id_of(model.post(entry)));
            if (!taken) matcher.post(envelope, id);
        } else {
            const int receive = matcher.take_receive(envelope);
            RC_ASSERT(receive == id_of(model.arrive(entry)));
            if (receive == 0) matcher.keep(envelope, id);
        }
    }
    RC_ASSERT(std::ranges::equal(matcher.posted(), model.receives,
                                 [](const auto& one, const Entry& other) { return one.receive == other.id; }));
    RC_ASSERT(std::ranges::equal(matcher.unexpected(), model.messages,
                                 [](const auto& one, const Entry& other) { return one.message == other.id; }));
}

}  // namespace
}  // namespace tenon::base
