package source

import "github.com/zarrfs/zarrfs/internal/source/layout"

// Flags are those of the [Options] that decide where the parts and targets of a SOURCE are.
// Their paths are absolute and their URLs have no secrets, so another process can be told them.
type Flags struct {
	Attach   []string `json:"attach,omitempty"`
	Concat   string   `json:"concat,omitempty"`
	Revision string   `json:"revision,omitempty"`
	Follow   []string `json:"follow,omitempty"`
}

func (o *opener) flags() Flags {
	flags := Flags{Concat: o.Concat, Revision: o.Revision}
	if attached, err := layout.Attach(nil, o.Attach); err == nil { // opening the source reports a mistake
		for _, mount := range attached.Mounts {
			flags.Attach = append(flags.Attach, mount.Path+"="+mount.Location.String())
		}
	}
	for _, follow := range o.follows {
		flags.Follow = append(flags.Follow, follow.String())
	}
	return flags
}
