#!/usr/bin/env bash
# Prints how many statements of the engine, the oracle and the campaign the tests cover that need no QEMU.
# Fails if that is less than 75% for any of them. A part counts only the tests in its own folders.
set -euo pipefail
cd "$(dirname "$0")/.."

go=${GO:-go}
least=75
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT
status=0

# measure NAME PATTERN
measure() {
	local packages
	packages=$("$go" list "$2" | grep -v /enginetest | paste -sd,)
	"$go" test -short -coverpkg="$packages" -coverprofile="$profile" "$2" | sed 's/\tcoverage:.*//' >&2
	# A block has a line from each test program: its place, its statements, and whether it has run.
	awk -v name="$1" -v least=$least '
		NR > 1 { size[$1] = $2; if ($3 > 0) ran[$1] = 1 }
		END {
			for (block in size) { all += size[block]; if (block in ran) covered += size[block] }
			printf "%-8s %.1f%% of %d statements\n", name, 100 * covered / all, all
			exit (100 * covered < least * all)
		}' "$profile" || status=1
}

measure engine ./internal/engine/...
measure oracle ./verifier/...
measure campaign ./internal/campaign/...
if ((status != 0)); then
	echo "cover: each part needs $least%" >&2
fi
exit $status
