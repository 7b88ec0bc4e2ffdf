"""What is shown or exported gives away no more than its owner means to."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import data_of, succeed

FORMATS = "html folded pprof chrome speedscope sqlite nvvp junit".split()
# Each is a command line's arguments, with @@ for the secret.
SECRET = [
    ["--password=@@"],
    ["--db-password", "@@", "--verbose"],
    ["-passphrase", "@@"],
    ["--apiKey=@@"],
    ["--hf_token", "@@"],
    ["--key=@@"],
    ["-Djavax.net.ssl.keyStorePassword=@@"],
    ["AWS_SECRET_ACCESS_KEY=@@", "PGPASSWORD=@@", "MYSQL_PWD=@@", "SECRET_KEY_BASE=@@"],
    ["OPENAI_KEY=@@", "GITHUB_TOKEN_2=@@"],
    ["--env=DB_PASS=@@", "--set", "auth.clientSecret=@@"],
    ["postgres://app:@@@db.example.org:5432/shop"],
    ["--url=redis://:@@@localhost"],
    ["https://example.org/get?user=me&access_token=@@&page=2"],
    ["Server=db;PWD=@@;Database=shop"],
    ["-H", "Authorization: @@"],
    ['{"user": "me", "password": @@}'],
    ["-c", "cd /srv && TOKEN=@@ ./run --password @@ --port 80"],
    ["-c", "PGPASSWORD=@@ psql -h db;TOKEN=@@ ./run && mysql '--password=@@' db"],
    ["API_KEY_PROD=@@", "GITHUB_TOKEN_RO=@@", "DBPASS=@@", "--api-keys=@@", "--passwords=@@"],
    ["config[password]=@@", "PASSWORD = @@", '{"token" : @@}', '{\\"secret\\":@@}'],
    ["/usr/bin/curl", "--user-agent", "a:b", "--user", "me:@@", "-Uproxy:@@", "-u", "me"],
    ["sudo", "mysql", "-u", "login", "-P3306", "-p@@", "shop"],
    ["mysql", "-p", "shop"],
    ["sshpass", "-p", "@@", "ssh", "-p", "22", "host"],
    ["docker", "login", "-u", "me", "-p", "@@"],
    ["-c", "redis-cli ping; ls -a here && redis-cli -a @@ ping | curl -u me:@@ host"],
    ["sudo", "-u", "http", "curl", "-su", "me:@@"],
    ["-c", "mysql -e 'select 1;' -p@@"],
    ["--scheme", "https", "-api-key=@@"],
    ["smbclient", "//host/share", "--user=me%@@"],
]
INNOCENT = """--max-tokens 100 --tokenizer=gpt2 --passes=3 --key-size=2048 --key=2,2n -pass 1
    PWD=/home --password-file=/run/db --password-stdin input --no-password db --eos-token=</s>
    --sort-key name --author=me --keyboard=us --compass north http://example.org:8080/a@b
    git@example.org:me/it ssh://me@example.org/it --monkey=1 --password --verbose
    --token-dropout 0.1 test_auth::test_login secret.txt:12 org/auth:1.2 --disable-auth input
    --basic-auth -v docker://ubuntu:focal@sha256:abcd http://[::1]:80/@scope/it""".split()


def command_shown(stackfall, arguments):
    return stackfall.record("true", *arguments).json()["processes"][0]["command"]


@pytest.mark.parametrize("arguments", SECRET, ids=" ".join)
def test_a_secret_is_masked_and_nothing_else(stackfall, arguments):
    shown = command_shown(stackfall, [word.replace("@@", "hunter2") for word in arguments])
    assert shown == " ".join(["true", *arguments]).replace("@@", "***")


@pytest.mark.parametrize(
    "argument",
    [
        "--password=two hunter2 words",
        "run --password='two hunter2 words' now",
        'run --password "a \\" hunter2" now',
        "mysql://me:p@ss/hunter2@host/db",
        "https://ghp_0123456789hunter2abcdef@example.org/it",
        "Authorization: Bearer hunter2",
        "--key=1hunter2",
        "postgres://me:1234/hunter2@host",
        "mysql://me:it'shunter2@host",
        "mysql '--password=a hunter2' db",
        "tool login -password hunter2",
        "https -api-key=hunter2:id",
        "curl \\\n -u \\\n me:hunter2",
        "Server=db; Password=a hunter2; Database=shop",
        '["--password", "hunter2"]',
    ],
)
def test_no_part_of_an_awkward_secret_is_left(stackfall, argument):
    assert "hunter2" not in command_shown(stackfall, [argument])


def test_what_only_sounds_secret_stays(stackfall):
    assert command_shown(stackfall, INNOCENT) == " ".join(["true", *INNOCENT])


@pytest.mark.parametrize("sampler", ["auto", "perf"])
def test_no_view_has_a_childs_secret(stackfall, build, sampler):
    script = f"{build('deep.c')} 1 0.1 --token=hunter2 & wait"
    recording = stackfall.record("sh", "-c", script, options=["--sampler", sampler], verb="run")
    shown = [recording.result.stderr, recording.text(), recording.read("report", "--json")]
    shown += [recording.read("leaks"), succeed([stackfall.command, "top", recording.path]).stdout]
    assert "--token=***" in shown[2] and "hunter2" not in "".join(shown)
    for form in set(FORMATS) - {"nvvp"}:
        content = recording.export(form).read_bytes()
        assert b"hunter2" not in (gzip.decompress(content) if form == "pprof" else content), form


def test_an_assignment_in_place_of_the_program_is_not_repeated(stackfall):
    result = stackfall("run", "PASSWORD=hunter2/x", "true")
    assert result.returncode == 127 and "PASSWORD=***" in result.stderr
    assert "hunter2" not in result.stderr


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


def test_an_export_is_no_more_readable_than_its_recording(stackfall, build):
    recording = stackfall.record(build("deep.c"), 1, 0.3)
    export = [stackfall.command, "export", "--format", "html", recording.path]
    assert mode_of(recording.export("html")) == 0o600
    Path("old").touch(0o644)
    Path("linked").touch(0o644)
    Path("link").symlink_to("linked")
    succeed([*export, "-o", "old"])
    succeed([*export, "-o", "link"])
    with open("redirected", "w") as out:
        subprocess.run(export, stdout=out, check=True)
    with open("json", "w") as out:
        subprocess.run([stackfall.command, "report", "--json", recording.path], stdout=out)
    assert [mode_of(name) for name in ("old", "linked", "redirected", "json")] == [0o600] * 4
    succeed(["chmod", "-R", "g+rX", recording.path])
    assert mode_of(recording.export("folded")) == 0o640
    succeed(["chmod", "-R", "a+rwX", recording.path])
    assert mode_of(recording.export("folded")) == 0o644


def test_a_page_says_how_many_source_files_it_holds(stackfall, build):
    recording = stackfall.record(build("call_graph.c"))
    export = [stackfall.command, "export", "--format", "html", recording.path, "-o"]
    (line,) = succeed([*export, "page"]).stderr.splitlines()
    count = sum("lines" in file for file in data_of(Path("page"))["files"])
    assert count and re.search(f"source code from {count} files?; --source off", line)
    assert succeed([*export, os.devnull, "--source", "off"]).stderr == ""
