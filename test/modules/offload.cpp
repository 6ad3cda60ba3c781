// A barrier that sends no signals itself. It is offloaded to the hardware groups of the test transport `card`.
#include "test/modules/card.h"

#include <tenon/mca/barrier.hpp>

namespace {

using tenon::mca::Host;

class Barrier {
public:
    static tenon::mca::Offer query(Host host, const tenon_team_shape& /*shape*/) {
        if (!TENON_HAS_ENTRY(&card_of(host), arrivals)) throw tenon::mca::Declined("the card is too old");
        return {.priority = 1000};
    }

    Barrier(Host host, tenon::mca::Team team) : card_(card_of(host)), team_(team) {
        if (card_.open(&card_, team.id()) == 0) throw tenon::mca::Declined("the card has no group left");
    }
    Barrier(const Barrier&) = delete;
    Barrier& operator=(const Barrier&) = delete;
    ~Barrier() { card_.close(&card_, team_.id()); }

    bool start(std::uint64_t number) {
        needed_ = number * static_cast<std::uint64_t>(team_.size());
        for (int rank = 0; rank < team_.size(); ++rank) card_.arrive(&card_, team_.id(), team_.job_rank_of(rank));
        return test();
    }

    [[nodiscard]] bool test() const { return card_.arrivals(&card_, team_.id()) >= needed_; }

private:
    static const tenon_card_groups& card_of(Host host) {
        return host.find_extension<tenon_card_groups>(CARD_EXTENSION, CARD_EXTENSION_MAJOR);
    }

    const tenon_card_groups& card_;
    tenon::mca::Team team_;
    std::uint64_t needed_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::barrier<Barrier>({.name = NAME,
                                                     .version = "1",
                                                     .description = "A barrier in the test card's hardware",
                                                     .flags = TENON_COMPONENT_NEEDS_HARDWARE}))
