package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/offline/hook"
	"github.com/powercut/powercut/internal/usage"
)

func newHookCommand() *cobra.Command {
	var log string
	cmd := &cobra.Command{
		Use:   "hook IMAGE --log FILE -- QEMU-COMMAND…",
		Short: "Record the writes of a VM of your own",
		Long: `Run your QEMU command with the disk IMAGE hooked, and log its writes and flushes for powercut states.
Where the command names IMAGE, in -drive file= or -hda, the hooked disk takes its place. Otherwise it is
added as a virtio disk. IMAGE itself is never changed.

Exit codes: 0 done, 2 bad usage or input, 3 QEMU, the tool or its environment failed.`,
		Example: "  powercut hook disk.qcow2 --log writes.log -- " +
			"qemu-system-x86_64 -m 2G -drive file=disk.qcow2,if=virtio",
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 || log == "" {
				return usage.Wrap(errors.New("the form is: powercut hook IMAGE --log FILE -- QEMU-COMMAND…"))
			}
			c, err := cache.Open()
			if err != nil {
				return err
			}
			defer c.Close()
			if err := hook.Run(cmd.Context(), c, args[0], log, args[1:]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "The writes are in %s. powercut states makes crash images of them.\n", log)
			return nil
		},
	}
	cmd.Flags().StringVar(&log, "log", "", "write the log to `FILE`, in dm-log-writes format")
	return cmd
}
