package remote

import (
	"fmt"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// bucketOf returns the URL of the bucket that at lies in.
func bucketOf(at location.Location) string {
	site, _, _ := backend.Canonical(at).Split()
	return site
}

// Bill has the user pay for requests to the bucket of at, from now on. It does nothing where
// [Options.Billing] has decided already, or where a backend cannot bill its readers.
func (o *Opener) Bill(at location.Location, billing backend.Billing) error {
	row, err := backend.For(at)
	if err != nil || !row.BillsReaders || o.options.Billing.RequesterPays {
		return nil //nolint:nilerr // whoever opens a bad URL reports it
	}
	bucket := bucketOf(at)
	if o.options.Anonymous {
		return fmt.Errorf("%s: %w", bucket, errAnonymousPayer)
	}
	earlier, known := o.billed.LoadOrStore(bucket, billing)
	if !known {
		o.options.Log.Info("requests are billed to you, as the layout says", "bucket", bucket, "project", billing.Project)
	} else if earlier != billing {
		return fmt.Errorf("%s has two different values of requester_pays; give all of its parts the same", bucket)
	}
	return nil
}

// billingOf returns who pays for requests to at.
func (o *Opener) billingOf(at location.Location) backend.Billing {
	if billing, ok := o.billed.Load(bucketOf(at)); ok {
		return billing.(backend.Billing)
	}
	return o.options.Billing
}
