package hook

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// rewrite returns QEMU's arguments with disk, a file name in QEMU's terms, in place of the image.
// If they do not name the image, the disk is added as a virtio one.
func rewrite(args []string, isImage func(path string) bool, disk string) ([]string, error) {
	args = slices.Clone(args)
	named := 0
	for i := range args {
		option := ""
		if i > 0 && strings.HasPrefix(args[i-1], "-") {
			option = strings.TrimLeft(args[i-1], "-")
		}
		switch items := splitItems(args[i]); {
		case args[i] == "-snapshot" || args[i] == "--snapshot":
			return nil, errors.New("with -snapshot no write reaches the hook; leave it out, " +
				"since the image is never changed anyway")
		case args[i] == "-daemonize" || args[i] == "--daemonize":
			return nil, errors.New("with -daemonize QEMU would outlast the hook; leave it out")
		case isImage(args[i]) && option != "cdrom":
			args[i] = disk
			named++
		case option == "drive" && slices.ContainsFunc(items, names("file=", isImage)):
			var err error
			args[i], err = rewriteDrive(items, disk)
			if err != nil {
				return nil, err
			}
			named++
		case mentions(args[i], isImage):
			return nil, fmt.Errorf("the image cannot be hooked where %q names it; "+
				"give it as -drive file=IMAGE or -hda IMAGE, or leave it out", args[i])
		}
	}
	switch named {
	case 0:
		return append(args, "-drive", "if=virtio,file="+escape(disk)), nil
	case 1:
		return args, nil
	}
	return nil, errors.New("QEMU's command names the image more than once")
}

func names(key string, isImage func(string) bool) func(item string) bool {
	return func(item string) bool {
		path, ok := strings.CutPrefix(item, key)
		return ok && isImage(path)
	}
}

// mentions looks at each value of a list of options, or of JSON.
func mentions(arg string, isImage func(string) bool) bool {
	return slices.ContainsFunc(strings.Split(arg, `"`), isImage) ||
		slices.ContainsFunc(splitItems(arg), func(item string) bool {
			_, value, _ := strings.Cut(item, "=")
			return isImage(value)
		})
}

func rewriteDrive(items []string, disk string) (string, error) {
	var kept []string
	for _, item := range items {
		key, value, _ := strings.Cut(item, "=")
		on := !slices.Contains([]string{"off", "no", "false", "n"}, value)
		switch {
		case item == "cache=unsafe" ||
			on && slices.Contains([]string{"snapshot", "cache.no-flush", "readonly", "read-only"}, key):
			return "", fmt.Errorf("with %s the guest's writes or flushes do not reach the hook; leave it out, "+
				"since the image is never changed anyway", item)
		case key == "file":
			kept = append(kept, "file="+escape(disk))
		case key != "format" && key != "driver" && key != "aio": // these describe the image's own file
			kept = append(kept, escape(item))
		}
	}
	return strings.Join(kept, ","), nil
}

// splitItems splits a list of QEMU's at its commas. Two in a row stand for one.
func splitItems(list string) []string {
	items := strings.Split(strings.ReplaceAll(list, ",,", "\x00"), ",")
	for i := range items {
		items[i] = strings.ReplaceAll(items[i], "\x00", ",")
	}
	return items
}

func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// sameFile tells a file under any of its names.
func sameFile(file os.FileInfo) func(string) bool {
	return func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(file, other)
	}
}
