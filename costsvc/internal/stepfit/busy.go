package stepfit

import (
	"cmp"
	"slices"
)

// BusyShare returns the time in which the replicas ran any request, over the sum of the requests' times. It is 0 if none took any.
func BusyShare(all []Series) float64 {
	var busy, sum float64
	for _, series := range all {
		requests := slices.SortedFunc(slices.Values(series.Requests), func(a, b Request) int { return cmp.Compare(a.Ran.From, b.Ran.From) })
		for i, until := 0, requests[0].Ran.From; i < len(requests); i++ {
			ran := requests[i].Ran
			busy, sum, until = busy+max(0, ran.To-max(until, ran.From)), sum+ran.To-ran.From, max(until, ran.To)
		}
	}
	if sum == 0 {
		return 0
	}
	return busy / sum
}
