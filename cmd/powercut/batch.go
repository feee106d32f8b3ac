package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
)

// A batch is what run and app share: a list of things to test, each with a verdict that is printed and kept.
type batch struct {
	*target
	keeping
	html  string
	junit *junitFile
}

// run opens a session for test, which hands each of the items to the printer.
func (b batch) run(ctx context.Context, items []pipeline.Item, stdout, stderr io.Writer, test func(*pipeline.Session, *printer) error) (err error) {
	var page *os.File
	if b.html != "" {
		if page, err = createPage(b.html); err != nil {
			return err
		}
		defer page.Close()
	}
	c, err := b.prepare(ctx, stderr)
	if err != nil {
		return err
	}
	defer c.Close()
	console := newConsole(stdout, stderr, items, b.asJSON)
	defer console.close()
	session, err := b.open(ctx, c, console)
	if err != nil {
		return err
	}
	defer session.Close()
	printer := &printer{console: console, junit: b.junit, kept: map[int][]string{},
		output: &report.Output{Dir: b.out, KeepAll: b.keep == "all", Base: session.Base(), Profile: b.Profile, Recipe: b.recipe, Setting: b.setting()}}
	err = errors.Join(test(session, printer), printer.output.Close())
	if page != nil {
		err = errors.Join(err, writePage(page, printer.folders(), printer.notice(err), console))
	}
	if err != nil {
		return err
	}
	return printer.finish()
}
