#include "base/procedures/errand.hpp"

#include "base/procedures/exchange.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>

namespace tenon::base {

Errand& Errand::make(Exchange& exchange, std::shared_ptr<Service> service, int caller, const Docket& docket,
                     std::vector<std::byte> arguments) {
    auto* const errand = new Errand(exchange, std::move(service), caller, docket, std::move(arguments));
    errand->release();
    return *errand;  // NOLINT(clang-analyzer-cplusplus.NewDelete): that was the first of two references
}

Errand::Errand(Exchange& exchange, std::shared_ptr<Service> service, int caller, const Docket& docket,
               std::vector<std::byte> arguments)
    : exchange_(exchange),
      service_(std::move(service)),
      caller_(caller),
      docket_(docket),
      arguments_(std::move(arguments)) {}

void Errand::execute() {
    body_ = service_->enter();
    if (!body_) throw Error(procedure_is_gone);
    const auto serve = [this] {
        const utils::AtScopeExit left([this] { service_->leave(); });
        const utils::Override exclusive(this_thread.is_exclusive, this_thread.is_exclusive || service_->is_serial);
        return body_->serve(Reader(arguments_), result_);
    };
    Future<void> served = serve();
    if (!served.valid()) return end(nullptr);
    retain();
    std::ignore = end_after(std::move(served), detail::StateReference(this));
}

void Errand::give_up(std::exception_ptr error, bool /*is_cancelled*/) noexcept { end(error); }

Future<void> Errand::end_after(Future<void> served, detail::StateReference /*self*/) {
    std::exception_ptr error;
    try {
        co_await served;
    } catch (...) {
        error = std::current_exception();
    }
    end(error);
}

void Errand::end(const std::exception_ptr& error) noexcept {
    body_.reset();
    exchange_.answer(caller_, docket_.slot, result_, error);
    exchange_.note_end(*service_);
}

}  // namespace tenon::base
