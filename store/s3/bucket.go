package s3

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// bucket is an [objects.WriteClient].
type bucket struct {
	api         *awss3.Client
	credentials *credentials // nil if anonymous
	name        *string
	pays        bool
	// served is set once a request has succeeded.
	served atomic.Bool
	// saysMissing is set once the server has answered NoSuchKey. From then on AccessDenied
	// is a real refusal, and not its way of reporting an absent key.
	saysMissing atomic.Bool
	// region is set once the server has said where the bucket is.
	region atomic.Pointer[string]
}

// call makes a request in the bucket's region, and translates its error.
func call[In, Out any](ctx context.Context, b *bucket, operation func(context.Context, *In, ...func(*awss3.Options)) (*Out, error), input *In) (*Out, error) {
	var used string
	var signedBy *signer
	output, err := operation(ctx, input, func(o *awss3.Options) {
		if region := b.region.Load(); region != nil {
			o.Region = *region
		}
		used = o.Region
		if b.credentials != nil {
			signedBy = b.credentials.current.Load()
			o.Credentials = signedBy
		}
	})
	if err == nil {
		b.served.Store(true)
		return output, nil
	}
	if missing, ok := errors.AsType[*credentialsError](err); ok {
		if b.credentials.renew(ctx, signedBy) {
			return nil, objects.Transient(missing)
		}
		return nil, missing
	}
	if objects.IsTransient(err) {
		return nil, objects.Transient(err)
	}
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.HTTPStatusCode() == 0 {
		return nil, err
	}
	response := failed.Response.Response
	if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != used && response.StatusCode < http.StatusNotFound {
		b.region.Store(&region)
		return nil, objects.Transient(errors.New("the bucket is in the region " + region))
	}
	status, code := b.translate(response, err)
	if response.StatusCode == http.StatusOK && !status.Throttled {
		// The body was garbled, or told of an error after the status had gone out.
		return nil, objects.Transient(err)
	}
	if signedBy != nil && b.credentials.renewAfter(ctx, signedBy, code) {
		status.Retryable = true
	}
	// A Requester Pays bucket refuses as any other does, but it refuses everything.
	if code == "AccessDenied" && !b.pays && !b.served.Load() && !b.saysMissing.Load() {
		return nil, option.Errorf("%w (if the bucket is Requester Pays, it needs credentials and --requester-pays)", status)
	}
	return nil, status
}

// translate returns what an error of the SDK means, and S3's code for it, if any.
func (b *bucket) translate(response *http.Response, err error) (*objects.StatusError, string) {
	var code, detail string
	if described, ok := errors.AsType[smithy.APIError](err); ok {
		code, detail = described.ErrorCode(), described.ErrorMessage()
	}
	if code != "" && code != strings.ReplaceAll(http.StatusText(response.StatusCode), " ", "") {
		detail = strings.TrimSuffix(code+": "+detail, ": ")
	} else {
		code, detail = "", "" // made up by the SDK from the status
	}
	status := objects.NewStatusError(response, detail)
	// Not all throttling is a 503: that of KMS, for an encrypted object, is a 400.
	if _, throttled := retry.DefaultThrottleErrorCodes[strings.TrimPrefix(code, "KMS.")]; throttled || strings.HasPrefix(code, "SlowDown") {
		status.Throttled = true
	}
	switch code {
	case "NoSuchKey":
		// A bare 404 is not enough: it may come from a proxy or a wrong endpoint.
		status.Missing = true
		b.saysMissing.Store(true)
	case "RequestTimeout", "BadDigest", "IncompleteBody", "ConditionalRequestConflict", "OperationAborted", "ConcurrentModification":
		status.Retryable = true
	case "AccessDenied":
		status.Denied = b.saysMissing.Load() || namesOtherCause(detail)
	case "", "InvalidRange", "InvalidArgument":
	default:
		status.Unrelated = true
	}
	return status, code
}

// namesOtherCause reports whether the message of an AccessDenied rules out an
// absent key, for which AWS names s3:ListBucket or gives no reason.
func namesOtherCause(message string) bool {
	return strings.Contains(message, "not authorized to perform") && !strings.Contains(message, "s3:ListBucket") ||
		strings.Contains(message, "expired") || strings.Contains(message, "Requester Pays")
}

// optional returns nil for the empty string.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b *bucket) Get(ctx context.Context, key, byteRange, tag string) (*objects.Response, error) {
	if strings.HasPrefix(tag, "W/") {
		tag = "" // a weak tag never satisfies If-Match
	}
	output, err := call(ctx, b, b.api.GetObject, &awss3.GetObjectInput{
		Bucket: b.name, Key: &key, Range: optional(byteRange), IfMatch: optional(tag),
	})
	if err != nil {
		return nil, err
	}
	response := awsmiddleware.GetRawResponse(output.ResultMetadata).(*smithyhttp.Response).Response
	response.Body = output.Body
	// Content-Encoding is only a label here: S3 serves the bytes as stored.
	return &objects.Response{Response: response, Tag: aws.ToString(output.ETag)}, nil
}

func (b *bucket) List(ctx context.Context, prefix, token string, limit int) (objects.Page, error) {
	input := &awss3.ListObjectsV2Input{
		Bucket: b.name, Prefix: &prefix, Delimiter: new("/"), ContinuationToken: optional(token),
		EncodingType: types.EncodingTypeUrl, // XML cannot carry every key
	}
	if limit > 0 {
		input.MaxKeys = new(int32(limit))
	}
	output, err := call(ctx, b, b.api.ListObjectsV2, input)
	if err != nil {
		return objects.Page{}, err
	}
	var page objects.Page
	if aws.ToBool(output.IsTruncated) {
		page.Next = aws.ToString(output.NextContinuationToken)
	}
	// The SDK takes an empty body, or any other document, for an empty listing.
	if output.IsTruncated == nil && output.Name == nil || aws.ToBool(output.IsTruncated) && page.Next == "" {
		return page, objects.Transient(errors.New("the answer is not a complete ListObjectsV2 page"))
	}
	for _, object := range output.Contents {
		page.Items = append(page.Items, objects.Item{Key: aws.ToString(object.Key), Empty: aws.ToInt64(object.Size) == 0})
	}
	for _, common := range output.CommonPrefixes {
		page.Items = append(page.Items, objects.Item{Key: aws.ToString(common.Prefix)})
	}
	if output.EncodingType == types.EncodingTypeUrl {
		for i, item := range page.Items {
			if page.Items[i].Key, err = url.QueryUnescape(item.Key); err != nil {
				return page, err
			}
		}
	}
	return page, nil
}
