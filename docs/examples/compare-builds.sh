#!/bin/bash
# Usage: compare-builds.sh LAB_FILE|local BASE_REVISION OUT [pollbench versus options]
# Builds the dataplane of a base revision and of this checkout, measures the two in turns,
# and exits 1 if this one is slower.
set -euo pipefail
lab=(--lab "$(realpath "$1")")
[ "$1" != local ] || lab=()
base_revision=$2 out=$3
shift 3
# Queues behind whoever holds the lab's lock.
lab+=(--wait 2h)

make .venv/installed
base=$(mktemp -d)
trap 'rm -rf "$base"' EXIT
git archive "$base_revision" | tar -x -C "$base"

# Provisions from one tree's source, and prints where the build is on the DUT.
build() {
    export PYTHONPATH=$1/.pkg
    .venv/bin/python -m pollbench provision "${lab[@]}" >&2 &&
        .venv/bin/python -c 'from pollbench.testbed.build import build_folder as f; print(f("~"))'
}
old=$(build "$base")
new=$(build "$PWD")
if [ "$old" = "$new" ]; then
    echo "The dataplane is the same in both: nothing to compare."
    exit 0
fi

[ $# -gt 0 ] || set -- --set rate=1Mpps,max --within 5min
.venv/bin/pollbench versus "${lab[@]}" --base "build=$old" --new "build=$new" --out "$out" \
    --junit "$out/junit.xml" --markdown "$out/summary.md" "$@"
