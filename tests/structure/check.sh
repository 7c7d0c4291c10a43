#!/usr/bin/env bash
# A folder of generator/ includes only those above it in docs/architecture.md's table, the runtime
# includes none of them, planning never ends the process, and a type's name means one thing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

allowed=
faults=$(
    for folder in $(sed -nE 's,^\| `generator/([a-z]+)`.*,\1,p' docs/architecture.md); do
        allowed+="$folder|"
        grep -rnE '^#include "[a-z]+/' "generator/$folder" | grep -vE "\"(${allowed}shardgen|core|checkpoint)/" || true
    done
    for folder in $(find generator -mindepth 2 -name '*.c' | cut -d / -f 2 | sort -u); do
        [[ "|$allowed" == *"|$folder|"* ]] || echo "generator/$folder is not in docs/architecture.md"
    done
    grep -rnE "^#include \"(${allowed%|})/" runtime || true
    grep -rn 'arena_new()' generator | grep -vE '^generator/(main.c|base/arena|cli/|tune/|verify/|ops/(tablegen|reference).c)' |
        sed 's/$/ would end the process: use arena_scratch()/' || true
    grep -rhoE '^(typedef )?(struct|enum|union) \w+ \{|^typedef VEC\(.*\) \w+;' generator runtime |
        sed -E 's/.*[ )](\w+)( \{|;)$/\1/' | sort | uniq -d | sed 's/$/ names more than one type/'
)
[[ -z $faults ]] || { echo "$faults"; exit 1; }
