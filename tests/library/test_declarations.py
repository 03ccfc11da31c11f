"""No declaration of the C and C++ headers changes unnoticed."""

import shutil

import pytest

import headers


@pytest.fixture(scope="module")
def declared():
    return headers.declarations()


def test_nothing_that_is_pinned_is_gone_or_changed(declared):
    assert sorted(headers.pinned() - declared) == []


def test_all_that_is_offered_is_pinned(declared):
    assert sorted(declared - headers.pinned()) == [], "run tests/library/headers.py"


def test_each_op_has_its_number_in_c(declared):
    def after(prefix):
        return {line.removeprefix(prefix).lower() for line in declared if line.startswith(prefix)}

    assert "max_pool = 0" in after("poolkit::Op::")
    assert after("POOLKIT_OP_") == after("poolkit::Op::")


def test_each_kind_of_break_is_seen(tmp_path):
    breaks = [
        ("options.h", "bool check = true;", "bool check = false;", "RunOptions::check"),
        ("options.h", "{ bilinear, nearest }", "{ nearest, bilinear }", "CropMethod::nearest"),
        (
            "options.h",
            "  int64_t axis = 0;",
            "  int first;\n  int64_t axis = 0;",
            "GatherOptions::axis",
        ),
        ("plan.h", "kernel() const;", "kernel();", "Plan::kernel"),
        ("device.h", "cuda(int index = 0)", "cuda(int index)", "Device::cuda"),
        (
            "poolkit.h",
            "int32_t poolkit_get_num_threads",
            "int64_t poolkit_get_num_threads",
            "poolkit_get_num_threads",
        ),
    ]
    include = shutil.copytree(headers.INCLUDE, tmp_path / "include")
    for header, old, new, _ in breaks:
        path = include / "poolkit" / header
        path.write_text(path.read_text().replace(old, new))
    lost = "\n".join(headers.pinned() - headers.declarations(include))
    assert [name for *_, name in breaks if name not in lost] == []
