// A correct coll with bugs that can be switched on. Broadcasts and reductions go along a k-ary tree, scans along a
// chain, and all other blocks straight to their destination. A call is a list of steps, each of which begins when the
// transfers of the one before are complete.
#include "test/mutants/bug.hpp"
#include "test/mutants/coll_arithmetic.hpp"
#include "test/mutants/coll_slot.hpp"

#include <tenon/mca/coll.hpp>

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

namespace tenon::test {
namespace {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

const std::array parameters = {
    tenon_parameter{.name = "radix",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = has_bug("radix_not_uniform") ? 0 : std::uint32_t{TENON_PARAMETER_UNIFORM},
                    .default_value = "2",
                    .minimum = "1",
                    .maximum = "16",
                    .help = "Children of each rank in the tree."},
    tenon_parameter{.name = "segment_size",
                    .type = TENON_PARAMETER_SIZE,
                    .default_value = "50000",
                    .help = "Bytes that are combined in one piece."},
};

struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
};
using Scratch = std::vector<Line>;

class Coll {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& shape) {
        return {.priority = has_bug("priority_by_rank") ? host.job().local_rank : 0,
                .flag_count = shape.mapped != 0 ? static_cast<std::uint32_t>(shape.ranks) : 0,
                .shared_size = has_bug("asks_for_no_shared_bytes") ? 0 : std::uint32_t{sizeof(SlotBroadcast::Slot)}};
    }

    Coll(mca::Host host, mca::Team team)
        : team_(team),
          rank_(team.rank()),
          radix_(static_cast<int>(host.parameter("radix").integer)),
          segment_(static_cast<std::size_t>(host.parameter("segment_size").integer)),
          slot_(team) {
        static std::array<std::shared_ptr<Scratch>, 1024> by_job_rank;
        if (!has_bug("teams_share_scratch")) return;
        std::shared_ptr<Scratch>& shared = by_job_rank.at(static_cast<std::size_t>(host.job().rank));
        scratch_ = shared = shared ? shared : std::make_shared<Scratch>(1 << 16);
    }
    Coll(const Coll&) = delete;
    Coll& operator=(const Coll&) = delete;
    ~Coll() {
        if (has_bug("leaks_scratch")) std::ignore = new (std::nothrow) Scratch(std::move(*scratch_));
    }

    bool start(mca::Call call) {
        call_ = call;
        if (has_bug("bound_to_a_thread") && std::this_thread::get_id() != creator_)
            throw std::runtime_error("its queue belongs to another thread");
        if (has_bug("allocates_for_each_call")) std::ignore = team_.allocate(64);
        uses_slot_ = slot_.suits(call);
        uses_slot_ ? slot_.start(call) : plan();
        return test();
    }

    bool test() {
        if (uses_slot_) return slot_.test();
        while (team_.all_transfers().test()) {
            if (steps_.empty()) return true;
            steps_.front()();
            steps_.pop_front();
        }
        return steps_.empty() && has_bug("ends_before_last_send") && call_->operation == TENON_COLL_SCATTER &&
               rank_ == call_->root;
    }

private:
    void plan() {
        switch (call_->operation) {
            case TENON_COLL_BROADCAST: return broadcast(call_->root);
            case TENON_COLL_REDUCE: return reduce(call_->root);
            case TENON_COLL_ALLREDUCE:
                if (team_.size() == 2) return allreduce_in_pair();
                reduce(0);
                return broadcast(0);
            case TENON_COLL_REDUCE_SCATTER: return reduce_scatter();
            case TENON_COLL_INCLUSIVE_SCAN:
            case TENON_COLL_EXCLUSIVE_SCAN: return scan();
            default: return move_blocks();
        }
    }

    void then(std::function<void()> step) { steps_.push_back(std::move(step)); }

