#include "base/procedures/exchange.hpp"

#include "base/procedures/errand.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/tasks/task_pool.hpp"
#include "utils/override.hpp"

#include <tenon/detail/message_sink.hpp>
#include <tenon/error.hpp>

namespace tenon::base {
namespace {

bool is_early(const Errand& errand) {
    return errand.docket().epoch == static_cast<Epoch>(errand.service().circle->epoch + 1);
}

}  // namespace

Exchange::Exchange(PostOffice& post_office, TaskPool& tasks, Members world)
    : post_office_(post_office),
      tasks_(tasks),
      mailbox_(post_office.add_own<Message>(std::move(world), Label::calls_id,
                                            [this](int from, Message& message) { handle(from, message); })),
      own_rank_(mailbox_.circle->members.rank()) {
    tasks.engine().attach(*this);
}

Exchange::~Exchange() {
    for (Errand* errand : early_) errand->release();
}

void Exchange::add(std::shared_ptr<Service> service) {
    const std::scoped_lock lock(lock_);
    services_.emplace(service->id, std::move(service));
}

void Exchange::remove(const Service& service) {
    const std::scoped_lock lock(lock_);
    services_.erase(service.id);
}

void Exchange::remove_all() {
    std::unique_lock lock(lock_);
    const auto services = std::exchange(services_, {});
    const std::vector<Errand*> early = std::exchange(early_, {});
    lock.unlock();
    for (const auto& [id, service] : services) service->close();
    for (Errand* errand : early) admit(*errand);
}

// They wait for the next poll, when the program has the object that the collective returns.
void Exchange::note_next_epoch() {
    std::unique_lock lock(lock_);
    if (early_.empty()) return;
    lock.unlock();
    Writer nothing;
    const utils::Override as_handler(this_thread.in_handler, true);  // so that it neither waits nor polls
    send(own_rank_, nothing, {.form = Docket::Form::reminder});
}

void Exchange::send(int rank, Writer& payload, const Docket& docket) {
    payload.write(docket);
    mailbox_.outbox.send(rank, payload.bytes());
}

void Exchange::call(int rank, Writer& arguments, Unanswered::Call call) {
    const std::shared_ptr<Circle>& circle = call.service->circle;
    const int in_world = circle->members.in_world(rank);
    Docket docket{
        .form = Docket::Form::call, .epoch = circle->epoch, .depth = next_depth(), .procedure = call.service->id};
    tasks_.adopt(*call.future, detail::FutureState::Kind::answer);
    docket.slot = unanswered_.add(std::move(call));
    try {
        send(in_world, arguments, docket);
    } catch (const std::bad_alloc&) {
        if (const std::optional<Unanswered::Call> unsent = unanswered_.take(docket.slot)) unanswered_.settle(*unsent);
        throw;
    }
}

void Exchange::answer(int caller, std::uint64_t slot, Writer& result, const std::exception_ptr& error) noexcept {
    if (tasks_.is_shut_down()) return;
    try {
        if (!error) return send(caller, result, {.form = Docket::Form::result, .slot = slot});
        const std::string message = message_of(error);
        Writer text;
        text.write_bytes(std::as_bytes(std::span(message)));
        send(caller, text, {.form = Docket::Form::error, .slot = slot});
    } catch (...) {
        tasks_.engine().fail_job("answering a remote call", std::current_exception());
    }
}

void Exchange::note_end(Service& service) noexcept {
    if (Errand* next = service.pass_turn()) tasks_.submit_call(*next, next->docket().depth);
    count_queued(-1);
}

// Whatever goes wrong here leaves a caller without an answer.
void Exchange::handle(int from, Message& message) try {
    if (message.size() < sizeof(Docket)) throw Error("a remote call is cut short");
    utils::Bytes end = std::span(message).last(sizeof(Docket));
    const auto docket = utils::take<Docket>(end);
    message.resize(message.size() - sizeof(Docket));
    if (docket.form == Docket::Form::call) {
        take_call(from, docket, message);
    } else if (docket.form == Docket::Form::reminder) {
        admit_early_ones();
    } else {
        take_answer(from, docket, message);
    }
} catch (...) {
    tasks_.engine().fail_job("taking in a remote call", std::current_exception());
}

void Exchange::take_call(int from, const Docket& docket, Message& arguments) {
    std::unique_lock lock(lock_);
    const auto found = services_.find(docket.procedure);
    if (found == services_.end()) {
        lock.unlock();
        Writer nothing;
        return answer(from, docket.slot, nothing, std::make_exception_ptr(Error(procedure_is_gone)));
    }
    Errand& errand = Errand::make(*this, found->second, from, docket, std::move(arguments));
    if (is_early(errand)) return early_.push_back(&errand);
    const bool has_early = !early_.empty();
    lock.unlock();
    if (has_early) admit_early_ones();  // first, since they came first
    admit(errand);
}

void Exchange::admit_early_ones() {
    std::unique_lock lock(lock_);
    const auto due =
        std::stable_partition(early_.begin(), early_.end(), [](const Errand* errand) { return is_early(*errand); });
    const std::vector<Errand*> errands(due, early_.end());
    early_.erase(due, early_.end());
    lock.unlock();
    for (Errand* errand : errands) admit(*errand);
}

void Exchange::admit(Errand& errand) {
    count_queued(1);
    if (errand.service().take_turn(errand)) tasks_.submit_call(errand, errand.docket().depth);
}

void Exchange::take_answer(int from, const Docket& docket, utils::Bytes answer) {
    const std::optional<Unanswered::Call> call = unanswered_.take(docket.slot);
    if (!call) return;
    if (docket.form == Docket::Form::error) {
        const std::string message(reinterpret_cast<const char*>(answer.data()), answer.size());
        call->future->fail(
            std::make_exception_ptr(RemoteError(call->service->circle->members.from_world(from), message)));
    } else {
        try {
            call->read(*call->future, Reader(answer));
        } catch (...) {
            call->future->fail(std::current_exception());
        }
    }
    unanswered_.settle(*call);
}

}  // namespace tenon::base
