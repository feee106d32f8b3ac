package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/doctor"
	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
)

func newDoctorCommand() *cobra.Command {
	var (
		specDirs []string
		asJSON   bool
		guest    doctor.Guest
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what is missing, and the command that fixes it",
		Long: `Check QEMU, each file system's programs, the cache, the kernel and acceleration.
Then boot, save and restore a guest. Nothing is installed, but the kernel is fetched if need be.
Of the built-in file systems, only ext4, btrfs, XFS and F2FS can fail it.

Exit codes: 0 nothing is missing, 2 bad usage or input, 3 something is missing.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usage.Errorf("doctor takes no arguments, but got %q", args[0])
			}
			if _, _, err := accel.Choose(guest.Accel); errors.Is(err, accel.ErrUnknown) {
				return usage.Wrap(err)
			}
			profiles, err := defaultProfiles(specDirs)
			if err != nil {
				return usage.Wrap(err)
			}
			results := doctor.Check(cmd.Context(), profiles, guest)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if err := printChecks(cmd.OutOrStdout(), results, asJSON); err != nil {
				return err
			}
			return failedChecks(results)
		},
	}
	cmd.Flags().StringArrayVar(&specDirs, "specs", nil, "also check the specs in `DIR`")
	cmd.Flags().StringVar(&guest.Kernel, "kernel", "", "boot this `KERNEL`, named as for run")
	cmd.Flags().StringVar(&guest.Accel, "accel", "auto", "kvm, tcg or auto")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per check")
	return cmd
}

func defaultProfiles(specDirs []string) ([]*specs.Profile, error) {
	set, err := specs.Load(specDirs...)
	if err != nil {
		return nil, err
	}
	var profiles []*specs.Profile
	for _, name := range set.Names() {
		spec, err := set.Get(name)
		if err != nil {
			return nil, err
		}
		profile, err := spec.Profile(specs.Options{})
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, profile)
	}
	return profiles, nil
}

func printChecks(w io.Writer, results []doctor.Result, asJSON bool) error {
	for _, r := range results {
		var err error
		if asJSON {
			err = json.NewEncoder(w).Encode(r)
		} else {
			_, err = io.WriteString(w, describeCheck(r))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func describeCheck(r doctor.Result) string {
	status, detail := "ok", r.Detail
	switch {
	case !r.OK:
		status, detail = "FAIL", detail+"\nfix: "+r.Fix
	case len(r.Damaged) > 0:
		status, detail = "warn", detail+"\n"+strings.Join(r.Damaged, "\n")+"\n"+r.Fix
	case r.Optional:
		status, detail = "-", detail+"\nto test this file system: "+r.Fix
	}
	label := fmt.Sprintf("%-4s  %-16s  ", status, r.Name)
	return label + strings.ReplaceAll(detail, "\n", "\n"+strings.Repeat(" ", len(label))) + "\n"
}

func failedChecks(results []doctor.Result) error {
	var failed []string
	for _, r := range results {
		if !r.OK {
			failed = append(failed, r.Name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("these checks failed: %s", strings.Join(failed, ", "))
}
