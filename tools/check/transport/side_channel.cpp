#include "tools/check/transport/side_channel.hpp"

#include "tools/check/cases/case.hpp"
#include "tools/check/command/event.hpp"
#include "utils/doorbell.hpp"

#include <array>
#include <atomic>
#include <future>

namespace tenon::check::bare {
namespace {

class LauncherChannel final : public SideChannel {
public:
    explicit LauncherChannel(base::Bootstrap& bootstrap) : bootstrap_(bootstrap) {}

    void barrier(const Wait& wait) override {
        if (!wait) return bootstrap_.barrier(nullptr);
        std::future<void> arrival = std::async(std::launch::async, [this] { bootstrap_.barrier(nullptr); });
        wait([&] { return arrival.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
        arrival.get();
    }

    std::vector<std::string> exchange(const std::string& own) override {
        const std::string key = "check." + std::to_string(exchanges_++);
        bootstrap_.put(key, own);
        bootstrap_.fence();
        std::vector<std::string> all(static_cast<std::size_t>(bootstrap_.proc_info().size));
        for (int peer = 0; std::string & text : all) text = bootstrap_.get(peer++, key);
        return all;
    }

    // The launcher ends the barriers of the others when this rank has gone.
    void pass_on_fault(const std::string& /*text*/) override {}
    void check_for_fault() const override {}

private:
    base::Bootstrap& bootstrap_;
    int exchanges_ = 0;
};

class NodeChannel final : public SideChannel {
public:
    explicit NodeChannel(mca::Host host)
        : host_(host),
          ranks_(static_cast<std::size_t>(host.job().ranks)),
          shared_(*reinterpret_cast<Shared*>(host.map_node_memory("tenon_check", sizeof(Shared)))),
          slots_(reinterpret_cast<Slot*>(host.map_node_memory("tenon_check_slots", ranks_ * sizeof(Slot)))) {
        host.commit_node_memory(&shared_, sizeof shared_);
    }

    void barrier(const Wait& wait) override {
        const std::uint64_t goal = ++barriers_ * ranks_;
        if (++shared_.arrivals == goal) shared_.doorbell.ring();
        const auto is_over = [&] { return shared_.arrivals >= goal; };
        if (wait) return wait(is_over);
        for (auto ticket = shared_.doorbell.arm(); !is_over(); ticket = shared_.doorbell.arm()) {
            check_for_fault();
            shared_.doorbell.sleep(ticket, std::chrono::milliseconds(20));
        }
    }

    std::vector<std::string> exchange(const std::string& own) override {
        Slot& slot = slots_[host_.job().rank];
        if (own.size() > slot.text.size()) throw std::length_error("the check cannot exchange so much between ranks");
        host_.commit_node_memory(&slot, sizeof slot.size + own.size());
        slot.size = own.copy(slot.text.data(), own.size());
        barrier(nullptr);
        std::vector<std::string> all;
        for (const Slot& one : std::span(slots_, ranks_)) all.emplace_back(one.text.data(), one.size);
        barrier(nullptr);
        return all;
    }

    void pass_on_fault(const std::string& text) override {
        if (shared_.is_fault_claimed.exchange(true)) return;
        text.copy(shared_.fault.data(), shared_.fault.size() - 1);
        shared_.has_fault = true;
    }

    void check_for_fault() const override {
        if (shared_.has_fault && host_.job().rank == 0) give_up_verbatim(shared_.fault.data());
    }

private:
    struct Shared {
        std::atomic<std::uint64_t> arrivals;  // of all ranks at all barriers so far
        utils::Doorbell doorbell;
        std::atomic<bool> is_fault_claimed;  // the rank that sets it writes `fault`, and then `has_fault`
        std::atomic<bool> has_fault;
        std::array<char, 2048> fault;
    };

    struct Slot {
        std::size_t size;
        std::array<char, std::size_t{4} << 20> text;
    };

    mca::Host host_;
    std::size_t ranks_;
    Shared& shared_;
    Slot* slots_;  // by rank
    std::uint64_t barriers_ = 0;
};

}  // namespace

std::unique_ptr<SideChannel> SideChannel::open(base::Bootstrap& bootstrap, mca::Host host) {
    if (host.job().nodes == 1) return std::make_unique<NodeChannel>(host);
    return std::make_unique<LauncherChannel>(bootstrap);
}

void give_up_verbatim(const std::string& text) {
    Event{Event::trying}.emit();
    give_up(text);
}

}  // namespace tenon::check::bare
