package kernel

import (
	"slices"
	"strings"
	"testing"
)

func TestQueries(t *testing.T) {
	var listed []debPackage
	for entry := range strings.FieldsSeq(`
		5.10.0-46-amd64=5.10.262-1 6.1.0-47-amd64=6.1.170-3 6.1.0-59-amd64=6.1.195-1
		6.1.0-0.deb11.52-amd64=6.1.180-1~deb11u1
		6.12.9+bpo-amd64=6.12.9-1~bpo12+1 6.12.57+deb13-amd64=6.12.57-1 6.12.57+deb13-amd64-unsigned=6.12.57-1
		6.12.99+deb13-cloud-amd64=6.12.99-1 6.12.99+deb13-rt-amd64=6.12.99-1 6.12.99+deb13-amd64-dbg=6.12.99-1
		6.12.99-1-generic=6.12.99-1 6.12-amd64-signed-template=6.12.99-1
		6.16.3+deb13-amd64=6.16.3-1~bpo13+1 6.16.12+deb13-amd64=6.16.12-1~bpo13+1
		7.3-amd64=7.3~rc7-1~exp1 7.3.8+deb13-amd64=7.3.8-1~bpo13+1 7.2.13+deb14-amd64=7.2.13-1 amd64=7.3.8-1`) {
		name, version, _ := strings.Cut(entry, "=")
		listed = append(listed, debPackage{imagePrefix + name, version})
	}
	for text, want := range map[string]string{
		"": "6.12.57+deb13-amd64-unsigned", "newest": "7.3.8+deb13-amd64", "5.10": "5.10.0-46-amd64",
		"6.1": "6.1.0-59-amd64", "6.1.170": "6.1.0-47-amd64", "v6.1.180": "6.1.0-0.deb11.52-amd64",
		"6.16": "6.16.12+deb13-amd64", "7.3": "7.3.8+deb13-amd64", "7.3-rc7": "7.3-amd64",
		"6.16.3+deb13-amd64": "6.16.3+deb13-amd64", "6.12.99+deb13-rt-amd64": "6.12.99+deb13-rt-amd64",
		"5.1": "", "6.1.17": "", "6.1.0": "", "7.3.0": "", "6.12.99": "",
	} {
		got := ""
		unfit := func(p debPackage) bool { return !query{imagePrefix, text}.fits(p) }
		if fitting := slices.DeleteFunc(slices.Clone(listed), unfit); len(fitting) > 0 {
			got = strings.TrimPrefix(slices.MaxFunc(fitting, comparePackages).name, imagePrefix)
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzVersion(f *testing.F) {
	for _, text := range []string{"6.1", "v6.1.170", "7.3~rc7", "99999999999999999999.1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, ok := parseVersion(text); ok != (isVersion(text) && text != newest) || !v.includes(v) {
			t.Errorf("%q gives %+v, %v", text, v, ok)
		}
	})
}
