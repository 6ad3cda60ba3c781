// Where `make check` has put things. Tests run on a copy that `make install` has staged.
#pragma once

#include <string>

namespace tenon::test::built {

inline const std::string tests = TENON_TEST_DIR;
inline const std::string stage = tests + "/stage";
inline const std::string prefix = stage + TENON_PREFIX;
inline const std::string tenon = stage + TENON_BINDIR "/tenon";
inline const std::string libraries = stage + TENON_LIBDIR;
inline const std::string components = stage + TENON_COMPONENTDIR;
inline const std::string bfs = stage + TENON_EXAMPLEDIR "/bfs";
inline const std::string heat = stage + TENON_EXAMPLEDIR "/heat";
inline const std::string integrate = stage + TENON_EXAMPLEDIR "/integrate";
inline const std::string replay = stage + TENON_EXAMPLEDIR "/replay";
inline const std::string train = stage + TENON_EXAMPLEDIR "/train";
inline const std::string wordcount = stage + TENON_EXAMPLEDIR "/wordcount";
inline const std::string scenario = tests + "/scenario";
inline const std::string pmix_tool = tests + "/pmix_tool";

/// Folders of test components: those that work, those that the loader must refuse, and those that load but misbehave.
inline const std::string modules = tests + "/modules/good";
inline const std::string broken_modules = tests + "/modules/broken";
inline const std::string faulty_modules = tests + "/modules/faulty";
inline const std::string planted_modules = tests + "/modules/planted";

/// The wrappers `inner` and `outer` of each framework, which count calls, and those that break the contract on demand.
inline const std::string wrappers = tests + "/modules/wrappers";
inline const std::string unruly_modules = tests + "/modules/unruly";

/// The first folder has a transport with an extension, and the barrier that uses it. The second has one module of each
/// framework, built for the first ABI.
inline const std::string offload_modules = tests + "/modules/offload";
inline const std::string first_modules = tests + "/modules/first";

}  // namespace tenon::test::built
