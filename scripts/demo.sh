#!/usr/bin/env bash
# Shows one clean workload and one finding. Exits 0 if it showed both.
set -euo pipefail
cd "$(dirname "$0")/.."

# finds WORKLOAD FLAG... succeeds if powercut reports a finding. A failure of the tool ends the demo.
finds() {
	local status=0 word
	printf '$ bin/powercut run'
	for word; do
		if [[ $word == *' '* ]]; then printf ' "%s"' "$word"; else printf ' %s' "$word"; fi
	done
	echo
	bin/powercut run "$@" || status=$?
	if ((status > 1)); then
		echo "demo: powercut failed with exit code $status; bin/powercut doctor may say why" >&2
		exit "$status"
	fi
	((status == 1))
}

echo "1. A workload on which ext4 keeps its promises."
if finds workloads/bench-small.pcw --fs ext4; then
	echo "demo: that workload should have been clean" >&2
	exit 1
fi

echo
echo "2. A real kernel bug, in ext4 with fast commits."
if finds workloads/xfstests-generic-764.pcw --fs ext4 --mkfs-opts "-O fast_commit"; then
	exit 0
fi

echo
echo "This kernel does not show that bug; it may have been fixed. What follows is no kernel bug"
echo "but a control: barrier=0 tells ext4 not to flush the disk, so a power cut can damage it."
if ! finds workloads/bench-small.pcw --fs ext4 --mount-opts barrier=0; then
	echo "demo: the control should have given a finding" >&2
	exit 1
fi
