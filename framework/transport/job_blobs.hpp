// Job blobs: data, such as a key, that a transport's `prepare_job` makes once for a whole job, before any rank opens
// the transport.
#pragma once

#include "framework/configuration.hpp"

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tenon::framework {

/// `owner` is FRAMEWORK_NAME.
inline std::string blob_key(const std::string& owner) { return "blob." + owner; }

/// Calls `prepare_job` of each transport that the list allows, that has the entry, and whose `blob_key` passes
/// `is_wanted`. Returns the results by `blob_key`. A value holds either the blob or the reason for a failure.
std::map<std::string, std::string> prepare_job_blobs(const Configuration& configuration,
                                                     const std::function<bool(const std::string&)>& is_wanted);

/// Extracts the blob from a value of `prepare_job_blobs`. Throws Error if the value holds a failure.
std::string_view open_job_blob(const std::string& value);

}  // namespace tenon::framework
