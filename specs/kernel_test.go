package specs

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestKernelConfig(t *testing.T) {
	load := func(text string) (KernelConfig, error) {
		var config KernelConfig
		text, err := readText(fstest.MapFS{kernelFile: {Data: []byte(text)}}, kernelFile)
		if err == nil {
			err = config.addAll("my/"+kernelFile, text)
		}
		return config, err
	}
	got, err := load("\ufeff# cover: fs/my fs/my-log/\r\n# Why.\r\n\r\nCONFIG_MY_FS=y\r\n# CONFIG_MY_SLOW is not set\r\nCONFIG_MY_NAME=\"a b\"")
	if err != nil || !slices.Equal(got.Cover, []string{"fs/my", "fs/my-log"}) ||
		!slices.Equal(got.Options, []string{"CONFIG_MY_FS=y", "CONFIG_MY_SLOW=n", `CONFIG_MY_NAME="a b"`}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, line := range []string{"MY_FS=y", "CONFIG_MY_FS", "CONFIG_MY_FS=yes", "# cover: ../fs", "# cover: /fs", "# cover: $(CURDIR)"} {
		if _, err := load("CONFIG_A=y\n" + line); err == nil || !strings.HasPrefix(err.Error(), "my/kernel.config:2: ") {
			t.Errorf("%q gives %v", line, err)
		}
	}
}
