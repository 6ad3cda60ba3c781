// RAII owners and small functions for PMIx's data types, shared by the ranks and the tools.
#pragma once

#include <pmix.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::base {

/// Owns an array of PMIx directives.
class PmixInfo {
public:
    PmixInfo() = default;
    PmixInfo(const PmixInfo&) = delete;
    PmixInfo& operator=(const PmixInfo&) = delete;
    ~PmixInfo() {
        for (pmix_info_t& item : items_) PMIx_Value_destruct(&item.value);
    }

    /// Copies the value.
    PmixInfo& add(const char* key, const void* value, pmix_data_type_t type) {
        PMIx_Info_load(&items_.emplace_back(), key, value, type);
        return *this;
    }
    PmixInfo& add(const char* key, bool value) { return add(key, &value, PMIX_BOOL); }

    PmixInfo& add_bytes(const char* key, std::string bytes) {
        const pmix_byte_object_t object{bytes.data(), bytes.size()};
        return add(key, &object, PMIX_BYTE_OBJECT);
    }

    [[nodiscard]] pmix_info_t* data() { return items_.data(); }
    [[nodiscard]] std::size_t size() const { return items_.size(); }

private:
    std::vector<pmix_info_t> items_;
};

struct PmixValueDeleter {
    void operator()(pmix_value_t* value) const {
        PMIx_Value_destruct(value);
        std::free(value);  // NOLINT(cppcoreguidelines-no-malloc): PMIx allocates with malloc
    }
};
using PmixValue = std::unique_ptr<pmix_value_t, PmixValueDeleter>;

/// Returns the value of the directive with this key and type, or null if there is none.
inline const pmix_value_t* find_value(std::span<const pmix_info_t> directives, std::string_view key,
                                      pmix_data_type_t type) {
    for (const pmix_info_t& one : directives) {
        if (key == one.key && one.value.type == type) return &one.value;
    }
    return nullptr;
}

/// A flag that has no value counts as set.
inline bool has_flag(std::span<const pmix_info_t> directives, std::string_view key) {
    const pmix_value_t* const flag = find_value(directives, key, PMIX_BOOL);
    return flag != nullptr ? flag->data.flag : find_value(directives, key, PMIX_UNDEF) != nullptr;
}

inline pmix_proc_t process_of(const std::string& job, pmix_rank_t rank = PMIX_RANK_WILDCARD) {
    pmix_proc_t process{};
    job.copy(process.nspace, PMIX_MAX_NSLEN);
    process.rank = rank;
    return process;
}

/// The key and the value under which a launcher stores what Bootstrap::job_value reads. PMIx cannot store an empty
/// value, so every value is prefixed with '='.
inline std::string job_key(const std::string& key) { return "tenon.job." + key; }
inline std::string as_stored(const std::string& value) { return '=' + value; }

inline bool succeeded(pmix_status_t status) { return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED; }

}  // namespace tenon::base
