package gputime

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Method is how a pool's prices come about.
type Method string

// The methods of a measured pool, best first.
const (
	// StepTime is the fitted model of an engine that generates text.
	StepTime Method = "measured"
	// EngineTime shares the time in which an engine was busy by how long it ran each request.
	EngineTime Method = "engine_time"
	// These three share a pool's whole cost, where no engine span allows more.
	ByTokens      Method = "tokens"
	ByRequests    Method = "requests"
	ByCallSeconds Method = "call_seconds"
	// Measuring is the method of a pool that has no fit yet, and the cause of its unpriced usage.
	Measuring Method = "still measuring"
)

// Fallbacks are the methods that a pool can name as its fallback.
var Fallbacks = []Method{ByTokens, ByRequests, ByCallSeconds}

// Settings are what a measured pool's configuration says of its engines. Zero is not given.
type Settings struct {
	KVCacheTokens int64  `json:"kv_cache_tokens,omitempty"`
	MaxNumSeqs    int64  `json:"max_num_seqs,omitempty"`
	Fallback      Method `json:"fallback,omitempty"`
	// SizedReplicas is set when gpus_per_replica is given.
	SizedReplicas bool `json:"sized_replicas,omitempty"`
}

// Fit prices one served model of a pool, with its adapters, from a time until the next fit. Closed months store it as JSON.
type Fit struct {
	From time.Time `json:"from"`
	// Models has "" if requests without a model belong here.
	Models []string `json:"models"`
	// Services are its engines, by which requests without a model are told apart.
	Services []string `json:"services,omitempty"`
	Method   Method   `json:"method"`
	// Picoseconds is the time of one replica for a unit of each quantity.
	Picoseconds Vector `json:"picoseconds"`
	// Averages is the same for the three kinds of token alone, over the requests that were measured.
	Averages Vector `json:"averages"`
	// Replicas is how many the pool's spans told apart at one time. Named is false when all had only their service's name.
	Replicas int64 `json:"replicas"`
	Named    bool  `json:"named,omitempty"`
	// Final is set once the day has ended and the fit no longer moves.
	Final bool `json:"final,omitempty"`

	// Requests is how many were measured. Steps is set for StepTime.
	Requests int64  `json:"requests"`
	Steps    *Steps `json:"steps,omitempty"`
	// Example is a typical one of them.
	Example Usage `json:"example"`
	// Notes say in plain words what was assumed, and why a fallback was taken.
	Notes []string `json:"notes,omitempty"`
}

// Steps is the time of one engine step, in seconds, and the limits that say how many requests share its fixed part.
type Steps struct {
	Fixed        float64 `json:"fixed"`
	Sequence     float64 `json:"per_sequence"`
	PrefillToken float64 `json:"per_prefill_token"`
	PrefillPair  float64 `json:"per_prefill_pair"`
	ContextToken float64 `json:"per_context_token"`
	// Ranks is the number of data-parallel ranks that one replica seems to have.
	Ranks         int64 `json:"ranks"`
	MaxNumSeqs    Limit `json:"max_num_seqs"`
	KVCacheTokens Limit `json:"kv_cache_tokens"`
	// Error is the median relative error of the prefill and decode times of HeldOut requests, which the fit had not seen.
	Error   float64 `json:"held_out_error"`
	HeldOut int64   `json:"held_out"`
}

// Limit is a capacity of one replica.
type Limit struct {
	Value  int64  `json:"value"`
	Source Source `json:"source"`
}

// Source is where a limit comes from.
type Source string

// The sources, best first.
const (
	Configured Source = "configured"
	Scraped    Source = "scraped"
	// Observed is what ran while other requests waited.
	Observed Source = "observed"
	Assumed  Source = "assumed"
)

// Covers reports whether the fit is that of a model, or for a request without one that of its engine.
func (f *Fit) Covers(model, service string) bool {
	if model == "" && slices.Contains(f.Services, service) {
		return true
	}
	return slices.Contains(f.Models, model)
}

// Decimals is the precision of a price for one unit, and of a time in seconds.
const Decimals = 12

// Price is a fit in money.
type Price struct {
	// PerUnit is in 10^-Decimals of the currency.
	PerUnit Vector
	// GPUHour is the cost of a GPU-hour over the expected utilization.
	GPUHour decimal.Decimal
}

var secondsPerHour = decimal.NewFromInt(3600)

// PriceOf rounds each unit's price, so that any sum of requests costs what they cost one by one.
func PriceOf(picoseconds Vector, gpusPerReplica, gpuHour decimal.Decimal) Price {
	price, replicaHour := Price{PerUnit: picoseconds, GPUHour: gpuHour}, gpusPerReplica.Mul(gpuHour)
	for _, term := range price.PerUnit.Terms() {
		if *term != 0 {
			*term = decimal.NewFromInt(*term).Mul(replicaHour).DivRound(secondsPerHour, 0).IntPart()
		}
	}
	return price
}

// Amounts splits the cost as Langfuse shows it. What is not for tokens of one kind stands with the output, or with the input where there is none.
func (p Price) Amounts(u Usage) (input, cachedInput, output decimal.Decimal) {
	amounts, rates := u.Vector(), p.PerUnit
	of := func(amount, rate int64) decimal.Decimal {
		return decimal.New(amount, -Decimals).Mul(decimal.NewFromInt(rate))
	}
	input, cachedInput = of(amounts.Input, rates.Input).Add(of(amounts.Pairs, rates.Pairs)), of(amounts.CachedInput, rates.CachedInput)
	rest := decimal.Sum(of(amounts.Output, rates.Output), of(amounts.Context, rates.Context), of(amounts.Engine, rates.Engine),
		of(amounts.Call, rates.Call), of(amounts.Request, rates.Request))
	if u.Tokens.Output == 0 {
		return input.Add(rest), cachedInput, decimal.Zero
	}
	return input, cachedInput, rest
}

// Seconds is the GPU time that an amount pays for, to the nanosecond. It is nil where GPUs cost nothing.
func (p Price) Seconds(amount decimal.Decimal) *decimal.Decimal {
	if !p.GPUHour.IsPositive() {
		return nil
	}
	return new(amount.Mul(secondsPerHour).DivRound(p.GPUHour, 9))
}

// AddSeconds adds up what is known. The sum is nil if neither is.
func AddSeconds(a, b *decimal.Decimal) *decimal.Decimal {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(a.Add(*b))
}
