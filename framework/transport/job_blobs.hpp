// What transports prepare for a whole job, before any rank opens them.
#pragma once

#include "framework/configuration.hpp"

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tenon::framework {

/// `owner` is FRAMEWORK_NAME.
inline std::string blob_key(const std::string& owner) { return "blob." + owner; }

/// By `blob_key`, of each transport that is allowed, has the entry, and `is_wanted` by that key. A failure is kept in
/// the place of its blob.
std::map<std::string, std::string> prepare_job_blobs(const Configuration& configuration,
                                                     const std::function<bool(const std::string&)>& is_wanted);

/// The bytes in one of those values. Throws Error for a failure.
std::string_view open_job_blob(const std::string& value);

}  // namespace tenon::framework
