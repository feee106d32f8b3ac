package syzlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Import is a file that was written for syzkaller, and its .const file. The names are for messages.
type Import struct{ File, Text, ConstFile, ConstText string }

// Skipped is something in an imported file that powercut does not use.
type Skipped struct {
	File   string
	Line   int
	Name   string // as the file spells it, such as "ioctl$FITRIM"
	Reason string
}

// unsafeRequests are the requests of Linux, for any file system, after which a workload cannot go on.
var unsafeRequests = map[uint32]string{
	0xc0045877: "later operations would block for ever; the operation freeze does this safely", // FIFREEZE
	0xc0045878: "it belongs with a freeze; the operation thaw does this safely",                // FITHAW
	0x8004587d: "it shuts the file system down",                                                // FS_IOC_SHUTDOWN
}

// unsafeAttributes mark the calls that syzkaller itself does not generate in an ordinary run.
var unsafeAttributes = []string{"disabled", "no_generate", "snapshot"}

// declareImport adds the names of a file to the scope, and returns its calls. Types are resolved only for those.
func (r *resolver) declareImport(i Import) (calls []*decl, err error) {
	file := &source{file: i.File, origin: imported}
	if file.constants, err = parseConstants(i.ConstFile, i.ConstText); err != nil {
		return nil, err
	}
	decls, err := scan(file, i.Text)
	if err != nil {
		return nil, err
	}
	if meta := slices.IndexFunc(decls, excludesArch); meta >= 0 {
		r.skip(decls[meta].position, "the whole file", "it is not for "+Arch)
		return nil, nil
	}
	for _, d := range decls {
		switch d.kind {
		case includeDecl, metaDecl:
		case defineDecl:
			if d.exprs != nil {
				r.constants[symbol{imported, d.name}], _ = parseNumber(d.exprs[0].head) // the scanner has checked it
			}
		case callDecl:
			calls = append(calls, d)
			if d.returns != "" && !opensFile(d) && r.foreign[d.returns] == "" {
				r.foreign[d.returns] = d.name
			}
		default:
			if err := r.declareName(d); err != nil {
				return nil, d.locate(err)
			}
		}
	}
	for name, value := range file.constants {
		r.constants[symbol{imported, name}] = value
	}
	return calls, nil
}

func excludesArch(d *decl) bool {
	return d.kind == metaDecl && d.exprs[0].head == "arches" &&
		!slices.ContainsFunc(d.exprs[0].args, func(e expr) bool { return e.head == `"`+Arch+`"` })
}

// opensFile reports whether a call opens a file in the working directory, and not a device or the like.
func opensFile(call *decl) bool {
	var isLocal func(expr) bool
	isLocal = func(e expr) bool {
		return e.head == "filename" || strings.HasPrefix(e.head, `"./`) || slices.ContainsFunc(e.args, isLocal)
	}
	syscall, _, _ := strings.Cut(call.name, "$")
	return slices.Contains([]string{"open", "openat", "openat2", "creat"}, syscall) &&
		slices.ContainsFunc(call.members, func(m member) bool { return isLocal(m.typ) })
}

// descriptorResource resolves a resource that is based on a descriptor.
// An imported one is the same as its base, unless powercut or the own file gives its name a meaning.
func (r *resolver) descriptorResource(d *decl, base *File) (Type, error) {
	fixedMeaning := slices.Contains([]string{"fd_file", "fd_dir", "fd_root"}, d.name)
	switch {
	case d.origin != imported || fixedMeaning || r.decls[symbol{own, d.name}] != nil:
		return &File{base.extent, d.name}, nil
	case r.foreign[d.name] != "":
		return nil, fmt.Errorf("%s comes from %s, and is no file of the file system", d.name, r.foreign[d.name])
	}
	return base, nil
}

// importCall adds a call to the result, or says why not. inherited is what the files extend.
func (r *resolver) importCall(d *decl, inherited *Description) {
	name := ioctlName(d.name)
	if name == "" {
		r.skip(d.position, d.name, "only calls of the form ioctl$NAME are used")
		return
	}
	if earlier := inherited.Call(name); r.call(name) != nil || earlier != nil && !earlier.Imported {
		r.skip(d.position, d.name, "the spec already has a description of this name, which is used")
		return
	}
	call, err := r.ioctl(d)
	if err == nil {
		err = r.checkSafe(d, call)
	}
	if err == nil {
		r.add(call)
		return
	}
	reason := err.Error()
	if e, ok := errors.AsType[*workload.Error](err); ok && e.File == d.file && e.Line == d.line {
		reason = e.Cause.Error()
	} else if ok {
		reason = fmt.Sprintf("%v (%s:%d)", e.Cause, e.File, e.Line)
	}
	r.skip(d.position, d.name, reason)
}

func (r *resolver) checkSafe(d *decl, call *Call) error {
	if reason := unsafeRequests[call.Request]; reason != "" {
		return errors.New(reason)
	}
	for _, attr := range d.exprs {
		if slices.Contains(unsafeAttributes, attr.head) {
			return fmt.Errorf("it is marked %q, so syzkaller does not generate it either", attr.head)
		}
	}
	if d.returns != "" {
		result, _ := r.typ(expr{position: d.position, head: d.returns})
		if _, isNumber := result.(*Int); !isNumber {
			return errNewDescriptor
		}
	}
	return nil
}

func (r *resolver) skip(at position, name, reason string) {
	r.result.Skipped = append(r.result.Skipped, Skipped{at.file, at.line, name, reason})
}

// omit lists a flag or a set as skipped, once.
func (r *resolver) omit(e expr, reason string) {
	if !r.omitted[e.head] {
		r.omitted[e.head] = true
		r.skip(e.position, e.head, reason)
	}
}

// WhySkipped returns an error that explains it if an imported file has this ioctl, in any case, and it was skipped.
func (d *Description) WhySkipped(name string) error {
	for _, s := range d.Skipped {
		if strings.EqualFold(s.Name, ioctlPrefix+name) {
			return fmt.Errorf("the ioctl %s of %s:%d was skipped: %s", ioctlName(s.Name), s.File, s.Line, s.Reason)
		}
	}
	return nil
}
