from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.python import PythonPackage
from spack_repo.tenon.packages.tenon.package import RELEASES, TARBALL


class PyTenon(PythonPackage):
    """Teams, collectives and symmetric arrays for clusters, and a backend for torch.distributed."""

    url = TARBALL
    manual_download = True
    build_directory = "bindings/python"

    license("BSD-3-Clause")

    for release in RELEASES:
        version(release)
        depends_on(f"tenon@={release}", type=("build", "link", "run"), when=f"@={release}")

    # The package's build has no option for it. It builds the backend if it can import PyTorch.
    variant("torch", default=False, description="Build tenon.torch, the backend for torch.distributed")

    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("ninja", type="build")
    depends_on("py-nanobind@2.5:", type="build")
    depends_on("py-scikit-build-core@0.10:", type="build")

    depends_on("python@3.10:", type=("build", "link", "run"))
    depends_on("py-numpy@1.23:", type=("build", "run"))
    depends_on("py-torch@2.12: +distributed", type=("build", "link", "run"), when="+torch")

    # Spack would otherwise also import tenon.torch as a test, which fails without PyTorch.
    import_modules = ["tenon"]
