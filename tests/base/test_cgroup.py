"""The limits of control groups, read by tests/harness/cgroup.c from made-up trees."""

import pytest

GIB = 2**30


@pytest.fixture
def limits(run_harness, tmp_path):
    """Each mount is (folder, the group that it shows, controllers or None for version 2)."""

    def read(groups, mounts, files):
        lines = ["20 1 0:5 / / rw - overlay overlay rw,lowerdir=" + "/layer:" * 2000, "cut short"]
        for folder, root, controllers in mounts:
            point = str(tmp_path / folder).replace(" ", r"\040")
            kind = f"cgroup cgroup rw,{controllers}" if controllers else "cgroup2 none rw"
            lines.append(f"30 20 0:9 {root} {point} rw,nosuid shared:4 master:1 - {kind}")
        files = {"cgroup": "\n".join(groups), "mountinfo": "\n".join(lines), **files}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        words = run_harness("cgroup", tmp_path).split()
        return tuple(None if word == "none" else int(word) for word in words)

    return read


def quota(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("text", "processors"),
    [
        ("max 100000", None),
        ("1000 100000", 1),
        ("150000 100000", 2),
        ("150000 50000", 3),
        ("", None),
    ],
)
def test_a_quota_is_rounded_up(limits, text, processors):
    files = {"v2/cpu.max": text, "v2/memory.max": "max"}
    assert limits(["0::/"], [("v2", "/", None)], files) == (processors, None)


@pytest.mark.parametrize("tightest", ["v2", "v2/a", "v2/a/b:c"])
@pytest.mark.parametrize("memory", ["memory.max", "memory.high"])
def test_the_tightest_of_a_group_and_its_ancestors_counts(limits, tightest, memory):
    files = {"v2/sibling/cpu.max": "1 100000", "v2/a/b:c/child/memory.max": 1, "memory.max": 1}
    for folder in ("v2", "v2/a", "v2/a/b:c"):
        files[f"{folder}/cpu.max"] = "300000 100000" if folder == tightest else "800000 100000"
        files[f"{folder}/{memory}"] = GIB if folder == tightest else 8 * GIB
    assert limits(["0::/a/b:c"], [("v2", "/", None)], files) == (3, GIB)


@pytest.mark.parametrize("controllers", ["cpu", "cpu,cpuacct", "cpuacct,cpu"])
@pytest.mark.parametrize("limited", ["job", "job/step"])
def test_version_1_has_a_group_for_each_controller(limits, controllers, limited):
    groups = ["5:cpuset:/other", "4:memory:/m/n", f"3:{controllers}:/job/step", "1:name=x:/other"]
    mounts = [("set", "/", "cpuset"), ("c", "/", controllers), ("mem", "/", "memory")]
    files = quota("c", -1) | quota("c/job", -1) | quota("c/job/step", -1)
    files |= quota(f"c/{limited}", 200_000) | quota("c/other", 1) | quota("set/job", 1)
    files |= {"mem/m/n/memory.limit_in_bytes": 2**63 - 4096, "mem/m/memory.limit_in_bytes": GIB}
    assert limits(groups, mounts, files) == (2, GIB)


@pytest.mark.parametrize("step", [1, -1])
def test_the_versions_may_share_the_controllers_in_any_order(limits, step):
    groups = ["4:memory:/old", "0::/new"][::step]
    mounts = [("mem", "/", "memory"), ("unified", "/", None)]
    files = {"unified/new/cpu.max": "400000 100000", "mem/old/memory.limit_in_bytes": GIB}
    assert limits(groups, mounts, files) == (4, GIB)


def test_a_container_sees_only_its_own_part_of_the_tree(limits):
    groups = ["4:memory:/pods/one", "3:cpu:/pods/one/inner"]
    mounts = [("my cpu", "/pods/one", "cpu"), ("mem", "/pods/one", "memory")]
    files = quota("my cpu/inner", 200_000) | {
        "mem/memory.limit_in_bytes": 8 * GIB,
        "mem/memory.stat": f"cache 1\nhierarchical_memory_limit {GIB}\nhierarchical_memsw_limit 1",
    }
    assert limits(groups, mounts, files) == (2, GIB)


@pytest.mark.parametrize(("group", "root"), [("/pods/one2", "/pods/one"), ("/../out", "/")])
def test_a_mount_that_does_not_show_the_group_is_ignored(limits, group, root):
    files = {"v2/cpu.max": "1 100000", "v22/memory.max": 1, "out/memory.max": 1}
    assert limits([f"0::{group}"], [("v2", root, None)], files) == (None, None)


def test_a_system_without_groups_has_no_limits(run_harness, tmp_path):
    assert run_harness("cgroup", tmp_path).split() == ["none", "none"]
