package fleet

// Mixed70B is a large model on two replicas, with long contexts among short ones. The coefficients are round figures of the size that
// BLIS and Vidur publish for H100s, and the lengths of chats and completions follow the medians of Azure's 2023 inference traces.
func Mixed70B() Profile {
	return Profile{
		Seconds: 1800, Replicas: 2,
		Engine: Engine{
			Step: 0.0145, Sequence: 4.9e-5, PrefillToken: 5.2e-5, PrefillPair: 1.3e-9, ContextToken: 2.75e-8,
			KVTokens: 460_800, MaxNumSeqs: 256, MaxBatchedTokens: 8192, Noise: 0.05,
		},
		Teams: map[string]Team{
			"chat":       {PerSecond: 2, Fresh: Length{1020, 0.8}, Output: Length{130, 0.9}},
			"completion": {PerSecond: 1.2, Fresh: Length{1470, 0.9}, Output: Length{13, 0.9}},
			"documents":  {PerSecond: 0.15, Fresh: Length{12_000, 0.6}, Output: Length{300, 0.5}},
			"agents":     {PerSecond: 0.25, Cached: Length{38_000, 0.45}, Fresh: Length{1200, 0.8}, Output: Length{300, 0.8}},
			"reasoning":  {PerSecond: 0.3, Fresh: Length{300, 0.6}, Output: Length{2200, 0.6}},
		},
	}
}

// Short8B is a small model on one replica, with short requests.
func Short8B() Profile {
	return Profile{
		Seconds: 900, Replicas: 1,
		Engine: Engine{
			Step: 0.0065, Sequence: 3e-5, PrefillToken: 2.4e-5, PrefillPair: 1.05e-9, ContextToken: 4.4e-8, Overlap: 0.6,
			KVTokens: 425_984, MaxNumSeqs: 256, MaxBatchedTokens: 2048, Noise: 0.05,
		},
		Teams: map[string]Team{
			"chat":       {PerSecond: 3, Cached: Length{400, 0.5}, Fresh: Length{600, 0.8}, Output: Length{130, 0.9}},
			"completion": {PerSecond: 2, Fresh: Length{1470, 0.9}, Output: Length{13, 0.9}},
			"moderation": {PerSecond: 4, Cached: Length{800, 0}, Fresh: Length{120, 0.7}, Output: Length{2, 0.3}},
			"writing":    {PerSecond: 0.8, Fresh: Length{200, 0.6}, Output: Length{900, 0.5}},
		},
	}
}
