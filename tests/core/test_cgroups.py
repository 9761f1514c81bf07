import pytest

from eigenspace.core.cgroups import read_memory_limits

VERSIONS = {
    "v1": ("5:cpu,cpuacct:/other\n4:memory:{}\n0::/\n", "cgroup cgroup rw,memory", "memory.limit_in_bytes"),
    "v2": ("0::{}\n", "cgroup2 cgroup2 rw,nsdelegate", "memory.max"),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("cgroup_path", "mount_root", "contents", "expected"),
    [
        ("/", "/", {"": 1000}, {1000}),
        ("/", "/", {"": "max"}, set()),
        (
            "/slurm/job:7/step/task",
            "/",
            {"slurm": 9000, "slurm/job:7": 2000, "slurm/job:7/step/task": "max", "slurm/job:8": 10},
            {9000, 2000},
        ),
        ("/docker/a b/inner", r"/docker/a\040b", {"": 5000, "inner": 3000, "sibling": 10}, {5000, 3000}),
        ("/docker/abc", "/", {"": 5000}, {5000}),
    ],
    ids=["container", "unlimited", "slurm", "mounted subtree", "invisible path"],
)
def test_limits_of_own_cgroup_and_all_ancestors_are_read(
    tmp_path, version, cgroup_path, mount_root, contents, expected
):
    membership, filesystem, file_name = VERSIONS[version]
    for directory, limit in contents.items():
        (tmp_path / "mount" / directory).mkdir(parents=True, exist_ok=True)
        (tmp_path / "mount" / directory / file_name).write_text(f"{limit}\n")
    (tmp_path / "cgroup").write_text(membership.format(cgroup_path))
    mount_point = (tmp_path / "mount").as_posix().replace(" ", r"\040")
    (tmp_path / "mountinfo").write_text(
        "22 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"
        f"36 32 0:33 {mount_root} {mount_point} rw,relatime shared:9 - {filesystem}\n"
    )
    assert set(read_memory_limits(str(tmp_path))) == expected


def test_system_without_cgroups_has_no_limits(tmp_path):
    assert read_memory_limits(str(tmp_path)) == []
