"""Holds Spack's recipes to `configure`. Spack itself is a mock here, so this says nothing of how Spack reads them."""

import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

SOURCE = Path(__file__).parents[2]


class Spec:
    """What a recipe asks of a concrete spec. A package is in it only if the recipe depends on it."""

    def __init__(self, spack, run_tests, variants):
        defaults = {call.args[0]: call.kwargs.get("default", ("none",)) for call in spack.variant.call_args_list}
        assert variants.keys() <= defaults.keys()
        self.variants = {name: SimpleNamespace(value=value) for name, value in (defaults | variants).items()}
        self.packages = {
            re.match(r"[\w-]+", call.args[0])[0]
            for call in spack.depends_on.call_args_list
            if (run_tests or call.kwargs.get("type") != "test")
            and ("when" not in call.kwargs or self.satisfies(call.kwargs["when"]))
        }

    def satisfies(self, condition):
        if condition.startswith("+"):
            return self.variants[condition[1:]].value
        name, value = condition.split("=")
        return value in self.variants[name].value

    def __getitem__(self, package):
        assert package in self.packages
        return SimpleNamespace(prefix=f"/opt/{package}")


@pytest.fixture
def spack(monkeypatch):
    directives = mock.Mock()
    build_systems = SimpleNamespace(AutotoolsPackage=object, PythonPackage=object)
    modules = {f"spack_repo.builtin.build_systems.{name}": build_systems for name in ("autotools", "python")}
    monkeypatch.syspath_prepend(SOURCE / "contrib/packaging")
    with mock.patch.dict(sys.modules, {"spack.package": directives, **modules}):
        yield directives


def load(package):
    return importlib.import_module(f"spack_repo.tenon.packages.{package}.package")


def arguments(spack, run_tests=False, **variants):
    package = load("tenon").Tenon()
    package.run_tests = run_tests
    package.spec = Spec(spack, run_tests, variants)
    return package.configure_args()


def test_the_recipe_gives_every_option_of_configure_and_no_other(spack):
    usage = subprocess.check_output(["sh", SOURCE / "configure", "--help"], text=True)
    option = r"--(?:with|without|enable|disable)-([a-z0-9-]+)"
    given = set(re.findall(option, " ".join(arguments(spack, run_tests=True, static_components=("all",)))))
    of_autotools = {"aix-soname", "dependency-tracking", "fast-install", "gnu-ld", "libtool-lock", "option-checking"}
    of_autotools |= {"pic", "shared", "silent-rules", "sysroot"}
    assert given == set(re.findall(option, usage)) - of_autotools - {"re2", "werror"}


def test_the_default_is_a_build_with_modules_and_without_tests(spack):
    given = arguments(spack)
    assert {"--with-ltdl=/opt/libtool", "--with-ucx=/opt/ucx", "--disable-static", "--disable-tests"} <= set(given)
    assert not re.search("gtest|static-components", " ".join(given))


@pytest.mark.parametrize("name", ["libfabric", "ucx", "openmpi", "mpich"])
def test_an_optional_library_is_spacks_or_none(spack, name):
    assert f"--with-{name}=/opt/{name}" in arguments(spack, **{name: True})
    assert f"--without-{name}" in arguments(spack, **{name: False})


def test_a_static_build_takes_any_frameworks(spack):
    given = arguments(spack, static=True, static_components=("barrier", "coll"))
    assert {"--enable-static", "--with-static-components=barrier,coll"} <= set(given)
    frameworks = {folder.name for folder in (SOURCE / "components").iterdir() if folder.is_dir()} - {"common"}
    assert set(spack.any_combination_of.call_args.args) == frameworks | {"all"}


def test_the_python_package_needs_its_release_of_tenon_and_what_pyproject_names(spack):
    project = (SOURCE / load("py_tenon").PyTenon.build_directory / "pyproject.toml").read_text()
    needed = {f"py-{name}@{version}:" for name, version in re.findall(r'"([a-z-]+)>=([0-9.]+)"', project)}
    assert needed
    assert needed | {f"tenon@={load('tenon').RELEASES[0]}"} <= {call.args[0] for call in spack.depends_on.mock_calls}
