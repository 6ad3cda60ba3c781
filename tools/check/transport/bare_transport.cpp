#include "tools/check/transport/bare_transport.hpp"

#include "base/runtime/startup.hpp"
#include "tools/check/command/event.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <array>
#include <thread>

namespace tenon::check {
namespace {

// A waiting rank sleeps between polls after this many idle ones, because ranks often outnumber the CPUs.
constexpr int most_idle_polls = 40;
constexpr std::chrono::microseconds pause_between_polls{20};

// A barrier polls at least this long, so that what a transport does too late has time to show.
constexpr std::chrono::microseconds shortest_barrier{200};

// A wait that lasts this long tells the supervisor what it waits for.
constexpr std::chrono::seconds long_wait{2};

// Far enough for offsets that need more than 32 bits.
constexpr std::size_t largest_reservation = std::size_t{4200} << 20;

}  // namespace

void move_to_other_cpus() {
    std::array<std::uint64_t, 128> cpus{};
    auto* const set = reinterpret_cast<cpu_set_t*>(cpus.data());
    if (::sched_getaffinity(0, sizeof cpus, set) != 0) return;
    for (std::uint64_t& word : cpus) word = ~word;
    ::sched_setaffinity(0, sizeof cpus, set);
}

BareTransport::BareTransport()
    : job_(base::Startup::run_until_transports()),
      transport_(*job_->endpoints().transports().front()),
      side_channel_(bare::SideChannel::open(job_->bootstrap(), mca::Host(transport_.component().host().table()))),
      rank(job_->proc_info().rank),
      size(job_->proc_info().size) {}

BareTransport::~BareTransport() { transport_.halt(); }

std::vector<int> BareTransport::distances() const {
    std::vector<int> all = {1, -1, 2, -2};
    all.resize(std::min(all.size(), static_cast<std::size_t>(size - 1)));
    return all;
}

void BareTransport::trying(const std::string& step) {
    scope.trying(step);
    const std::scoped_lock lock(step_mutex_);
    step_ = step;
}

std::string BareTransport::step() {
    const std::scoped_lock lock(step_mutex_);
    return step_;
}

void BareTransport::fail(const std::string& fault) {
    // A rank that has failed earlier knows the cause, so let it report first.
    if (job_->control_block().has_failure()) std::this_thread::sleep_for(std::chrono::seconds(1));
    side_channel_->check_for_fault();
    const std::string tried = step();
    const std::string text =
        fmt::format("at rank {}, {}{}", rank, fault, tried.empty() ? "" : " (while trying " + tried + ')');
    side_channel_->pass_on_fault(text);
    bare::give_up_verbatim(text);
}

bool BareTransport::poll() {
    side_channel_->check_for_fault();
    if (const auto failure = job_->control_block().failure())
        fail(failure->describe(job_->bootstrap().host_of(failure->rank)));
    const std::unique_lock lock(receive_mutex_, std::try_to_lock);
    if (!lock) return false;
    try {
        tenon_message message{};
        if (const tenon_status status = transport_.receive(message); status != TENON_OK) return status == TENON_PENDING;
        if (!on_message) {
            fail(
                fmt::format("a message came that was not sent, or came twice: {} bytes from rank {} with the tag {:#x}",
                            message.size, message.source, message.tag));
        }
        on_message(message);
        transport_.consume();
    } catch (const Error& error) {
        fail(error.what());
    }
    return true;
}

void BareTransport::wait_until(const char* awaited, const std::function<bool()>& is_over) {
    auto report_at = std::chrono::steady_clock::now() + long_wait;
    for (int idle = 0; !is_over();) {
        idle = poll() ? 0 : idle + 1;
        if (idle < most_idle_polls) continue;
        std::this_thread::sleep_for(pause_between_polls);
        if (awaited == nullptr || std::chrono::steady_clock::now() < report_at) continue;
        Event{Event::trying, fmt::format("{}, where rank {} waits for {}", step(), rank, awaited)}.emit();
        report_at = std::chrono::steady_clock::time_point::max();
    }
}

void BareTransport::in_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
        threads.emplace_back([&, index] {
            if (index % 2 == 1) move_to_other_cpus();
            try {
                work(index);
            } catch (const std::exception& error) {
                fail(error.what());
            }
        });
    }
}

void BareTransport::poll_until_all_arrive() {
    const auto earliest = std::chrono::steady_clock::now() + shortest_barrier;
    wait_until(nullptr, [&] { return std::chrono::steady_clock::now() > earliest; });
    side_channel_->barrier([this](const std::function<bool()>& is_over) { wait_until(nullptr, is_over); });
}

void BareTransport::barrier() {
    poll_until_all_arrive();
    side_channel_->barrier(nullptr);
}

void BareTransport::barrier_without_polling() {
    side_channel_->barrier(nullptr);
    side_channel_->barrier(nullptr);
}

bool BareTransport::holds_on_all(bool holds) { return std::ranges::count(exchange(holds ? "y" : "n"), "y") == size; }

std::vector<std::string> BareTransport::barrier_and_exchange(const std::string& own) {
    poll_until_all_arrive();
    return exchange(own);
}

std::span<std::byte> BareTransport::reserved() {
    if (reserved_.empty() && transport_.provides_memory()) {
        const auto local_ranks = static_cast<int>(job_->proc_info().local_ranks.size());
        const std::size_t bytes = std::min(largest_reservation, base::default_heap_size(local_ranks));
        reserved_ = {transport_.reserve(bytes), bytes};
    }
    return reserved_;
}

}  // namespace tenon::check
