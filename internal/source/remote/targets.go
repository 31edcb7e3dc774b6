package remote

import (
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/web"
)

// Targets returns the directory at a URL, for fetching the files that the references at from
// lead to. It makes no request. A web server's redirect is followed only if mayRedirect
// returns nil. If from is a web URL, [Options.Headers] go to no other host.
func (o *Opener) Targets(at, from location.Location, mayRedirect func(to location.Location) error) (store.Dir, error) {
	client, err := o.client(at, o.sendsHeader(at) && (!from.IsWeb() || sameOrigin(from, at)))
	if err != nil {
		return nil, err
	}
	if site, isWeb := client.(*web.Client); isWeb {
		client = site.WithRedirectCheck(func(to string) error { return mayRedirect(location.Location(to)) })
	}
	dir, err := client.Dir(string(at))
	if err != nil {
		return nil, err
	}
	return o.cached(dir, at.Name()).(store.Dir), nil // a wrapped directory is a directory
}
