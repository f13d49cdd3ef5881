"""Programs that were built against any released dlpk.h keep compiling, linking and working."""

import re
import subprocess

from support.interfaces import ROOT, c_facts, frozen, prototypes

# These carry their own size, or only the library makes them and never in arrays.
MAY_GROW = {"dlpk_field", "dlpk_tensor", "dlpk_stats"}
MAY_GROW |= {"dlpk_open_options", "dlpk_loader_options", "dlpk_writer_options"}


def symbols(*arguments):
    command = ["nm", "--defined-only", "--format=posix", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {words[0] for words in map(str.split, lines) if len(words) > 2 and words[1] != "A"}


def test_the_header_the_list_of_exports_and_the_shared_library_agree(build):
    listed = {
        f"{name}@@{version}"
        for version, body in re.findall(
            r"(DLPK_[\d.]+) \{(.*?)\}", (ROOT / "include/dlpk.map").read_text(), flags=re.S
        )
        for name in re.findall(r"(dlpk_\w+);", body)
    }
    assert {name.partition("@")[0] for name in listed} == set(prototypes())
    assert symbols("--dynamic", build / "libdlpk.so") == listed
    assert frozen("v1-exports.txt") <= listed


def test_the_static_library_keeps_to_its_prefix(build):
    names = symbols("--extern-only", build / "libdlpk.a")
    assert names > set(prototypes())
    # A sanitizer marks each global with a symbol that no C program can spell.
    assert [name for name in names if not name.startswith(("dlpk_", "__odr_asan"))] == []


def test_the_python_extension_exports_only_its_entry_point(build):
    assert symbols("--dynamic", build / "python/dlpk/_native.abi3.so") == {"PyInit__native"}


def test_functions_constants_and_layouts_are_only_added_to(tmp_path):
    released, now = frozen("v1-c.txt"), set(c_facts(tmp_path))
    sizes = dict(re.findall(r"^size (\w+) = (\d+)$", "\n".join(released), flags=re.M))
    assert released - now <= {f"size {struct} = {sizes[struct]}" for struct in MAY_GROW}
    # In the padding of a released struct, an older program would leave a member to chance.
    for struct, offset in re.findall(r"^member (\w+):.* = (\d+)$", "\n".join(now - released), re.M):
        assert int(offset) >= int(sizes.get(struct, 0)), f"a member is new within {struct}"
