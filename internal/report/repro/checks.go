package repro

import (
	"fmt"

	"github.com/powercut/powercut/verifier"
)

// A function tests the file at a path, in C or in shell. It has either aspects, all of which
// the file has to meet, or the names of other functions, one of which has to pass.
type function struct {
	name    string
	aspects []*verifier.Claim
	files   []string
}

// testsFor returns the name of the function that tests a path of each claim, and those functions,
// each after the ones that it calls. A claim that is only about names uses "exists".
func testsFor(claims []*verifier.Claim) (tests []string, functions []function) {
	files := map[*verifier.File]string{}
	for i, c := range claims {
		own := function{name: "as_promised"}
		if i > 0 {
			own.name = fmt.Sprint("as_promised", i+1)
		}
		for _, file := range c.Files {
			if files[file] == "" {
				files[file] = fmt.Sprint("is_file", len(files)+1)
				functions = append(functions, function{name: files[file], aspects: file.Aspects})
			}
			own.files = append(own.files, files[file])
		}
		switch {
		case c.Aspect == verifier.OfName || c.Aspect == verifier.OfDistinct:
			own.name = "exists"
		case len(own.files) == 1:
			own.name = own.files[0]
		case len(own.files) > 1:
			functions = append(functions, own)
		default:
			own.aspects = []*verifier.Claim{c}
			functions = append(functions, own)
		}
		tests = append(tests, own.name)
	}
	return tests, functions
}
