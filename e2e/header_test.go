package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// One header asks for a disk that loses data, one for an option that does not exist, and one for nothing.
func TestHeadersAreObeyed(t *testing.T) {
	t.Parallel()
	const ops = ";write foo 0 4k;fsync foo"
	c := command(t, "run", "--json", "--lose", "1", "--confirm", "1", "--jobs", "1",
		written(t, "# fs: ext4;# mount: barrier=0"+ops),
		written(t, "# fs: ext4;# mount: no_such_option"+ops),
		written(t, "# fs: ext4"+ops)).expect(t, 2)
	all := c.verdicts(t)
	if len(all) != 3 || len(all[0].Findings) == 0 || all[2].Error != "" || len(all[2].Findings) > 0 {
		t.Fatalf("want findings, a refusal and a clean verdict: %+v", all)
	}
	wantText(t, all[1].Error, "no_such_option", "header")
	var used struct {
		MountOpts string `json:"mount_opts"`
	}
	check(t, json.NewDecoder(strings.NewReader(c.stdout.String())).Decode(&used))
	if all[0].FS != "ext4" || used.MountOpts != "barrier=0" {
		t.Errorf("the verdict says %q and %q", all[0].FS, used.MountOpts)
	}
}
