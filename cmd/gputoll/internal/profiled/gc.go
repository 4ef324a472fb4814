//go:build profile

package main

import "github.com/gputoll/gputoll/internal/gcpace"

func init() { gcpace.Start() }
