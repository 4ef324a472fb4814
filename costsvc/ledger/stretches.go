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

// last returns the last stretch that begins by a time, given slack, or else the first.
func (all stretches) last(by, slack int64) (from, to int64) {
	for len(all) > 1 {
		if half := len(all) / 2; all[half].from-slack <= by {
			all = all[half:]
		} else {
			all = all[:half]
		}
	}
	return all[0].from - slack, all[0].to + slack
}

// hold reports whether one stretch, with slack on either side, includes both times.
func (all stretches) hold(first, last, slack int64) bool {
	from, to := all.last(first, slack)
	return first >= from && last < to
}

// touch reports whether a stretch, with slack on either side, includes any time from first to last.
func (all stretches) touch(first, last, slack int64) bool {
	from, to := all.last(last, slack)
	return last >= from && first < to
}
