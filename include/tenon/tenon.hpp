// The whole C++ API.
#pragma once

#if __cplusplus < 202002L
#error "Tenon needs -std=c++20"
#endif

#include <tenon/build_once.hpp>
#include <tenon/codec.hpp>
#include <tenon/collectives.hpp>
#include <tenon/error.hpp>
#include <tenon/future.hpp>
#include <tenon/half.hpp>
#include <tenon/layout.hpp>
#include <tenon/mailbox.hpp>
#include <tenon/mutex.hpp>
#include <tenon/procedure.hpp>
#include <tenon/reduction.hpp>
#include <tenon/runtime.hpp>
#include <tenon/symmetric.hpp>
#include <tenon/team.hpp>
#include <tenon/when_all.hpp>
