#pragma once

#include "base/bootstrap/bootstrap.hpp"

#include <memory>

namespace tenon::base {

/// Holds the Bootstrap of a start-up that has failed, until the next call or the exit, since the program may try again.
/// If a slow rank disconnected from PMIx meanwhile, the server would fail the next fence of the faster ones.
void keep_connection(std::unique_ptr<Bootstrap> bootstrap);

}  // namespace tenon::base
