package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// valueFlag returns a flag whose text parse turns into a T. [given] reads it.
func valueFlag[T any](name, usage, byDefault string, parse func(string) (T, error)) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, DefaultText: byDefault, Value: &flagValue[T]{parse: parse}}
}

type flagValue[T any] struct {
	parse func(string) (T, error)
	text  string
	value *T
}

func (v *flagValue[T]) String() string { return v.text }

func (v *flagValue[T]) Set(text string) error {
	value, err := v.parse(text)
	v.text, v.value = text, &value
	return err
}

// given returns the value of a [valueFlag], or nil if it was not given.
func given[T any](c *cli.Context, name string) *T {
	if flag, ok := c.Generic(name).(*flagValue[T]); ok {
		return flag.value
	}
	return nil
}

func givenOr[T any](c *cli.Context, name string, otherwise T) T {
	if value := given[T](c, name); value != nil {
		return *value
	}
	return otherwise
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("choose one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

var sizeSyntax = regexp.MustCompile(`(?i)^([0-9.]+(?:e[0-9]+)?) ?(?:([kmgtp])(?:i?b)?|b)?$`)

// parseSize takes every unit for a power of 1024, however it is spelled.
func parseSize(text string) (int64, error) {
	const largest = 1 << 60
	if match := sizeSyntax.FindStringSubmatch(text); match != nil {
		size, err := strconv.ParseFloat(match[1], 64)
		if unit := strings.ToLower(match[2]); unit != "" {
			size = math.Ldexp(size, 10*(strings.Index("kmgtp", unit)+1))
		}
		if err == nil && size >= 1 && size <= largest {
			return int64(size), nil
		}
	}
	return 0, errors.New("give a size such as 512MiB or 2G")
}

// parseDuration takes a bare number as seconds.
func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("give a time such as 500ms, 10s or 1h")
	}
	return duration, nil
}

func parseUint32(base int) func(string) (uint32, error) {
	return func(text string) (uint32, error) {
		number, err := strconv.ParseUint(text, base, 32)
		if err != nil {
			return 0, fmt.Errorf("give a whole number in base %d", base)
		}
		return uint32(number), nil
	}
}
