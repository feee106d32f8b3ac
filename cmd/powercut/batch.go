package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/report"
)

// A batch is what run and app share: a list of things to test, each with a verdict that is printed and kept.
type batch struct {
	*target
	keeping
	html  string
	junit *junitFile

	items       []engine.Item
	fileSystems []string
}

// run fetches the kernel and calls test, which passes the result of each item to the printer.
func (b batch) run(ctx context.Context, stdout, stderr io.Writer, test func(*cache.Cache, *printer) error) (err error) {
	var page *os.File
	if b.html != "" {
		page, err = createPage(b.html)
		if err != nil {
			return err
		}
		defer page.Close()
	}
	c, err := b.prepareFor(ctx, b.fileSystems, stderr)
	if err != nil {
		return err
	}
	defer c.Close()
	console := newConsole(stdout, stderr, b.items, b.asJSON)
	defer console.close()
	printer := &printer{console: console, junit: b.junit, kept: map[int][]string{}}
	err = test(c, printer)
	if page != nil {
		err = errors.Join(err, writePage(page, printer.folders(), printer.notice(err), console))
	}
	if err != nil {
		return err
	}
	return printer.finish()
}

// output returns the Output that stores t's findings. The caller closes it.
func (k keeping) output(t *target, setup *engine.Setup) *report.Output {
	return &report.Output{Dir: k.out, KeepAll: k.keep == "all", Base: setup.Target.Base,
		Profile: t.Profile, Recipe: t.recipe, Setting: t.setting()}
}
