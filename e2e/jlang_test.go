package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const jlangHead = "# define;test;A;B;foo;A/foo;;# declare;local_checkpoint;;# setup;"

func TestJlangInAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	text := jlangHead + "mkdir A 0777;# run;open Afoo O_RDWR|O_CREAT 0777;mmapwrite Afoo 0 8192;checkpoint 0;" +
		"rmdir A;rename A B;fsync Afoo;checkpoint 1;close Afoo;"
	// ACE leaves the C++ that it makes of each file beside it.
	for _, name := range []string{"j-lang1", "j-lang1.cpp"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, ";", "\r\n")), 0o644))
	}
	v := run(t, 0, dir, "--fs", "ext4", "--lose", "0")
	if filepath.Base(v.Workload) != "j-lang1" || v.Flushes == 0 || v.Recoveries == 0 || v.Decided != v.States {
		t.Errorf("the verdict is %+v", v)
	}
}

func TestJlangIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		jlangHead + "# run;sync;chattr foo":      `w.pcw:14: "chattr" is not a verb of j-lang`,
		"# J2-Lang;file1 foo Afoo;unlink $file1": "w.pcw:1: this is j2-lang",
	} {
		wantText(t, command(t, "run", written(t, text), "--fs", "ext4").expect(t, 2).stderr.String(), want)
	}
}
