#pragma once

#include <pmix.h>

#include <cstddef>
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

    [[nodiscard]] pmix_info_t* data() { return items_.data(); }
    [[nodiscard]] std::size_t size() const { return items_.size(); }

private:
    std::vector<pmix_info_t> items_;
};

inline bool succeeded(pmix_status_t status) { return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED; }

}  // namespace tenon::base
