#include "tools/check/cases/bare_transport.hpp"

#include "base/runtime/startup.hpp"
#include "tools/check/cases/case.hpp"

#include <fmt/core.h>

#include <future>

namespace tenon::check {

BareTransport::Operation::Operation(Start start) : tenon_completion(), start_(std::move(start)) {
    done = [](tenon_completion* completion, tenon_status status) {
        auto& self = *static_cast<Operation*>(completion);
        self.status_ = status;
        ++self.calls_;
    };
}

tenon_status BareTransport::Operation::test() {
    if (returned_ == TENON_RETRY) returned_ = start_(this);
    if (returned_ == TENON_RETRY) return TENON_PENDING;
    return returned_ == TENON_PENDING ? status_.load() : returned_;
}

std::string BareTransport::Operation::fault() const {
    if (calls_ <= (was_pending() ? 1 : 0)) return {};
    return fmt::format("`done` was called {} times for an entry that returned {}", calls_.load(), returned_);
}

BareTransport::BareTransport()
    : job_(base::Startup::run_until_transports()),
      transport_(*job_->endpoints().transports().front()),
      rank(job_->proc_info().rank),
      size(job_->proc_info().size) {}

BareTransport::~BareTransport() { transport_.halt(); }

void BareTransport::poll() {
    if (const auto failure = job_->control_block().failure())
        throw Error(failure->describe(job_->bootstrap().host_of(failure->rank)));
    for (tenon_message message{}; transport_.receive(message) == TENON_OK; transport_.consume())
        inbox.push_back(
            {message.source, message.tag, std::string(static_cast<const char*>(message.data), message.size)});
    std::this_thread::yield();
}

void BareTransport::send(int peer, std::uint64_t tag, std::string_view data) {
    while (!transport_.try_send(endpoint(peer), tag, std::as_bytes(std::span(data)))) poll();
}

bool BareTransport::finish(Operation& operation, const char* entry) {
    tenon_status status = TENON_PENDING;
    while ((status = operation.test()) == TENON_PENDING) poll();
    return transport_.component().ok_unless(TENON_DECLINED, status, entry);
}

void BareTransport::barrier() {
    std::future<void> arrival = std::async(std::launch::async, [this] { job_->bootstrap().barrier(nullptr); });
    try {
        while (arrival.wait_for(std::chrono::seconds(0)) != std::future_status::ready) poll();
    } catch (const Error& error) {
        give_up(error.what());  // the future would wait for the others
    }
    arrival.get();
    job_->bootstrap().barrier(nullptr);
}

void BareTransport::barrier_without_polling() {
    job_->bootstrap().barrier(nullptr);
    job_->bootstrap().barrier(nullptr);
}

std::vector<std::string> BareTransport::exchange(const std::string& own) {
    const std::string key = "check." + std::to_string(exchanges_++);
    job_->bootstrap().put(key, own);
    job_->bootstrap().fence();
    std::vector<std::string> all(static_cast<std::size_t>(size));
    for (int peer = 0; std::string & text : all) text = job_->bootstrap().get(peer++, key);
    return all;
}

bool BareTransport::holds_on_all(bool holds) { return std::ranges::count(exchange(holds ? "y" : "n"), "y") == size; }

std::span<std::byte> BareTransport::reserved() {
    if (reserved_.empty() && transport_.provides_memory()) {
        reserved_ = {transport_.reserve(2 * window_size), 2 * window_size};
        transport_.commit(reserved_.first(window_size));
    }
    return reserved_;
}

std::deque<BareTransport::Window>& BareTransport::windows() {
    if (!windows_) {
        windows_.emplace();
        add_window("ordinary", {ordinary_.data(), window_size});
        if (!reserved().empty()) add_window("reserved", reserved_.first(window_size));
    }
    if (size == 1) throw Skipped("it takes two ranks");
    if (windows_->empty()) throw Skipped("it opens no memory to peers, so the host uses messages");
    return *windows_;
}

void BareTransport::add_window(const char* kind, std::span<std::byte> memory) {
    Window& window = windows_->emplace_back(Window{kind, memory, transport_.register_uncached(memory)});
    if (holds_on_all(window.region != nullptr)) {
        for (const std::string& key :
             exchange({static_cast<const char*>(window.region->key), window.region->key_size})) {
            const auto peer = static_cast<int>(window.remotes.size());
            window.remotes.push_back(peer == rank ? nullptr
                                                  : transport_.attach(endpoint(peer), std::as_bytes(std::span(key))));
        }
        if (holds_on_all(std::ranges::count_if(window.remotes, std::logical_not()) == 1)) return;
    }
    windows_->pop_back();
}

}  // namespace tenon::check
