// The precompiled header of the tests; see test/Makefile.inc.
#include "contrib/make/standard.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
