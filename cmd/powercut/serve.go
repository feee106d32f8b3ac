package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/campaign"
	"github.com/powercut/powercut/internal/dashboard"
	"github.com/powercut/powercut/internal/usage"
)

func newServeCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "serve CAMPAIGN",
		Short: "Show a campaign in a web browser, running or not",
		Long: `Serve a campaign's dashboard until Ctrl-C, and print its address. It only reads, and asks for no password.

Exit codes: 0 after Ctrl-C, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: `  powercut serve night
  powercut serve night --listen 127.0.0.1:0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usage.Errorf("serve takes one campaign's folder, not %d", len(args))
			}
			return serve(cmd.Context(), args[0], address, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8377", "listen on `HOST:PORT`; port 0 takes any free one")
	return cmd
}

func serve(ctx context.Context, dir, address string, stdout, stderr io.Writer) error {
	reader, err := campaign.Read(dir)
	if err != nil {
		return err
	}
	reader.Close()
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return usage.Errorf("another program listens on %s; choose another port, "+
			"or any free one with --listen 127.0.0.1:0", address)
	} else if err != nil {
		return usage.Errorf("--listen takes a HOST:PORT of this machine, such as 127.0.0.1:8377: %w", err)
	}
	defer listener.Close()
	bound := listener.Addr().(*net.TCPAddr)
	handler, err := dashboard.Handler(dir, bound)
	if err != nil {
		return err
	}
	if !bound.IP.IsLoopback() {
		fmt.Fprintln(stderr, "powercut: this is no loopback address, so anyone who can reach it can read the campaign")
	}
	fmt.Fprintf(stdout, "http://%s/\n", bound)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
