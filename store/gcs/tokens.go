package gcs

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/sync/singleflight"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

const scope = "https://www.googleapis.com/auth/devstorage.read_write"

// tokens caches the OAuth token and renews it when it expires. Unlike with oauth2's
// own cache, a caller can cancel its wait for a renewal.
type tokens struct {
	timeout  time.Duration
	current  atomic.Pointer[oauth2.Token]
	renewing singleflight.Group
	project  atomic.Value // the string that the latest credentials name
}

func (t *tokens) get(ctx context.Context) (*oauth2.Token, error) {
	if token := t.current.Load(); token.Valid() {
		return token, nil
	}
	select {
	case result := <-t.renewing.DoChan("", func() (any, error) { return t.renew() }):
		return result.Val.(*oauth2.Token), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// renew looks for the credentials afresh, so a new login reaches a live mount.
func (t *tokens) renew() (*oauth2.Token, error) {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: t.timeout})
	credentials, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		//nolint:errorlint // a missing key file must not pass for a missing object
		return nil, option.Errorf("no Google credentials: run `gcloud auth application-default login`, "+
			"set GOOGLE_APPLICATION_CREDENTIALS, or pass --anonymous for a public bucket (%v)", err)
	}
	t.project.Store(projectOf(credentials))
	token, err := credentials.TokenSource.Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := objects.NewStatusError(refusal.Response, "Google gave no token for the credentials "+refusal.ErrorCode)
		status.Unrelated = true
		return nil, status
	} else if err != nil {
		return nil, objects.Transient(err)
	}
	t.current.Store(token)
	return token, nil
}