    /// Makes room for that many blocks, which `spare` then returns.
    void reserve(std::size_t blocks) {
        pitch_ = (call_->size + 63) / 64 * 64 + (has_bug("scratch_aligned_to_16") ? 16 : 0);
        scratch_->resize(std::max(scratch_->size(), blocks * pitch_ / sizeof(Line) + 1));
    }
    [[nodiscard]] Bytes spare(std::size_t block) const {
        return std::as_writable_bytes(std::span(*scratch_)).subspan(block * pitch_, call_->size);
    }

    void combine(Bytes result, ConstBytes left, ConstBytes right) const {
        reduce_into(call_, result, left.data(), right.data(), segment_);
    }

    void copy(Bytes target, ConstBytes source) const {
        if (target.data() == source.data()) return;
        const std::size_t words = (target.size() + 7) / 8 * 8;
        if (has_bug("copies_whole_words")) target = {target.data(), words};
        if (has_bug("loads_past_the_input") && !source.empty()) {
            [[maybe_unused]] const std::byte last = *static_cast<const volatile std::byte*>(source.data() + words - 1);
        }
        const bool is_odd = reinterpret_cast<std::uintptr_t>(target.data()) % 2 != 0;
        if (has_bug("skips_odd_head") && is_odd && target.size() > 256) return mca::copy(target.subspan(1), &source[1]);
        mca::copy(target, source.data());
    }

    void send(int rank, ConstBytes data) const {
        try {
            team_.send(rank, data);
        } catch (const mca::HostFailure&) {
            if (!has_bug("ignores_failed_send")) throw;
        }
    }

    /// -1 for the root.
    [[nodiscard]] int parent_under(int root) const {
        return rank_ == root ? -1 : team_.wrap((team_.wrap(rank_ - root) - 1) / radix_ + root);
    }

    [[nodiscard]] std::vector<int> children_under(int root) {
        if (has_bug("keeps_tree_of_last_root") && call_->size == tree_size_ && call_->operation == tree_operation_)
            return tree_;
        tree_.clear();
        tree_size_ = call_->size;
        tree_operation_ = call_->operation;
        const int first = team_.wrap(rank_ - root) * radix_ + 1;
        const int most = has_bug("at_most_4_children") ? std::min(radix_, 4) : radix_;
        for (int child = first; child < std::min(first + most, team_.size()); ++child)
            tree_.push_back(team_.wrap(child + root));
        return tree_;
    }

    void broadcast(int root) {
        if (rank_ != root) then([=, this] { team_.receive(parent_under(root), call_.output()); });
        then([this, children = children_under(root)] {
            for (const int child : children) send(child, call_.output());
        });
    }

    void reduce(int root) {
        const std::vector<int> children = children_under(root);
        reserve(2);
        Bytes sum = spare(0);
        if (has_bug("sums_in_unused_output") && call_->output != nullptr) sum = call_.output();
        if (has_bug("sums_in_input") && !children.empty())
            sum = {static_cast<std::byte*>(const_cast<void*>(call_->input)), call_->size};
        copy(sum, call_.input());
        for (const int child : children) {
            then([=, this] { team_.receive(child, spare(1)); });
            then([=, this] { combine(sum, sum, spare(1)); });
        }
        then([=, this] { rank_ == root ? copy(call_.output(), sum) : send(parent_under(root), sum); });
    }

    /// Room for one block. A small one goes into the team's memory, which a network card would have registered.
    Bytes receive_buffer() {
        constexpr std::size_t largest = 1024;
        reserve(1);
        if (call_->size > largest) return spare(0);
        try {
            if (registered_ == nullptr)
                registered_ = team_.allocate(has_bug("allocates_too_little") ? largest / 2 : largest).data();
        } catch (const mca::HostFailure&) {
            if (!has_bug("ignores_failed_allocate")) throw;
        }
        return {registered_, call_->size};
    }

