#include "base/bootstrap/bootstrap_agreement.hpp"

#include "utils/errno_text.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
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
        } catch (const std::bad_alloc& caught) {
            return {"memory", utils::message_of(caught)};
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

constexpr std::int64_t vote_radix = 4;

/// What a range of ranks has to say.
struct Vote {
    static Vote unpacked(const std::string& packed) {
        const StringList fields = unpack(packed);
        return {{fields.at(0), fields.at(1)},
                fields.at(2),
                unpack(fields.at(3)),
                unpack(fields.at(4)),
                fields.at(5) == "="};
    }

    [[nodiscard]] std::string packed() const {
        return pack({failure.kind, failure.message, origin, pack(warnings), pack(contribution), are_alike ? "=" : ""});
    }

    void add(const Vote& higher, int first_of_higher, const BootstrapAgreement::Merge& merge) {
        are_alike = are_alike && higher.are_alike && failure == higher.failure;
        if (failure.kind.empty()) {
            failure = higher.failure;
            origin = higher.origin;
        }
        std::ranges::copy_if(higher.warnings, std::back_inserter(warnings),
                             [this](const std::string& one) { return std::ranges::count(warnings, one) == 0; });
        if (merge && failure.kind.empty()) merge(contribution, higher.contribution, first_of_higher);
    }

    Failure failure;     // of the lowest rank that has one
    std::string origin;  // names that rank
    StringList warnings;
    StringList contribution;
    bool are_alike = true;  // all ranks of the range have the same `failure`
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

StringList BootstrapAgreement::agree(const StringList& contribution, const Merge& merge) {
    const int rank = bootstrap_.proc_info().rank;
    const std::int64_t size = bootstrap_.proc_info().size;
    Vote vote{Failure::of(error_), error_ ? fmt::format("rank {} on {}: ", rank, utils::host_name()) : "",
              std::exchange(warnings_, {}), contribution};
    for (std::int64_t width = 1; width == 1 || width < size; width *= vote_radix) {
        const std::string key = fmt::format("vote.{}", levels_++);
        if (rank % width == 0) bootstrap_.put(key, vote.packed());
        bootstrap_.fence();
        const std::int64_t joined = width * vote_radix;
        if (rank % joined != 0 && joined < size) continue;
        const auto vote_of = [&](std::int64_t first) {
            return first == rank ? vote : Vote::unpacked(bootstrap_.get(static_cast<int>(first), key));
        };
        const std::int64_t begin = rank - rank % joined;
        Vote merged = vote_of(begin);
        for (std::int64_t first = begin + width; first < std::min(begin + joined, size); first += width)
            merged.add(vote_of(first), static_cast<int>(first), merge);
        vote = std::move(merged);
    }
    if (rank == 0) print_new(vote.warnings);
    // Otherwise another rank could fail, and the launcher could end rank 0 before it has printed them.
    if (!vote.warnings.empty()) bootstrap_.fence();
    Failure{vote.failure.kind, (vote.are_alike ? "" : vote.origin) + vote.failure.message}.throw_if_any();
    return vote.contribution;
}

void BootstrapAgreement::print_new(const StringList& warnings) {
    for (const std::string& warning : warnings) {
        if (printed_.insert(warning).second) utils::report(warning);
    }
}

}  // namespace tenon::base
