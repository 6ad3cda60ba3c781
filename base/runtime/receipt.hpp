#pragma once

#include <filesystem>

namespace tenon::base {

class Job;

/// A file of its own in `folder`, in the JSON of docs/tuning.md. It only warns if it cannot.
void leave_receipt(const Job& job, const std::filesystem::path& folder);

}  // namespace tenon::base
