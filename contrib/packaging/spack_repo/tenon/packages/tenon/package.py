import os

from spack.package import any_combination_of, conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

# Newest first. A tarball holds this recipe, so the recipe cannot hold its checksum.
RELEASES = ["0.2.0"]

# Tenon has no home page, so Spack takes the tarball from the current folder, or from a mirror.
TARBALL = f"file://{os.getcwd()}/tenon-{RELEASES[0]}.tar.gz"

# The NAME of configure's --with-NAME=DIR, and Spack's package. RE2 is left to pkg-config, which also names its Abseil.
REQUIRED = {
    "boost": "boost",
    "cli11": "cli11",
    "fmt": "fmt",
    "hwloc": "hwloc",
    "json": "nlohmann-json",
    "ltdl": "libtool",
    "pmix": "pmix",
    "xxhash": "xxhash",
}
FOR_TESTS = {"gtest": "googletest", "rapidcheck": "rapidcheck"}

# For these, the variant, the option and the package have one name.
OPTIONAL = ["libfabric", "ucx", "openmpi", "mpich"]


class Tenon(AutotoolsPackage):
    """A communication and task runtime for clusters, for C++, OpenSHMEM and unchanged MPI programs."""

    url = TARBALL
    manual_download = True

    license("BSD-3-Clause")

    for release in RELEASES:
        version(release)

    variant("libfabric", default=True, description="Build the transport ofi")
    variant("ucx", default=True, description="Build the transport ucx")
    variant("openmpi", default=True, description="Build `tenon mpi` for Open MPI's ABI")
    variant("mpich", default=False, description="Build `tenon mpi` for MPICH's ABI, which its derivatives share")
    variant("static", default=False, description="Also install libtenon.a")
    variant(
        "static_components",
        values=any_combination_of("all", "barrier", "coll", "pacer", "rcache", "scheduler", "transport"),
        description="Link the components of these frameworks into the library",
    )
    variant("precompiled_headers", default=True, description="Precompile headers. Turn it off for ccache")

    requires("platform=linux", msg="Tenon runs only on Linux")
    conflicts("%gcc@:11", msg="Tenon needs g++ 12 or later")
    conflicts("%clang@:18", msg="Tenon needs Clang 19 or later")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2:", type="build")
    depends_on("nlohmann-json@3.9:", type="build")

    depends_on("boost+context context-impl=fcontext")
    depends_on("fmt@8: +shared")
    depends_on("hwloc@2.5:")
    depends_on("libtool", type="link")
    depends_on("pmix@4.2:")
    depends_on("re2+shared")
    depends_on("xxhash@0.8:")
    depends_on("libfabric@1.11:", when="+libfabric")
    depends_on("ucx@1.13:", when="+ucx")

    # The binding needs only mpi.h, and uses the MPI library of the program that it runs under.
    depends_on("openmpi@4:", type="build", when="+openmpi")
    depends_on("mpich@4:", type="build", when="+mpich")

    depends_on("googletest+gmock", type="test")
    depends_on("rapidcheck", type="test")

    def configure_args(self) -> "list[str]":
        spec = self.spec
        packages = {**REQUIRED, **FOR_TESTS} if self.run_tests else REQUIRED
        arguments = [f"--with-{name}={spec[package].prefix}" for name, package in packages.items()]
        for name in OPTIONAL:
            arguments.append(
                f"--with-{name}={spec[name].prefix}" if spec.satisfies(f"+{name}") else f"--without-{name}"
            )

        features = {
            "static": spec.satisfies("+static"),
            "precompiled-headers": spec.satisfies("+precompiled_headers"),
            "tests": self.run_tests,
        }
        arguments += [f"--{'enable' if is_on else 'disable'}-{name}" for name, is_on in features.items()]

        if not spec.satisfies("static_components=none"):
            arguments.append("--with-static-components=" + ",".join(spec.variants["static_components"].value))
        return arguments
