package stepfit

func (c *coefficients) prefilling(work coefficients) float64 {
	return c[prefillToken]*work[prefillToken] + c[prefillPair]*work[prefillPair]
}

// ranksOf returns how many batches run side by side under one replica's name. Of the others' work, a request feels only its own batch's.
func ranksOf(requests []phases, seen float64) float64 {
	alone := regress(requests, 0, 0)
	// In one batch, prefills that overlap wait for each other.
	var overlapping, unhindered float64
	for _, p := range requests {
		own := alone.dot(p[0].own)
		if others := alone.prefilling(p[0].all) - alone.prefilling(p[0].own); own > 0 && others > own/2 {
			if overlapping++; p[0].seconds() < own+others/4 {
				unhindered++
			}
		}
	}
	if overlapping < fewestWaits || unhindered < overlapping/2 {
		return 1
	}
	// With too few ranks, the fit blames prefills that slowed nobody, and makes prefill cheaper than it is with many.
	var total coefficients
	for _, p := range requests {
		total.add(p[0].own, 1)
	}
	prefilling := func(ranks float64) float64 { return regress(requests, 1/(ranks*seen), 0, 1).prefilling(total) }
	const many, nearly = 16, 0.87
	most := prefilling(many)
	for _, ranks := range []float64{2, 3, 4, 6, 8} {
		if prefilling(ranks) >= nearly*most {
			return ranks
		}
	}
	return many
}
