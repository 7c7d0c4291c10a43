"""Checks that the JSON Schema accepts every plan: validate.py SHARDGEN FOLDER

The plans are those of the docs and examples, and those that the other tests have left in the folder, which
is then removed. They are read as plain YAML, as an editor reads them.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "share/shardgen.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
OTHER_YAML = re.compile(r"^(jobs|title):|^ +splits:", re.MULTILINE)  # a CI workflow, or ops
MOST_ANCHORS = 16  # each may double a plan, as in the test of that limit
MISTAKES = ["layout: {}", "mesh: [2, 4]", "strict: maybe", "inputs: {x: {}}", "styles: {tp: {up: col}}"]


def complaint(text: str | bytes) -> str | None:
    plan = json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader)))  # every key becomes a string
    error = jsonschema.exceptions.best_match(VALIDATOR.iter_errors(plan))
    return f"{'.'.join(map(str, error.absolute_path))}: {error.message[:200]}" if error else None


def written_plans() -> dict[str, str]:
    files = [path for folder in ("examples", "tests") for path in (ROOT / folder).rglob("*.yaml")]
    plans = {str(path): path.read_text(encoding="utf-8") for path in files}
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        blocks = re.findall(
            r"^```yaml\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
        )
        plans |= {f"{page}, block {number}": block for number, block in enumerate(blocks, 1)}
    return {name: text for name, text in plans.items() if not OTHER_YAML.search(text)}


def kept_complaint(shardgen: str, path: Path) -> str | None:
    """Some are wrong on purpose, and some use liberties that YAML itself lacks."""
    if path.read_bytes().count(b" &") > MOST_ANCHORS:
        return None
    try:
        found = complaint(path.read_bytes())
    except yaml.YAMLError:
        return None
    if found and subprocess.run([shardgen, "plan", path], capture_output=True).returncode == 0:
        return f"{found}, in:\n{path.read_text(encoding='utf-8')}"
    return None


def main(shardgen: str, folder: Path) -> int:
    VALIDATOR.check_schema(SCHEMA)
    # Random plans by the thousand differ only in their numbers and statements.
    kept = {re.sub(rb"\d+|.* = .*\n", b"", path.read_bytes()): path for path in folder.glob("*.yaml")}
    results = {name: complaint(text) for name, text in written_plans().items()}
    results |= {path.name: kept_complaint(shardgen, path) for path in kept.values()}
    results |= {text: None if complaint(text) else "is accepted" for text in MISTAKES}
    shutil.rmtree(folder, ignore_errors=True)
    failures = [f"{name}: {found}" for name, found in results.items() if found]
    print(*failures, f"schema: {len(results) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
