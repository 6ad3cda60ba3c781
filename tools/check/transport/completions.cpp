#include "tools/check/transport/completions.hpp"

#include "tools/check/transport/bare_transport.hpp"

#include <fmt/core.h>

namespace tenon::check::bare {
namespace {

constexpr std::size_t completions_at_rest = 1024;
constexpr const char* without_pending = "though the entry had not returned TENON_PENDING";

}  // namespace

Completion::Completion(BareTransport& owner) : tenon_completion(), transport(owner) {
    done = [](tenon_completion* completion, tenon_status result) {
        auto& self = *static_cast<Completion*>(completion);
        if (self.calls++ != 0) self.fail("twice");
        if (const char* when = self.forbidden) self.fail(when);
        if (result == TENON_PENDING || result == TENON_RETRY) self.fail("with a status that does not end it");
        if (result == TENON_OK && self.on_success) self.on_success();
        self.status = result;
    };
}

void Completion::fail(const char* when) const {
    transport.fail(fmt::format("the `done` of a {} was called {}. See transport.h, tenon_completion", entry, when));
}

CompletionPool::Lease CompletionPool::take() {
    const std::scoped_lock lock(mutex_);
    if (returned_.size() < completions_at_rest) return {&all_.emplace_back(transport_), {this}};
    Completion* const oldest = returned_.front();
    returned_.pop_front();
    oldest->calls = 0;
    oldest->status = TENON_PENDING;
    return {oldest, {this}};
}

void CompletionPool::Returner::operator()(Completion* completion) const {
    const std::scoped_lock lock(pool->mutex_);
    pool->returned_.push_back(completion);
}

Operation::Operation(BareTransport& transport, const char* entry, Call call, std::function<void()> on_success)
    : completion_(transport.completions.take()), call_(std::move(call)) {
    completion_->entry = entry;
    completion_->on_success = std::move(on_success);
}

void Operation::call() {
    Completion& completion = *completion_;
    completion.forbid(nullptr);
    returned_ = call_(&completion);
    if (returned_ == TENON_PENDING) {
        completion.transport.completions.was_any_pending = true;
        return;
    }
    completion.forbid(without_pending);
    if (completion.calls != 0) completion.fail(without_pending);
    if (returned_ == TENON_OK && completion.on_success) completion.on_success();
}

bool Operation::test() {
    if (!is_accepted()) call();
    const tenon_status status = returned_ == TENON_PENDING ? completion_->status.load() : returned_;
    if (status == TENON_PENDING || status == TENON_RETRY) return false;
    try {
        completion_->transport->component().ok_unless(TENON_DECLINED, status, completion_->entry);
    } catch (const std::exception& error) {
        completion_->transport.fail(error.what());
    }
    return true;
}

void Operation::start() {
    completion_->transport.wait_until("the end of TENON_RETRY", [this] { return test() || is_accepted(); });
}

bool Operation::finish() {
    start();
    completion_->transport.wait_until("a call of `done`", [this] { return test(); });
    return returned_ == TENON_OK || completion_->status == TENON_OK;
}

Operation flush_of(BareTransport& transport, void* endpoint) {
    return {transport, "flush", [&transport, endpoint](auto* done) { return transport->flush(endpoint, done); }};
}

}  // namespace tenon::check::bare
