package s3

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/singleflight"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/request"
)

// deniedReloadInterval is the least time between reloads after AccessDenied, which
// some buckets answer for every absent key.
const deniedReloadInterval = 10 * time.Second

// credentials signs requests, and looks for new keys when the server refuses
// those it has. The SDK alone keeps keys from a file for ever, since they have
// no expiry, so rotating them would never reach a running process.
type credentials struct {
	// load reads AWS's environment variables and files anew.
	load    func(context.Context) (aws.CredentialsProvider, error)
	timeout time.Duration

	current    atomic.Pointer[signer]
	lastReload atomic.Pointer[time.Time]
	reloading  singleflight.Group
}

// A signer provides the credentials from one reading of the configuration. If it finds
// none, its error tells the user how to set them.
type signer struct {
	provider aws.CredentialsProvider
	timeout  time.Duration
	// used holds the keys that it gave out last, if any.
	used atomic.Pointer[aws.Credentials]
}

type credentialsError struct{ cause string }

func (e *credentialsError) Error() string { return e.Unwrap().Error() }

func (e *credentialsError) Unwrap() error {
	return option.Errorf("no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
		"or pass --anonymous for a public bucket (%s)", e.cause)
}

func (s *signer) Retrieve(ctx context.Context) (aws.Credentials, error) {
	// The providers retry by themselves, and a credential process may be slow.
	ctx, cancel := context.WithTimeout(ctx, 3*max(s.timeout, request.DefaultTimeout))
	defer cancel()
	found, err := s.provider.Retrieve(ctx)
	if err != nil {
		// The SDK's error quotes the output of a credential process that prints bad JSON. That
		// may hold secrets, so it is cut off.
		cause, _, quoted := strings.Cut(err.Error(), "parse failed")
		if quoted {
			cause += "its output is not valid JSON"
		}
		return found, &credentialsError{cause}
	}
	s.used.Store(&found)
	return found, nil
}

// renewAfter reloads the credentials if code, the error of a request that was signed
// by refused, suggests that they are stale. It reports whether there are other keys to
// try.
func (c *credentials) renewAfter(ctx context.Context, refused *signer, code string) bool {
	switch code {
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return c.renew(ctx, refused)
	case "AccessDenied":
		if last := c.lastReload.Load(); last != nil && time.Since(*last) < deniedReloadInterval {
			return c.current.Load() != refused
		}
		return c.renew(ctx, refused)
	}
	return false
}

// renew reloads the credentials, unless another request has already replaced failed,
// and reports whether there are other keys to try.
func (c *credentials) renew(ctx context.Context, failed *signer) bool {
	done := c.reloading.DoChan("", func() (any, error) {
		if c.current.Load() == failed {
			c.reload(context.WithoutCancel(ctx), failed) // other requests may be waiting for it
		}
		return nil, nil
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
	return c.current.Load() != failed
}

// reload replaces old if the configuration now gives other keys. A failure is dropped,
// because the error of the refused request is of more use to the user.
func (c *credentials) reload(ctx context.Context, old *signer) {
	defer func() { c.lastReload.Store(new(time.Now())) }()
	provider, err := c.load(ctx)
	if err != nil {
		return
	}
	fresh := &signer{provider: provider, timeout: c.timeout}
	keys, err := fresh.Retrieve(ctx)
	if err != nil {
		return
	}
	used := old.used.Load()
	if used == nil || keys.AccessKeyID != used.AccessKeyID || keys.SecretAccessKey != used.SecretAccessKey || keys.SessionToken != used.SessionToken {
		c.current.Store(fresh)
	}
}
