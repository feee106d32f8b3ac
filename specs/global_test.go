package specs_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func TestStatesOfBtrfsFromItsTools(t *testing.T) {
	output := strings.Split(`ID 256 gen 9 top level 5 path A/S
ID 257 gen 9 top level 256 path A/S/a b
ID 258 gen 9 top level 5 path S
ID 259 gen 9 top level 0 path DELETED
WARNING: qgroup data inconsistent, rescan recommended
Qgroupid    Referenced    Exclusive  Max referenced  Max exclusive Parent     Path
0/5              16384        16384        33554432           none 1/1        <toplevel>
0/256            16384        16384            none           none -          A/S
1/1                  0            0            none           none -          <0 member qgroups>`, "\n")
	got := map[string]string{}
	for _, s := range loadProfile(t, "btrfs").Global {
		if strings.HasPrefix(s.Name, "list of") {
			s.Items(got, regexp.MustCompile(s.Lines), output)
		}
	}
	want := map[string]string{
		"list of subvolumes: S": "present, present", "list of subvolumes: a b": "present",
		"list of qgroups: 0/5": "33554432 none 1/1", "list of qgroups: 1/1": "none none -",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const queryIoctls = `ioctl$ASK(fd fd, cmd const[1], arg ptr[inout, question])
ioctl$FILE(fd fd, cmd const[2], other fd)
question {
	id	int16
	inner	answer
}
answer {
	count	int16
	name	string["", 4]
}
`

func TestQueries(t *testing.T) {
	p := loadProfile(t, "toy", writeSpec(t, "toy", minimal+`
[[state]]
name = "name"
file_system = true
ioctl = "ASK"
with = ["id=7"]
field = "inner.name"
if = { ioctl = "ASK", field = "inner.count" }
`, queryIoctls))
	s, filled := p.Global[0], []byte{7, 0, 1, 1, 'a', 'b', 0, 'x'}
	if s.Query.Argument[0] != 7 || s.Query.Answer(filled) != "ab" || s.If.Answer(filled) != "257" || s.If.Answer(s.If.Argument) != "" {
		t.Errorf("got %+v if %+v", s.Query, s.If)
	}
}

func TestFaultsInStatesAndBackgroundWork(t *testing.T) {
	const state, work = "[[state]]\nname = 's'\nfile_system = true\n", "[[background]]\nname = 'b'\n"
	for text, want := range map[string]string{
		state:                                    "either ioctl or run",
		state + "ioctl = 'ASK'\nfield = 'inner'": "neither a number nor a text",
		state + "ioctl = 'ASK'\nfield = 'id.x'":  "neither a number nor a text",
		state + "ioctl = 'ASK'\nfield = 'id'\nwith = ['no=1']":        "no",
		state + "ioctl = 'ASK'\nfield = 'id'\nmask = 1":               "mask and opaque",
		state + "run = ['ls']":                                        "run and lines go together",
		state + "run = ['ls']\nlines = 'x'":                           "needs a group",
		state + "run = ['ls']\nlines = '('":                           "missing closing",
		"[[state]]\nname = 's'\nrun = ['ls']":                         "go with file_system",
		work + "run = []":                                             "must start with a program",
		work + "ioctl = 'FILE'\nwith = ['other=.']":                   "holds a descriptor",
		work + "ioctl = 'ASK'\nwhile = { ioctl = 'NO', field = 'x' }": "does not describe",
		"[[after_mount]]\nioctl = 'ASK'":                              "needs a name of its own",
		"[[after_mount]]\nname = 'key'\nioctl = 'NO'":                 "does not describe",
		"[root]\nunless = ['x']":                                      "root needs an option",
	} {
		if _, err := specs.Load(writeSpec(t, "toy", minimal+text, queryIoctls)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheUserMayChooseTheRoot(t *testing.T) {
	for options, want := range map[string]bool{"": true, "compress": true, "subvol=home": false, "subvolid=257": false} {
		p := profile(t, builtInSpec(t, "btrfs"), specs.Options{Mount: options})
		if got := slices.Contains(strings.Split(p.MountOptions, ","), "subvolid=5"); got != want {
			t.Errorf("%q gives %q", options, p.MountOptions)
		}
	}
}

// A built-in spec gains declarations over time, which a user's spec that extends it may have had first.
func TestOwnDeclarationsHideInheritedOnes(t *testing.T) {
	spec := loadSpec(t, "mine", writeSpec(t, "mine", `extends = "btrfs"`, `
define FS_IOC_SETFSLABEL 0x41009432
ioctl$FS_IOC_SETFSLABEL(fd fd_root, cmd const[FS_IOC_SETFSLABEL], arg ptr[in, string[labels, 256]])
labels = "mine"
btrfs_ioctl_search_key {
	other	int8
}
`))
	w, err := workload.Parse("w", []byte("ioctl FS_IOC_SETFSLABEL ."), spec.Ioctls())
	if err != nil {
		t.Fatal(err)
	}
	if label := string(w.Ops[0].Call.Buffers[0][:5]); label != "mine\x00" {
		t.Errorf("the label is %q", label)
	}
	if q := profile(t, spec, specs.Options{}).Background[0].While; q.Offset != 64 {
		t.Errorf("the inherited query has changed: its answer is at %d", q.Offset)
	}
}
