"""Runs a command with DATABASE_URL naming a scratch database that has had every migration."""

import os
import subprocess
import sys
from pathlib import Path

import psycopg
from harness.services import Postgres

MIGRATIONS = Path(__file__).resolve().parents[2] / "migrations"


def main(command: list[str]) -> int | str:
    postgres = Postgres()
    with postgres.scratch_database() as database:
        for migration in sorted(MIGRATIONS.glob("*.sql"), key=lambda file: int(file.name.split("_")[0])):
            try:
                postgres.execute(migration.read_text(), database)
            except psycopg.Error as error:
                return f"error: {migration}: {error}"
        url = f"postgres://postgres@127.0.0.1:{postgres.port}/{database}"
        return subprocess.run(command, env={**os.environ, "DATABASE_URL": url}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
