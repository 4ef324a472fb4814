package ledger

// stretches are the unbroken times that some buckets cover, in order.
type stretches []struct{ from, to int64 }

func stretchesOf(buckets []Bucket) (all stretches) {
	for i, bucket := range buckets {
		if i == 0 || buckets[i-1] != bucket-1 {
			all = append(all, struct{ from, to int64 }{from: bucket.Start()})
		}
		all[len(all)-1].to = (bucket + 1).Start()
	}
	return all
}

// hold reports whether one stretch, with slack on either side, includes both times.
func (all stretches) hold(from, to, slack int64) bool {
	for len(all) > 1 {
		if half := len(all) / 2; all[half].from-slack <= from {
			all = all[half:]
		} else {
			all = all[:half]
		}
	}
	return from >= all[0].from-slack && to < all[0].to+slack
}
