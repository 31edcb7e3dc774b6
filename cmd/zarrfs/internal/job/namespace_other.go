//go:build !linux

package job

import (
	"errors"
	"os/exec"
)

// InNamespace returns false, since only Linux has user namespaces.
func InNamespace() bool { return false }

// RunInNamespace fails, since only Linux has user namespaces.
func RunInNamespace() (int, error) { return 1, errors.ErrUnsupported }

func tieToThread(*exec.Cmd) {}
