package textfile

import "testing"

func TestDecode(t *testing.T) {
	for content, want := range map[string]string{
		"":                               "",
		"a":                              "a",
		"a\r\nb\rc\n\r\n":                "a\nb\nc\n\n",
		"\ufeffé\r\n":                    "é\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":   "é\n",
		"\xfe\xff\x00\xe9\x00\r\x00\x0a": "é\n",
		"caf\xe9":                        "caf\xe9",
	} {
		got, err := Decode([]byte(content))
		if got != want || err != nil {
			t.Errorf("Decode(%q) = %q, %v, want %q", content, got, err, want)
		}
	}
}
