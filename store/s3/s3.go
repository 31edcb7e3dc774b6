// Package s3 shows buckets of Amazon S3, and of servers that speak its
// protocol, as stores. It finds credentials, region and endpoint as AWS's own
// tools do. Its directories are each a [store.Fetcher] and a [store.Writer].
//
// The first write with a [store.Condition] finds out what the server makes of
// conditions, by writing and deleting a small object beside its key. A put whose
// condition would be ignored is refused; see [request.Options].
package s3

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
	"github.com/zarrfs/zarrfs/store/request"
)

// Options configure a [Client].
type Options struct {
	request.Options
	// Anonymous sends unsigned requests, and looks for no credentials.
	Anonymous bool
	// RequesterPays agrees to pay for the requests to buckets that ask for that.
	RequesterPays bool
}

// A Client opens s3:// URLs, which all share its connections.
type Client struct{ buckets objects.Buckets }

// New reads AWS's environment variables and files. It makes no request.
func New(ctx context.Context, options Options) (*Client, error) {
	session := objects.NewSession(options.Options)
	settings := []func(*config.LoadOptions) error{
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(session.Timeout)), // for credentials
		config.WithLogger(logging.Nop{}),
		config.WithDefaultRegion("us-east-1"),
		// Otherwise a request that is under way when they expire is refused.
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = max(o.ExpiryWindow, time.Minute) }),
	}
	if options.Anonymous {
		settings = append(settings, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	shared, err := config.LoadDefaultConfig(ctx, settings...)
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	api := awss3.NewFromConfig(shared, func(o *awss3.Options) {
		// The configured client carries AWS_CA_BUNDLE.
		o.HTTPClient = session.NewTransport(shared.HTTPClient.(*awshttp.BuildableClient).GetTransport().TLSClientConfig)
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.UsePathStyle = o.BaseEndpoint != nil
		// Many other servers reject the newer checksums. Uploads send Content-MD5.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
		if options.RequesterPays {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
	})
	var keys *credentials
	if !options.Anonymous {
		keys = &credentials{timeout: session.Timeout, load: func(ctx context.Context) (aws.CredentialsProvider, error) {
			reloaded, err := config.LoadDefaultConfig(ctx, settings...)
			return reloaded.Credentials, err
		}}
		keys.current.Store(&signer{provider: shared.Credentials, timeout: session.Timeout})
	}
	endpoint := redact.URL(cmp.Or(aws.ToString(api.Options().BaseEndpoint), "aws"))
	return &Client{objects.Buckets{New: func(name string) *objects.Bucket {
		return session.NewBucket(&bucket{api: api, credentials: keys, name: &name, pays: options.RequesterPays}, "s3://"+name, endpoint)
	}}}, nil
}

// Open returns the object or prefix at url, or [store.ErrNotFound]. Where the
// credentials cannot list, Open and Lookup return [store.ErrUnlistable] for
// anything but an object.
func (c *Client) Open(ctx context.Context, url string) (store.Node, error) {
	return c.buckets.Open(ctx, url)
}

// Dir returns the prefix at url, which need not exist. It makes no request.
func (c *Client) Dir(url string) (store.Dir, error) {
	dir, err := c.buckets.Dir(url)
	if err != nil {
		return nil, err
	}
	return dir, nil
}
