#include "base/bootstrap/bootstrap_agreement.hpp"

#include "utils/host_name.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tenon::base {
namespace {

using utils::pack;
using utils::StringList;
using utils::unpack;

/// An exception as two strings, so that it can be sent to other ranks and thrown there.
struct Failure {
    std::string kind;  // empty if there is no error
    std::string message;

    static Failure of(const std::exception_ptr& error) {
        try {
            if (error) std::rethrow_exception(error);
            return {};
        } catch (const SettingError& caught) {
            return {"setting", caught.what()};
        } catch (const OutOfMemory& caught) {
            return {"memory", caught.what()};
        } catch (const std::exception& caught) {
            return {"other", caught.what()};
        }
    }

    void throw_if_any() const {
        if (kind == "setting") throw SettingError(message);
        if (kind == "memory") throw OutOfMemory(message);
        if (!kind.empty()) throw Error(message);
    }

    bool operator==(const Failure&) const = default;
};

}  // namespace

void BootstrapAgreement::attempt(const std::function<void()>& step) {
    if (error_) return;
    try {
        step();
    } catch (const std::exception&) {
        error_ = std::current_exception();
    }
}

void BootstrapAgreement::keep_error(std::exception_ptr error) {
    if (!error_) error_ = std::move(error);
}

StringList BootstrapAgreement::agree(const StringList& contribution, const Reduce& reduce) {
    const std::string key = fmt::format("vote.{}", rounds_++);
    const Failure own = Failure::of(error_);
    bootstrap_.put(
        key, pack({own.kind, own.message, utils::host_name(), pack(std::exchange(warnings_, {})), pack(contribution)}));
    bootstrap_.fence();
    if (bootstrap_.proc_info().rank == 0) bootstrap_.put(key + ".result", reduce_at_root(key, reduce));
    bootstrap_.fence();
    const StringList result = unpack(bootstrap_.get(0, key + ".result"));
    Failure{result.at(0), result.at(1)}.throw_if_any();
    return unpack(result.at(2));
}

std::string BootstrapAgreement::reduce_at_root(const std::string& key, const Reduce& reduce) {
    const int size = bootstrap_.proc_info().size;
    std::vector<StringList> contributions;
    StringList warnings;
    Failure first;
    std::string first_at;
    int alike = 0;
    for (int rank = 0; rank < size; ++rank) {
        const StringList fields = unpack(bootstrap_.get(rank, key));
        const Failure failure{fields.at(0), fields.at(1)};
        if (first.kind.empty() && !failure.kind.empty()) {
            first = failure;
            first_at = fmt::format("rank {} on {}: ", rank, fields.at(2));
        }
        if (!failure.kind.empty() && failure == first) ++alike;
        std::ranges::move(unpack(fields.at(3)), std::back_inserter(warnings));
        contributions.push_back(unpack(fields.at(4)));
    }
    print_new(warnings);
    if (!first.kind.empty()) return pack({first.kind, (alike == size ? "" : first_at) + first.message, ""});
    return pack({"", "", reduce ? pack(reduce(contributions)) : ""});
}

void BootstrapAgreement::print_new(const StringList& warnings) {
    for (const std::string& warning : warnings) {
        if (printed_.insert(warning).second) utils::report(warning);
    }
}

}  // namespace tenon::base
