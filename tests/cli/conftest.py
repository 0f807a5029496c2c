import fcntl
import json
import os
import pty
import subprocess
import termios
from contextlib import suppress

import pytest


class Shell:
    """Runs `maas` in a folder that is also its home, with none of the user's own variables."""

    def __init__(self, home, variables=()):
        self.home = home
        self.variables = {"HOME": str(home), "TERM": "xterm", "RUST_BACKTRACE": "1", **dict(variables)}
        self.context_file = home / ".config/maas/contexts.yaml"

    def having(self, **variables):
        return Shell(self.home, self.variables | variables)

    def signed_in_as(self, caller):
        username, password = caller.auth
        return self.having(
            MAAS_URL=caller.url, MAAS_USERNAME=username, MAAS_PASSWORD=password, MAAS_NAMESPACE=caller.namespace or ""
        )

    def write(self, name, content):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def start(self, *arguments, **options):
        command = [os.environ["MAAS_CLI"], *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.home, env=self.variables, start_new_session=True, **options)

    def __call__(self, *arguments, expect=0, input=""):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with self.start(*arguments, text=True, **pipes) as process:
            done = subprocess.CompletedProcess(arguments, None, *process.communicate(input))
        assert process.returncode == expect, done.stdout + done.stderr
        assert not any(sign in done.stderr for sign in ("\x1b", "has a bug", "backtrace", '"reason"')), done.stderr
        return done

    def fails(self, *arguments, **options):
        """Its standard error."""
        return self(*arguments, expect=1, **options).stderr

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "-o", "json", **options).stdout)

    def rows(self, *arguments):
        """The words of each line of a table, without the headings."""
        return [line.split() for line in self(*arguments).stdout.splitlines()[1:]]

    def on_terminal(self, *arguments, answers=(), expect=0, stdin=None):
        """All that a terminal shows. An answer is the text to wait for, and a function that gives what to type."""
        screen, device = pty.openpty()
        streams = {"stdin": stdin or device, "stdout": device, "stderr": device}
        process = self.start(*arguments, preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY), **streams)
        os.close(device)
        shown = b""
        try:
            for question, answer in answers:
                while question.encode() not in shown:
                    shown += os.read(screen, 4096)
                # What is typed before the echo goes off is thrown away.
                while question.startswith(("Password", "Token")) and termios.tcgetattr(screen)[3] & termios.ECHO:
                    pass
                os.write(screen, f"{answer()}\n".encode())
            with suppress(OSError):
                while part := os.read(screen, 4096):
                    shown += part
            assert process.wait() == expect, shown.decode()
        finally:
            process.kill()
            os.close(screen)
        return shown.decode()


@pytest.fixture
def shell(tmp_path):
    """With no server and no credentials."""
    return Shell(tmp_path)


@pytest.fixture
def as_agent(shell, agent):
    return shell.signed_in_as(agent)


@pytest.fixture
def as_manager(shell, maas):
    return shell.signed_in_as(maas.manager)


@pytest.fixture(scope="session")
def topic():
    """topic(name, *lines): the text of a document, with these further lines in its `spec`."""

    def document(name, *lines, kind="topic", namespace="${NAMESPACE}"):
        spec = ["classifier:", f"  name: {name}", f"  namespace: {namespace}", *lines]
        return f"---\napiVersion: nc.maas.kafka/v2\nkind: {kind}\nspec:\n" + "".join(f"  {line}\n" for line in spec)

    return document
