#!/usr/bin/env bash
# check_symbols.sh COMPILER PLANNER RUNTIME: the libraries define only sg_ symbols, as they are and
# as one shared library, and nothing in them can print or end the process.
set -euo pipefail
shared=$(mktemp)
trap 'rm -f "$shared"' EXIT
"$1" -shared -o "$shared" -Wl,--whole-archive "$2" -Wl,--no-whole-archive "$3"

defined=$(nm --extern-only --defined-only "$2" "$3" && nm --dynamic --defined-only "$shared")
[[ $(grep -c ' T sg_plan_make$' <<<"$defined") == 2 ]]
faults=$(
    awk 'NF == 3 && $3 !~ /^sg_/' <<<"$defined"
    objdump --reloc "$2" "$3" | grep -E ' (_?exit|abort|stdout|stderr|puts|printf|perror)\b' || true
)
[[ -z $faults ]] || { echo "$faults"; exit 1; }
