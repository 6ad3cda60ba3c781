// A wrapper that breaks the coll contract in the way that the environment asks for.
#include "test/mutants/bug.hpp"

#include <tenon/mca/coll.hpp>

#include <array>
#include <tuple>

namespace {

using tenon::mca::Host;
using tenon::test::has_bug;

constexpr std::array parameters = {tenon_parameter{
    .name = "inner", .type = TENON_PARAMETER_LIST, .flags = TENON_PARAMETER_UNIFORM, .help = "Does the work."}};

class Unruly {
public:
    static tenon::mca::Offer query(Host host, const tenon_team_shape& /*shape*/) {
        tenon::mca::Offer offer{.priority = has_bug("negative_priority") ? -3 : 0, .flag_count = 1};
        offer.children[TENON_CHILD_FLAT] = has_bug("unknown_list") ? "iner" : "inner";
        if (has_bug("negative_flags")) offer.flag_count = UINT32_MAX;
        if (has_bug("unknown_grouping")) offer.grouping = 7;
        if (has_bug("leaders_without_groups")) offer.children[TENON_CHILD_LEADERS] = "inner";
        if (has_bug("offer_by_rank")) offer.flag_count += static_cast<std::uint32_t>(host.job().rank);
        return offer;
    }

    Unruly(Host /*host*/, tenon::mca::Team team) : team_(team), next_(team.next()) {
        if (has_bug("signal_in_create")) team.signal(team.wrap(team.rank() + 1), 0, 1);
    }

    bool start(tenon::mca::Call call) {
        const std::span<std::byte> spare = spare_;
        const bool is_first = team_.rank() == 0;
        if (has_bug("stray_send") && team_.rank() == 1) team_.send(0, spare);
        if (has_bug("wrong_size")) is_first ? team_.receive(1, spare) : team_.send(0, spare.first(1));
        if (has_bug("unfinished_receive")) team_.receive(team_.wrap(team_.rank() + 1), spare);
        if (has_bug("flag_out_of_range")) team_.signal(0, 1, 1);
        if (has_bug("falling_flag")) team_.signal(team_.wrap(team_.rank() + 1), 0, --countdown_);
        if (has_bug("cut_element")) call.combine(spare.first(3), spare.data(), spare.data());
        if (has_bug("changed_input") && call->input != call->output)
            ++*static_cast<char*>(const_cast<void*>(call->input));
        if (has_bug("wrong_status")) throw tenon::mca::HostFailure(TENON_RETRY);
        if (has_bug("mute_misuse")) throw tenon::mca::HostFailure(TENON_MISUSE);
        if (has_bug("unfinished_receive")) return true;
        if (!has_bug("wrong_size")) std::ignore = next_.start(&*call);
        return test();
    }

    bool test() {
        if (has_bug("wrong_size")) return team_.all_transfers().test() && team_.rank() == 0;
        return next_.test() && !has_bug("never_ends") && (!has_bug("never_ends_on_one") || team_.rank() != 1);
    }

private:
    tenon::mca::Team team_;
    tenon::mca::Child next_;
    alignas(8) std::array<std::byte, 8> spare_{};
    std::uint64_t countdown_ = 100;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::coll<Unruly>(
    {.name = "unruly", .version = "6.6", .description = "Breaks rules", .parameters = parameters}))
