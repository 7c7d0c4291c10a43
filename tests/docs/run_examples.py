"""Runs the examples in Markdown pages and checks their links: run_examples.py SHARDGEN PAGE...

Each page gets a scratch folder. A `yaml` or `c` block whose first line is a comment that holds only a
file name is saved there. In a `console` block, each `$ command` is run there and must print the lines
that follow it, where `...` stands for any number of lines. With UPDATE=1 in the environment, a
page gets what was printed instead; read the change before you keep it.
"""

import difflib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.(?:yaml|c))\n")
CODE = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def matches(expected: str, printed: str) -> bool:
    lines = (line.rstrip() for line in expected.rstrip().splitlines())
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + r"\n" for line in lines)
    tidy = "".join(line.rstrip() + "\n" for line in printed.rstrip().splitlines())
    return re.fullmatch(pattern, tidy) is not None


def updated(expected: str, printed: str) -> str:
    """Where lines are left out, each that is shown becomes the printed one that is most like it."""
    shown, lines = expected.splitlines(), [line.rstrip() for line in printed.splitlines()]
    if any(line.strip() == "..." for line in shown):
        lines = [(difflib.get_close_matches(line, lines, 1) or [line])[0] for line in shown]
    return "".join(line + "\n" for line in lines)


def run_console(page: Path, block: str, folder: Path, env: dict[str, str]) -> Iterator[str | None]:
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, expected = re.split(r"(?<!\\)\n", entry, maxsplit=1)
        printed = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ).stdout
        if "UPDATE" in env and not matches(expected, printed):
            expected = updated(expected, printed)
            page.write_text(
                page.read_text(encoding="utf-8").replace(entry, f"{command}\n{expected}"), "utf-8"
            )
        yield None if matches(expected, printed) else f"`{command}` printed:\n{printed}"


def check_page(page: Path, env: dict[str, str]) -> Iterator[str | None]:
    """Yields a complaint, or None, for each command and link."""
    text = page.read_text(encoding="utf-8")
    for target in LINK.findall(CODE.sub("", BLOCK.sub("", text))):
        yield None if (page.parent / target).exists() else f"the link to {target} leads nowhere"
    with tempfile.TemporaryDirectory() as scratch:
        for language, block in BLOCK.findall(text):
            if language == "console":
                yield from run_console(page, block, Path(scratch), env)
            elif named := FILE_NAME.match(block):
                path = Path(scratch, named[1])
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(block, encoding="utf-8")


def main(program: Path, pages: list[Path]) -> int:
    env = os.environ | {"PATH": f"{program.resolve().parent}:{os.environ['PATH']}"}
    results = [(page, complaint) for page in pages for complaint in check_page(page, env)]
    failures = [f"{page}: {complaint}" for page, complaint in results if complaint]
    print(*failures, f"docs: {len(results) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(page) for page in sys.argv[2:]]))
