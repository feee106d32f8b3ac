package junit

import (
	"bytes"
	"encoding/xml"
	"testing"
)

type detail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type suite struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
	Cases    []struct {
		Name    string  `xml:"name,attr"`
		Failure *detail `xml:"failure"`
	} `xml:"testcase"`
}

func roundTrip(t *testing.T, name string, cases ...Case) suite {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, name)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		w.Add(c)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	var document struct {
		Suite suite `xml:"testsuite"`
	}
	if err := xml.Unmarshal(out.Bytes(), &document); err != nil {
		t.Fatalf("%v in:\n%s", err, &out)
	}
	return document.Suite
}

func TestTotalsAndText(t *testing.T) {
	const markup = "</failure>]]>&\"'<a>\n"
	s := roundTrip(t, "s", Case{Name: markup + "\x00\x1b\xff", Outcome: Failure, Message: markup, Text: markup},
		Case{}, Case{Outcome: Error}, Case{Outcome: Error}, Case{Outcome: Skipped}, Case{Outcome: Skipped},
		Case{Outcome: Skipped})
	if s.Tests != 7 || len(s.Cases) != 7 || s.Failures != 1 || s.Errors != 2 || s.Skipped != 3 {
		t.Fatalf("got %+v", s)
	}
	c := s.Cases[0]
	if c.Name != markup+"\ufffd\ufffd\ufffd" || *c.Failure != (detail{markup, markup}) || s.Cases[1].Failure != nil {
		t.Errorf("got %q, %q", c.Name, c.Failure)
	}
}

func FuzzAnyTextIsWellFormed(f *testing.F) {
	f.Add("\"><testcase name=\"\ufffe\x01\xed\xa0\x80")
	f.Fuzz(func(t *testing.T, text string) {
		s := roundTrip(t, text, Case{Name: text, Outcome: Failure, Message: text, Text: text}, Case{Text: text})
		if len(s.Cases) != 2 {
			t.Fatalf("got %+v", s)
		}
	})
}