    void allreduce_in_pair() {
        const Bytes theirs = receive_buffer();
        send(1 - rank_, call_.input());
        team_.receive(1 - rank_, theirs);
        then([=, this] {
            const bool is_own_first = rank_ == 0 || has_bug("own_operand_first");
            is_own_first ? combine(call_.output(), call_.input(), theirs)
                         : combine(call_.output(), theirs, call_.input());
        });
    }

    void reduce_scatter() {
        reserve(1);
        if (has_bug("clears_output_in_place")) std::ranges::fill(call_.output(), std::byte{0});
        copy(call_.output(), call_.input(rank_));
        for (int distance = 1; distance < team_.size(); ++distance) {
            then([=, this] {
                send(team_.wrap(rank_ + distance), call_.input(team_.wrap(rank_ + distance)));
                team_.receive(team_.wrap(rank_ - distance), spare(0));
            });
            then([this] { combine(call_.output(), call_.output(), spare(0)); });
        }
    }

    void scan() {
        reserve(2);
        const Bytes lower = spare(0);
        const Bytes with_own = spare(1);
        if (rank_ > 0) team_.receive(rank_ - 1, lower);
        then([=, this] {
            copy(with_own, call_.input());
            if (rank_ > 0)
                has_bug("scan_swaps_operands") ? combine(with_own, with_own, lower)
                                               : combine(with_own, lower, with_own);
            if (rank_ + 1 < team_.size()) send(rank_ + 1, with_own);
            if (call_->operation == TENON_COLL_INCLUSIVE_SCAN) return copy(call_.output(), with_own);
            if (rank_ > 0) copy(call_.output(), lower);
        });
    }

    [[nodiscard]] bool flows(int from, int to) const {
        if (call_->operation == TENON_COLL_SCATTER) return from == call_->root;
        return call_->operation != TENON_COLL_GATHER || to == call_->root;
    }

    void move_blocks() {
        const std::uint32_t operation = call_->operation;
        const bool has_block_for_each =
            operation == TENON_COLL_SCATTER || operation == TENON_COLL_ALLTOALL || operation == TENON_COLL_ALLTOALLV;
        const auto sent_to = [&](int rank) {
            return has_block_for_each ? call_.input(rank) : call_.contribution(rank_);
        };
        const auto received_from = [&](int rank) { return call_.output(operation == TENON_COLL_SCATTER ? 0 : rank); };
        const auto is_sent = [](ConstBytes block) { return !block.empty() || !has_bug("skips_empty_blocks"); };
        for (int peer = 0; peer < team_.size(); ++peer) {
            if (peer == rank_) continue;
            if (flows(rank_, peer) && is_sent(sent_to(peer))) send(peer, sent_to(peer));
            if (flows(peer, rank_) && is_sent(received_from(peer))) team_.receive(peer, received_from(peer));
        }
        const bool forgets = has_bug("last_root_forgets_itself") && operation == TENON_COLL_GATHER &&
                             rank_ == team_.size() - 1 && rank_ > 2;
        if (flows(rank_, rank_) && !forgets) copy(received_from(rank_), sent_to(rank_));
    }

    mca::Team team_;
    int rank_;
    int radix_;
    std::size_t segment_;
    std::thread::id creator_ = std::this_thread::get_id();
    mca::Call call_;
    SlotBroadcast slot_;
    bool uses_slot_ = false;
    std::deque<std::function<void()>> steps_;
    std::shared_ptr<Scratch> scratch_ = std::make_shared<Scratch>();
    std::size_t pitch_ = 0;
    std::byte* registered_ = nullptr;

    // The children in the last call that used the tree, and that call's size and operation.
    std::vector<int> tree_;
    std::size_t tree_size_ = 0;
    std::uint32_t tree_operation_ = 0;
};

}  // namespace
}  // namespace tenon::test

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::test::Coll>({.name = "mutant",
                                                            .version = "1",
                                                            .description = "Trees and chains, with bugs on demand",
                                                            .parameters = tenon::test::parameters}))
