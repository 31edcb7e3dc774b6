//go:build !linux

package job

import (
	"errors"
	"os/exec"
)

// InNamespace is false, as only Linux has them.
func InNamespace() bool { return false }

// RunInNamespace fails, as only Linux has them.
func RunInNamespace() (int, error) { return 1, errors.ErrUnsupported }

func tieToThread(*exec.Cmd) {}
