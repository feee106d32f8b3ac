package hook

import (
	"strings"
	"testing"
)

func TestRewrite(t *testing.T) {
	isImage := func(path string) bool { return path == "a.img" || path == "a,b.img" }
	for args, want := range map[string]string{
		"-m 64":                     "-m 64 -drive if=virtio,file=x,,y",
		"-hda a.img -hdb b.img":     "-hda x,y -hdb b.img",
		"-m 64 a.img":               "-m 64 x,y",
		"-drive file=b.img a.img":   "-drive file=b.img x,y",
		"--drive if=ide,file=a.img": "--drive if=ide,file=x,,y",
		"-drive file=a,,b.img,format=qcow2,serial=1,,2": "-drive file=x,,y,serial=1,,2",

		"-drive file=a.img,snapshot=yes":          "with snapshot=yes",
		"-drive file=a.img,cache=unsafe":          "with cache=unsafe",
		"-snapshot":                               "with -snapshot",
		"-hda a.img -drive file=a.img":            "more than once",
		"-blockdev driver=file,filename=a.img":    "cannot be hooked",
		`-blockdev {"file":{"filename":"a.img"}}`: "cannot be hooked",
	} {
		words, err := rewrite(strings.Fields(args), isImage, "x,y")
		got := strings.Join(words, " ")
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %q and %v, want %q", args, got, err, want)
		}
	}
}
