package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// billingValue is the value of --requester-pays, which may be left out.
type billingValue struct{ backend.Billing }

func (b *billingValue) IsBoolFlag() bool { return true }
func (b *billingValue) String() string   { return b.Project }

func (b *billingValue) Set(text string) (err error) {
	b.Billing, err = backend.ParseBilling(text)
	return err
}

func requesterPaysFlag() cli.Flag {
	return &cli.GenericFlag{
		Name: "requester-pays", Value: &billingValue{},
		Usage: "pay for requests to S3 and GCS yourself; `[=PROJECT]` names the project that Google bills",
	}
}

func billingOf(c *cli.Context) backend.Billing {
	if value, ok := c.Generic("requester-pays").(*billingValue); ok {
		return value.Billing
	}
	return backend.Billing{}
}
