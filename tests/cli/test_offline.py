"""What needs no server: `maas validate`, completions, usage, and output that nobody reads."""

import os
import subprocess

import pytest
from harness.docs import ROOT


def test_every_example_is_valid(shell):
    assert shell("validate", "-f", ROOT / "config/maas-configuration.yaml").stdout == "Valid: 2 documents.\n"
    for example in (ROOT / "config/examples").rglob("*.yaml"):
        assert shell.json("validate", "-f", example)["documents"] > 0


@pytest.mark.parametrize("encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_an_error_shows_its_line_and_a_hint(shell, topic, encoding, line_end):
    shell.write("a.yaml", topic("café", "numPartition: 3").replace("\n", line_end).encode(encoding))
    assert shell.fails("validate", "-f", "a.yaml") == (
        "error: spec: unknown key `numPartition`\n"
        " --> a.yaml:8:3\n"
        "  |\n"
        "8 |   numPartition: 3\n"
        "  |   ^^^^^^^^^^^^\n"
        "  |\n"
        "  = hint: did you mean `numPartitions`?\n"
        "\n"
        "error: the configuration has 1 error\n"
    )


def test_errors_of_every_source_are_listed(shell, topic):
    shell.write("a.yaml", topic("a", "wrong: 1"))
    with_shared = shell.having(MAAS_CONFIG=topic("b", "amiss: 1"))
    errors = with_shared.json("validate", "-f", "a.yaml", "-", input="a: [", expect=1)["errors"]
    assert {error["file"] for error in errors} == {"a.yaml", "MAAS_CONFIG", "<stdin>"}
    assert "8 |   amiss: 1" in with_shared.fails("validate", "-f", "a.yaml")


def test_a_folder_gives_each_config_file_once(shell, topic):
    for name in "a.yaml", "deep/b.YML", ".hidden/c.yaml", "notes.txt":
        shell.write(f"app/{name}", topic(name[-6:], "wrong: 1"))
    (shell.home / "app/deep/loop").symlink_to("..")
    (shell.home / "app/same.yaml").symlink_to("a.yaml")
    errors = shell.json("validate", "-f", "app", "-f", "app/a.yaml", expect=1)["errors"]
    assert [error["file"] for error in errors] == ["app/a.yaml", "app/deep/b.YML"]


def test_input_that_cannot_be_read_is_named(shell):
    shell.write("latin.yaml", b"a: b\nc: caf\xe9\n")
    shell.write("none/notes.txt", "")
    for name in "ab":
        shell.write(f"large/{name}.yaml", "#" * (3 << 20))
    for path, cause in {
        "absent.yaml": "cannot read absent.yaml: No such file",
        "latin.yaml": "cannot read latin.yaml: line 2: the text is not UTF-8",
        "none": "there is no .yaml, .yml or .json file in none",
        "/dev/zero": "it is over the limit of 4 MiB",
        "large": "the files together are over the limit of 4 MiB",
        "-": "the input is empty",
    }.items():
        assert cause in shell.fails("validate", "-f", path)


def test_bash_completes_commands_and_kinds(shell):
    script = shell("completions", "bash").stdout
    ask = 'COMP_WORDS=(maas get ten); COMP_CWORD=2; _maas maas ten get; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash"], input=f"{script}\n{ask}", text=True) == "tenant-topics tenants\n"
    assert shell("completions", "zsh").stdout.startswith("#compdef maas")


@pytest.mark.parametrize(
    "command",
    [
        "plan",
        "get topcs",
        "get topics -o xml",
        "drift --check --repair",
        "get topics --token a --username b",
        "namespace onboard a,b",
        "namespace onboard _GLOBAL",
        "account add ann --role agent",
        "context set new",
    ],
)
def test_wrong_usage_is_status_2(shell, command):
    assert shell(*command.split(), expect=2).stderr.startswith("error: ")


@pytest.mark.parametrize("command, status", [("completions bash", 0), ("--help", 0), ("validate -f absent", 1)])
def test_a_closed_pipe_changes_no_status(shell, command, status):
    reader, writer = os.pipe()
    os.close(reader)
    assert shell.start(*command.split(), stdout=writer, stderr=writer).wait() == status
    os.close(writer)


def test_a_full_disk_is_a_failure(shell):
    with open("/dev/full", "w") as full, shell.start("completions", "bash", stdout=full, stderr=subprocess.PIPE) as run:
        assert run.stderr.read().startswith(b"error: cannot write to standard output")
    assert run.returncode == 1
